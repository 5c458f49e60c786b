"""A simulated platform behind a real gateway, on loopback, with a ledger that is thrown away afterwards."""

import asyncio
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp

from gateway.plugins import Plugin
from gateway.server import Server, serving
from gateway.settings import Settings
from gateway.simulator import Options, Simulator
from gateway.status import Link
from gateway.store.tokens import create_token
from gateway.testing.relay import relaying
from policies.rights import Role

Tables = Mapping[str, Any]
"""Settings, as in the settings file. A table may be a function of the simulator, which has the addresses."""

_UNITS = {"confirm": {"position_unit": 1, "position_tolerance": 30}}
"""The simulator's, which a real site would have to find out."""
_CALLERS = {role: role.value for role in Role}


@dataclass(frozen=True, slots=True)
class Heard:
    status: int
    ledger_id: str
    outcome: str
    body: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Stage:
    sim: Simulator
    server: Server
    http: aiohttp.ClientSession
    tokens: Mapping[str, str]
    """By role."""

    async def command(self, operation: str, body: dict[str, Any], key: str, **headers: str) -> Heard:
        headers = {"X-Access-Token": self.tokens[Role.SERVICE], "Idempotency-Key": key, **headers}
        async with self.http.post(
            f"{self.server.url}/remoteApi/{operation}", json=body, headers=headers
        ) as reply:
            ledger_id, outcome = (reply.headers.get(name, "") for name in ("X-Ledger-Id", "X-Outcome"))
            return Heard(reply.status, ledger_id, outcome, await reply.json(content_type=None))


def onvif_camera(sim: Simulator) -> dict[str, Any]:
    """The `cameras` table that lets confirmers read CAM-001. It needs the extra `onvif`."""
    login = {"username": sim.options.camera_username, "password": sim.options.camera_password}
    return {"CAM-001": {"onvif_url": sim.onvif_url("CAM-001"), **login}}


def settings_for(sim: Simulator, database: str, *layers: Tables) -> Settings:
    """Those of a gateway in front of `sim`, on any free port. Each layer changes only the settings that it names."""
    platform = {"url": sim.url, "access_token": sim.options.access_token}
    merged: dict[str, Any] = {"listen": "127.0.0.1:0", "database": database, "platform": platform}
    for layer in layers:
        for name, given in layer.items():
            value = given(sim) if callable(given) else given
            merged[name] = merged.get(name, {}) | value if isinstance(value, dict) else value
    return Settings.model_validate(merged)


async def _first_probe(link: Link) -> None:
    """Wait until the gateway has asked the platform once, so that `/health` is settled and no fault meets that call."""
    probed = asyncio.Event()
    link.listeners.append(lambda _: probed.set())
    if link.status == "connecting":
        await probed.wait()


@asynccontextmanager
async def staging(
    *layers: Tables,
    callers: Mapping[Role, str] = _CALLERS,
    plugins: Mapping[str, Plugin] | None = None,
) -> AsyncIterator[Stage]:
    """Run both. A layer's table `sim` has the simulator's options.

    `callers` names the token for each role, and `plugins` replaces the installed confirmers.
    """
    options = Options(**{name: value for layer in layers for name, value in layer.get("sim", {}).items()})
    tables = [{name: table for name, table in layer.items() if name != "sim"} for layer in layers]
    async with AsyncExitStack() as exits:
        folder = exits.enter_context(tempfile.TemporaryDirectory(prefix="station-gateway-"))
        sim = await exits.enter_async_context(Simulator(options))
        settings = settings_for(sim, f"sqlite:///{folder}/ledger.db", _UNITS, *tables)
        server = await exits.enter_async_context(serving(settings, plugins))
        await exits.enter_async_context(relaying(sim, server.gateway.intake))
        exits.callback(sim.release)
        exits.callback(sim.clear_faults)
        database = server.gateway.database
        tokens = {role.value: await create_token(database, name, role) for role, name in callers.items()}
        await server.gateway.tokens.refresh()
        await _first_probe(server.gateway.links["platform"])
        yield Stage(sim, server, await exits.enter_async_context(aiohttp.ClientSession()), tokens)
