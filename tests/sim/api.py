"""The gateway's real middleware and handlers, with stand-ins for the request, the tokens and the socket."""

import asyncio
import re
from types import SimpleNamespace
from urllib.parse import parse_qsl

import orjson
from multidict import CIMultiDict, MultiDict

from gateway.access import Access
from gateway.api import drives, ledger, lockouts, remote
from gateway.api.middleware import Middleware
from gateway.client.wire import Answer
from gateway.store.tokens import Token
from policies.access_views import DriveView, LockoutView
from policies.rights import Limits, Role
from policies.views import EntryDetail
from tests.sim.loop import now, resolve

_PARTS = remote, ledger, lockouts, drives
_ROUTES = {(route.method, route.path): route for part in _PARTS for route in part.ROUTES}
_ENTRY_ID = re.compile(ledger.ENTRY_ID)


class Request:
    """As much of an `aiohttp.web.Request` as the handlers use."""

    charset = "utf-8"
    protocol = None

    def __init__(self, this, caller, method, path, body):
        path, _, query = path.partition("?")
        self.route = _ROUTES[method, _ENTRY_ID.sub("{id}", path)]
        self.match_info = {"id": found[0]} if (found := _ENTRY_ID.search(path)) else {}
        self.query_string = query
        self.query = MultiDict(parse_qsl(query) if query else ())
        self.headers = CIMultiDict({"X-Access-Token": caller, **this.headers})
        raw = orjson.dumps(body or {})
        self.content = SimpleNamespace(is_eof=lambda: True, read_nowait=lambda: raw)
        self.content_length = len(raw)
        self.transport = SimpleNamespace(is_closing=lambda: False)
        self.this = this
        self.answer = asyncio.get_running_loop().create_future()

    def close(self, answer=None):
        """End the connection, with or without an answer."""
        if self.transport:
            self.transport, self.this.closed_at = None, now()
            self.this.answered = answer and f"{answer.status} {answer.json.get('code')}"
            resolve(self.answer, answer or Answer(failure="The connection broke"))


class Tokens:
    """A caller's token is its name."""

    def __init__(self, rights):
        self._rights = rights

    async def find(self, secret):
        usual = Role.OPERATOR if secret == "operator" else Role.SERVICE, Limits()
        role, limits = self._rights.get(secret, usual)
        return Token(secret, secret, role, False, 0, None, limits)


class EntryViews:
    """The reads that only the ledger's routes make."""

    def __init__(self, store, tables):
        self._store, self._entries = store, tables.entries

    async def page(self, where, limit, before):
        entries = self._entries.values()
        found = await self._store.read(lambda: [entry for entry in entries if entry.state in where.states])
        return found[::-1][:limit]

    def note_request(self, entry_id, request_id):
        """Only a search needs it."""

    def note_retry(self, entry, at):
        """Only people are shown who waits."""

    async def detail(self, entry):
        return EntryDetail.of(entry, history=[], waiting=[])


class MemoryAccess(Access):
    """The real one, but for its reads of rows."""

    def __init__(self, commands, store, tables):
        super().__init__(commands, None, None)
        self._store, self._tables = store, tables

    async def _save_copy(self):
        """Only a restore from an older backup needs it, and that is tested on real files."""

    async def lockouts(self, *, released=False):
        found = await self._store.read(lambda: [*self._tables.lockouts.values()])
        return [LockoutView.of(each) for each in found if released or not each.released_at]

    async def _lockout(self, lockout_id):
        return await self._store.read(lambda: self._tables.lockouts[lockout_id])

    async def drive(self, drive_id):
        return DriveView.of(await self._store.read(lambda: self._tables.drives[drive_id]))


class Api(Middleware):
    def __init__(self, instance):
        super().__init__(instance)
        self._process = instance.process
        self._open = {}

    def accept(self, request):
        self._open[request] = self._process.spawn(self._handle(request))

    async def _handle(self, request):
        request.this.received_at = now()
        await self.handler(request.route)(request)
        del self._open[request]

    async def _deliver(self, exchange, response):
        if exchange.is_present():
            exchange.request.close(
                Answer(response.status, response.headers, orjson.loads(response.body or b"{}"))
            )
            if exchange.on_delivery:
                exchange.on_delivery()

    async def finish(self, seconds):
        """Let the calls under way end, for so long."""
        if self._open:
            await asyncio.wait(self._open.values(), timeout=seconds)

    def break_connections(self):
        for request in self._open:
            request.close()
