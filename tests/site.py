"""A real gateway and a simulated platform on loopback, and an HTTP client for them."""

import asyncio
import contextlib
import functools
import json
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points

import aiohttp

from gateway.plugins import GROUP, load_plugins
from gateway.server import serving
from gateway.simulator import Fault
from gateway.store.database import Database
from gateway.store.schema import migrate
from gateway.store.tokens import create_token
from gateway.testing.stage import settings_for
from policies.command import Command
from policies.rights import Limits, Role
from tests.virtual_time import is_virtual

QUICK = {"wait": 5, "reply_timeout": 8, "settle": 0.3, "review_after": 30}
"""The `[commands]` of a gateway that keeps real time, such as one in a process of its own."""
PATIENCE = 100
"""Seconds: more than the default `reply_timeout` and `settle` together, and less than `review_after`."""
CALLERS = {"service": Role.SERVICE, "other": Role.SERVICE, "operator": Role.OPERATOR, "reader": Role.READER}
UNRESOLVED = ("sending", "unknown", "needs_review")

ISSUE = ("issue", {"taskCode": "TM-001"})
DISABLE = ("switchTaskModelStatus", {"taskCode": "TM-001", "isEnable": 0})
ENABLE = ("switchTaskModelStatus", {"taskCode": "TM-001", "isEnable": 1})
FORWARD = ("controlDog", {"dogCode": "DOG-001", "type": 2, "command": 1, "value": "0.3"})
HALT = ("controlDog", {"dogCode": "DOG-001", "type": 2, "command": 0})
PAN = ("cameraCtrl", {"cameraCode": "CAM-001", "ctrlType": 3, "command": 4, "value": 1})
PAN_STOP = ("cameraCtrl", {"cameraCode": "CAM-001", "ctrlType": 3, "command": 4, "value": 0})


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        return self.json["code"]

    @property
    def data(self):
        assert (self.status, self.json["success"]) == (200, True), self.body
        return self.json["data"]

    @property
    def id(self):
        return self.headers["X-Ledger-Id"]

    @property
    def outcome(self):
        return self.headers["X-Outcome"]

    @property
    def is_definite(self):
        return self.status < 500 and self.status != 429 and self.code != "BLOCKED"


async def eventually(probe, seconds=PATIENCE):
    """The first true value of `probe`, which may be async. The pauses grow, so that a long wait is cheap."""
    pause, longest = 0.005, 3 if is_virtual() else 0.05
    async with asyncio.timeout(seconds):
        while True:
            value = probe()
            if value := await value if asyncio.iscoroutine(value) else value:
                return value
            await asyncio.sleep(pause := min(2 * pause, longest))


def without_pursuit(operation, body):
    """The headers that get the earliest answer and no more tries: a stop that is given a 202 would be pursued."""
    return {} if Command.of(operation, body).is_stop else {"Prefer": "respond-async"}


async def prepare_ledger(database_url, callers=CALLERS):
    """Migrate a database, and return a new token for each caller."""
    database = Database(database_url)
    try:
        await migrate(database)
        return {caller: await create_token(database, caller, role) for caller, role in callers.items()}
    finally:
        await database.close()


@functools.cache
def _installed_confirmers(*_import_path):
    """The confirmers' entry points. Finding them reads every installed package, so it is done once for a path."""
    return entry_points(group=GROUP)


class Client:
    """Calls a gateway at `url` as one of `tokens`."""

    def __init__(self):
        self.url = None
        self.tokens = {}
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def request(self, method, path, *, caller="operator", headers=None, **options):
        headers = {**({"X-Access-Token": self.tokens[caller]} if caller else {}), **(headers or {})}
        async with self.http.request(method, self.url + path, headers=headers, **options) as response:
            return Reply(response.status, response.headers, await response.read())

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def post(self, path, body=None, **options):
        return await self.request("POST", path, json=body, **options)

    async def call(self, operation, body=None, *, key=None, wait=None, caller="service", headers=None):
        """One of the platform's operations."""
        headers = dict(headers or {})
        if key:
            headers["Idempotency-Key"] = key
        if wait is not None:
            headers["Prefer"] = f"wait={wait}"
        return await self.post(f"/remoteApi/{operation}", body or {}, caller=caller, headers=headers)

    async def until_definite(self, operation, body, **options):
        async def try_once():
            reply = await self.call(operation, body, **options)
            return reply.is_definite and reply

        return await eventually(try_once)

    async def entry(self, entry_id):
        return (await self.get(f"/v1/ledger/{entry_id}")).json

    async def entries(self, **filters):
        return (await self.get("/v1/ledger", params={"limit": 1000, **filters})).json["items"]

    async def reaches(self, entry_id, *states, within=PATIENCE):
        """The entry, once it is in one of `states`."""
        seen = {}

        async def probe():
            if seen and not self._may_be_in(entry_id, states):
                return False
            seen.update(await self.entry(entry_id))
            return seen["state"] in states

        try:
            await eventually(probe, within)
        except TimeoutError:
            seen = await self.entry(entry_id)
            raise AssertionError(f"never {states}: {json.dumps(seen, indent=1)}") from None
        return seen

    def _may_be_in(self, entry_id, states):
        return True

    async def decided(self, entry_id):
        """The entry, once it is settled or has reached a person."""
        settled = ("succeeded", "rejected", "not_sent", "applied", "not_applied", "partial", "moot")
        return await self.reaches(entry_id, "needs_review", *settled)

    async def alerts(self, entry_id):
        return [step["alert"] for step in (await self.entry(entry_id))["history"] if step["alert"]]

    async def verdict(self, entry_id, verdict, **more):
        return await self.post(
            f"/v1/ledger/{entry_id}/verdict", {"verdict": verdict, "note": "Checked", **more}
        )

    async def clear(self, entry_id):
        """An operator's `not_applied`, as soon as it is allowed."""

        async def try_once():
            return (await self.verdict(entry_id, "not_applied")).status == 200

        await eventually(try_once)


class Site(Client):
    def __init__(self, sim, database_url, settings, plugins=None):
        super().__init__()
        self.sim = sim
        self.gateway = None
        self._plugins = plugins
        self._running = contextlib.AsyncExitStack()
        self.settings = settings_for(sim, database_url, {"limits": {"rate": 0}}, settings)

    async def start(self):
        plugins = load_plugins(_installed_confirmers(*sys.path)) if self._plugins is None else self._plugins
        server = await self._running.enter_async_context(serving(self.settings, plugins))
        self.server = server
        self.gateway, self.console, self.url = server.gateway, server.console, server.url
        for caller in CALLERS.keys() - self.tokens.keys():
            self.tokens[caller] = await create_token(self.gateway.database, caller, CALLERS[caller])
        await self.gateway.tokens.refresh()
        await eventually(lambda: self.gateway.links["platform"].status != "connecting")
        if self.gateway.commands.ledger.is_open.is_set():
            await self.gateway.writer.write()  # The events that announce the start are now in the log.

    async def stop(self):
        await self._running.aclose()

    async def restart(self):
        """Stop and start. PostgreSQL may free the old instance's lock only after the new one first asks."""
        await self.stop()
        await self.start()
        await eventually(lambda: not self.gateway.instance.is_standby)

    async def close(self):
        self.sim.release()
        await self.http.close()
        await self.stop()

    def _may_be_in(self, entry_id, states):
        """A glance at the gateway's memory, which spares `reaches` the calls that would only say "not yet"."""
        entry = self.gateway.commands.ledger.current(entry_id)
        return not entry or entry.state in states

    async def add_token(self, caller, role=Role.SERVICE, *, expires_at=None, **limits):
        self.tokens[caller] = await create_token(
            self.gateway.database, caller, role, limits=Limits(**limits), expires_at=expires_at
        )
        await self.gateway.tokens.refresh()

    def fault(self, kind, path=None, **options):
        fault = Fault(kind, path=path, **options)
        self.sim.order(fault)
        return fault

    async def lose(self, kind, operation, body, **options):
        """Send a command into a fault, without waiting for a verdict. Returns its entry's id."""
        self.fault(kind, operation)
        headers = without_pursuit(operation, body) | options.pop("headers", {})
        reply = await self.call(operation, body, headers=headers, **options)
        assert "X-Ledger-Id" in reply.headers, reply.body

        async def has_left_sending():
            return (await self.entry(reply.id))["state"] != "sending"

        await eventually(has_left_sending)
        return reply.id
