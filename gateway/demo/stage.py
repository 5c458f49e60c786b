"""The demo's simulator and gateway, on a ledger that is thrown away afterwards."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import aiohttp

from gateway.demo.relay import relaying
from gateway.server import Server, serving
from gateway.settings import Settings
from gateway.simulator import Options, Simulator
from gateway.store.tokens import create_token
from policies.rights import Role

REPLY_TIMEOUT = 1
SETTLE = 1
QUIET = REPLY_TIMEOUT + SETTLE
"""Seconds until a lost command is quiet. A real site's 90 would be a dull show."""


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
    service_token: str
    operator_token: str

    async def command(self, operation: str, body: dict[str, Any], key: str, **headers: str) -> Heard:
        headers = {"X-Access-Token": self.service_token, "Idempotency-Key": key, **headers}
        async with self.http.post(
            f"{self.server.url}/remoteApi/{operation}", json=body, headers=headers
        ) as reply:
            ledger_id, outcome = (reply.headers.get(name, "") for name in ("X-Ledger-Id", "X-Outcome"))
            return Heard(reply.status, ledger_id, outcome, await reply.json(content_type=None))


@asynccontextmanager
async def staged(port: int) -> AsyncIterator[Stage]:
    async with AsyncExitStack() as exits:
        folder = exits.enter_context(tempfile.TemporaryDirectory(prefix="station-gateway-demo-"))
        sim = await exits.enter_async_context(Simulator(Options(robots=6)))
        login = {"username": sim.options.camera_username, "password": sim.options.camera_password}
        onvif = find_spec("onvif") is not None
        settings = Settings.model_validate(
            {
                "listen": f"127.0.0.1:{port}",
                "database": f"sqlite:///{folder}/ledger.db",
                "platform": {"url": sim.url, "access_token": sim.options.access_token},
                "commands": {"reply_timeout": REPLY_TIMEOUT, "settle": SETTLE, "review_after": 20},
                "confirm": {"position_unit": 1, "position_tolerance": 30},
                "cameras": {"CAM-001": {"onvif_url": sim.onvif_url("CAM-001"), **login}} if onvif else {},
            }
        )
        server = await exits.enter_async_context(serving(settings))
        await exits.enter_async_context(relaying(sim, server.gateway.intake))
        exits.callback(sim.release)
        service = await create_token(server.gateway.database, "patrol-scheduler", Role.SERVICE)
        operator = await create_token(server.gateway.database, "night-shift", Role.OPERATOR)
        yield Stage(sim, server, await exits.enter_async_context(aiohttp.ClientSession()), service, operator)
