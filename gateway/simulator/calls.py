"""The platform behind any transport: logs each call, applies the fault ordered for it, acts and replies."""

import asyncio
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from . import replies
from .auth import CREDENTIAL_FIELDS, Credentials
from .commands import COMMANDS, issue
from .faults import Fault, Orders, Waits
from .fields import Fields
from .log import Arrival, Log
from .queries import QUERIES
from .replies import Reply
from .station import Station
from .station.refusal import Invalid, NotFound, Refusal, Unauthorised

_ORDERED = "refused by an ordered fault"
_NEVER_ACT = frozenset({"drop_before", "502_before", "hang_before", "refuse"})
_DROP = frozenset({"drop_before", "drop_after", "hang_before", "act_late", "lagging_reads", "outage"})


class CallHandler:
    """What becomes of a call. It has no sockets, so HTTP and a simulated network can both lead to it."""

    def __init__(self, station: Station, begin_outage: Callable[[Fault], None]) -> None:
        self.log = Log()
        self.orders = Orders()
        self.waits = Waits()
        self._station = station
        self._credentials = Credentials(station.options)
        self._begin_outage = begin_outage
        self._freezes: list[asyncio.Future[None]] = []

    def receive(self, path: str, request_id: str | None, body: dict[str, Any]) -> Arrival:
        """Log a call, whether or not it is one that can be answered."""
        fields = {sys.intern(key): value for key, value in body.items() if key not in CREDENTIAL_FIELDS}
        return self.log.add(sys.intern(path), self._station.options.clock(), request_id, fields)

    async def answer(self, arrival: Arrival, token: str | None, body: dict[str, Any]) -> Reply | None:
        """The reply to a call of one of the operations. None closes the connection without a byte."""
        await self._thawed()
        objection = self._credentials.objection(token, body)
        if fault := self.orders.take(arrival.path, arrival.request_id, arrival.fields):
            arrival.fault = fault.kind
            return await self._misbehave(arrival, objection, fault)
        return self._act(arrival, objection, None)

    async def _thawed(self) -> None:
        while self._freezes:
            await asyncio.wait(self._freezes)
            self._freezes = [freeze for freeze in self._freezes if not freeze.done()]

    async def _misbehave(self, arrival: Arrival, objection: str | None, fault: Fault) -> Reply | None:
        kind = fault.kind
        reply = replies.failure(Refusal(_ORDERED))

        def act() -> None:
            nonlocal reply
            if kind not in _NEVER_ACT and (kind != "outage" or fault.acts):
                reply = self._act(arrival, objection, fault)
            elif kind == "refuse":
                arrival.refusal = _ORDERED
            if kind == "outage":
                self._begin_outage(fault)

        if kind in ("act_late", "proxy_timeout"):
            self.waits.defer(fault, math.inf if fault.hold else fault.seconds, act)
            if kind == "act_late":
                return None
            await self.waits.defer(fault, fault.delay, lambda: None)
            return replies.proxy_error(fault.status)
        if kind == "freeze":
            self._freezes.append(self.waits.defer(fault, fault.seconds, lambda: None))
            await self._thawed()
            await self.waits.defer(fault, fault.delay, act)
            return reply
        hold = fault.hold or {"hold": "before", "hang_before": "before", "slow_reply": "after"}.get(kind)
        seconds = fault.seconds if kind in ("hold", "hang_before", "slow_reply") else math.inf
        if hold == "before":
            await self.waits.defer(fault, seconds, act)
        else:
            act()
        if hold == "after":
            await self.waits.defer(fault, seconds, lambda: None)

        if fault.reply == "drop" or (kind in _DROP and fault.reply is None):
            return None
        if kind in ("502_before", "502_after"):
            return replies.proxy_error(fault.status)
        if kind == "fail_after":
            return replies.TIMED_OUT
        if kind == "garbled":
            return replies.GARBLED
        if kind == "changed_download" and not isinstance(reply.body, bytes):
            return Reply(replace(reply.body, version=arrival.seq))
        return reply._replace(cut=kind in ("cut_reply", "cut_download"), after_bytes=fault.after_bytes)

    def _act(self, arrival: Arrival, objection: str | None, fault: Fault | None) -> Reply:
        """Carry the call out, and write what really happened in its log record."""
        station = self._station
        if objection:
            arrival.refusal = objection
            if station.options.bad_credential == "html_500":
                return replies.proxy_error(500)
            status = 401 if station.options.bad_credential == "http_401" else 200
            return replies.failure(Unauthorised(objection), status)

        station.timeline.advance()
        arrival.acted_at = station.options.clock()
        lagging = fault is not None and fault.kind == "lagging_reads"
        with station.journal.recording(lagging=lagging) as effect:
            try:
                reply = self._perform(arrival.path, Fields(arrival.fields), fault)
                arrival.accepted = True
            except Refusal as refusal:
                arrival.refusal = str(refusal)
                reply = replies.failure(refusal)
        arrival.changed, arrival.made = tuple(effect.before), effect.made
        if fault and lagging:
            # A lag runs on the station's clock, so that a test that injects one can step past it.
            wait = self.waits.defer(fault, math.inf, lambda: station.journal.reveal(effect))
            station.timeline.after(fault.seconds, lambda: self.waits.end(wait))
        return reply

    def _perform(self, path: str, fields: Fields, fault: Fault | None) -> Reply:
        station = self._station
        if fault and fault.kind == "dispatch_fails":
            return replies.success(issue(station, fields, dispatch_fails=True))
        if path in COMMANDS:
            return replies.success(COMMANDS[path](station, fields))
        try:
            if path in QUERIES:
                return replies.success(QUERIES[path](station, fields))
            if (kind := fields.required_integer("type")) not in (1, 2):
                raise Invalid("type must be 1 or 2")
            return Reply(station.file(fields.required("filePath"), kind))
        except NotFound:
            if station.options.not_found == "null":
                return replies.success(None)
            raise
