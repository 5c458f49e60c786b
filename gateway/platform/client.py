"""Queries, downloads and commands, each with its own attempts and its own pool of connections."""

import asyncio
import io
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import NamedTuple, TypeVar

import aiohttp
from opentelemetry.trace import SpanKind
from yarl import URL

from gateway.clock import Clock
from gateway.commands.ports import HeldBack
from gateway.masking import Mask
from gateway.platform import envelopes, memory
from gateway.platform.connections import (
    GatedConnector,
    Response,
    Session,
    StopConnector,
    Trust,
    before_first_byte,
    open_session,
    timeouts,
)
from gateway.platform.downloads import Sink, Transfer
from gateway.platform.errors import (
    HttpError,
    PlatformError,
    Unreadable,
    translated,
)
from gateway.platform.retries import with_retries
from gateway.platform.signing import request_body
from gateway.platform.worker import QUICK, Worker
from gateway.settings import LimitSettings, PlatformSettings
from gateway.telemetry import Metrics, Tracing
from policies.catalogue import OPERATIONS, Kind
from policies.classification import Fields
from policies.command import Command
from policies.delivery import NOT_SENT_REASONS, Delivery

T = TypeVar("T")

_LARGE, _LARGE_AT_ONCE = 256 * 1024, 8
"""The bytes that make a reply large, and how many such a pool reads at once. The rest wait in the network."""


class Reply(NamedTuple):
    """The platform's answer, in UTF-8 and with the gateway's credentials masked."""

    body: bytes
    success: bool | None
    """As `policies.envelopes.said` gives it."""


class _Answer(NamedTuple):
    """A 2xx response whose body is still to be read, and the signature and nonce of its request."""

    response: Response
    stamps: tuple[str, ...]


def _own_connections(limits: LimitSettings) -> int:
    return limits.command_connections + limits.confirmation_reads


class Platform:
    """The platform's HTTP client. It raises `PlatformError`, and never an error of aiohttp's."""

    def __init__(
        self,
        settings: PlatformSettings,
        limits: LimitSettings,
        clock: Clock,
        tracing: Tracing,
        metrics: Metrics,
    ) -> None:
        self._settings = settings
        self._max_reply = limits.reply_bytes
        self._clock = clock
        self._tracing = tracing
        self.metrics = metrics
        self._attempts = metrics.attempts
        self._urls = {path: URL(f"{settings.url}/remoteApi/{path}") for path in OPERATIONS}
        self._mask = Mask.of(settings)
        self.worker = Worker()
        self._queries = open_session(settings, limits.query_connections)
        self._downloads = open_session(settings, limits.download_connections, read_ahead=_LARGE)
        self._commands = open_session(settings, limits.command_connections, GatedConnector)
        self._stops = open_session(settings, 0, StopConnector)  # No pool: none may wait for another.
        self.most_stops: int | None = None
        """How many connections for stops the process's open files allow."""
        self._listening: dict[asyncio.Timeout, Callable[[], bool]] = {}
        # Confirmers, baselines and the status probe: a flood of callers' queries must not starve them.
        self._own_reads = open_session(settings, _own_connections(limits))
        self._large_replies: dict[Session, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(_LARGE_AT_ONCE)
        )
        self._query_timeouts = self._timeouts_after(0)
        self._download_timeouts = timeouts(connect=settings.connect_timeout, read=settings.read_timeout)
        self.callers_waiting = 0
        """How many queries and commands are under way for callers. Background reads give way to them."""
        self.on_attempt: Callable[[PlatformError | None], None] = lambda error: None
        self.on_command: Callable[[Command], None] = lambda command: None
        """Hears of every command and stop twice: as it is sent, and as its attempt ends, however that is."""
        self.on_reconfigured: Callable[[], None] = lambda: None

    def reconfigure(self, settings: PlatformSettings, limits: LimitSettings, trust: Trust) -> None:
        """Use another credential, CA and limits, at the same address. Attempts under way keep their credential."""
        self._mask.add(settings)
        self._settings, self._max_reply = settings, limits.reply_bytes
        self._queries.reconfigure(settings, limits.query_connections, trust)
        self._downloads.reconfigure(settings, limits.download_connections, trust)
        self._commands.reconfigure(settings, limits.command_connections, trust)
        self._stops.reconfigure(settings, 0, trust)
        self._own_reads.reconfigure(settings, _own_connections(limits), trust)
        self.on_reconfigured()

    async def query(
        self, path: str, fields: Fields, request_id: str, *, retry: bool = True, held: float = 0
    ) -> Reply:
        """A caller's query. A failure envelope is a reply like any other.

        The seconds for which it was `held` come off its first attempt, so that it fails no later for them.
        """
        self.callers_waiting += 1
        try:
            return await self._query(self._queries, path, fields, request_id, retry, held)
        finally:
            self.callers_waiting -= 1

    async def read(self, path: str, fields: Fields, request_id: str, *, retry: bool = True) -> Reply:
        """A query of the gateway's own."""
        return await self._query(self._own_reads, path, fields, request_id, retry, 0)

    def _query(
        self,
        session: Session,
        path: str,
        fields: Fields,
        request_id: str,
        retry: bool,
        held: float,
    ) -> Awaitable[Reply]:
        operation = OPERATIONS[path]
        if operation.kind is not Kind.QUERY:
            raise ValueError(f"{path} is not a query")

        def attempt() -> Awaitable[Reply]:
            nonlocal held
            limits, held = self._timeouts_after(held) if held else self._query_timeouts, 0
            return self._attempt(session, path, fields, request_id, limits, self._reply)

        return with_retries(operation, attempt, retry=retry)

    def _timeouts_after(self, held: float) -> aiohttp.ClientTimeout:
        connect, read = self._settings.connect_timeout, self._settings.read_timeout - held
        return timeouts(connect=connect, read=read, total=connect + read)

    async def download(
        self, fields: Fields, request_id: str, sink: Sink, *, retry: bool = True
    ) -> Reply | None:
        """Stream a file into `sink`, or return the envelope that came in its place."""
        operation, transfer = OPERATIONS["result/resource"], Transfer(sink)

        async def take(session: Session, answer: _Answer) -> Reply | None:
            kind = answer.response.content_type
            if not transfer.started and (kind == "application/json" or kind.endswith("+json")):
                return await self._reply(session, answer)
            await transfer.take(answer.response)
            return None

        def attempt() -> Awaitable[Reply | None]:
            limits = self._download_timeouts
            return self._attempt(self._downloads, operation.path, fields, request_id, limits, take)

        return await with_retries(operation, attempt, retry=retry)

    async def send(
        self,
        command: Command,
        request_id: str,
        gate: Callable[[], None],
        *,
        connect_within: float,
        listen: float,
    ) -> Delivery:
        """A command's one attempt. `gate` runs just before the first byte, and may raise `HeldBack`."""
        on_wire = False

        def pass_gate() -> None:
            nonlocal on_wire
            gate()
            on_wire = True
            self.on_command(command)

        before_first_byte.set(pass_gate)
        session = self._stops if command.is_stop else self._commands
        connect = max(0.001, min(connect_within, self._settings.connect_timeout))
        limits = timeouts(connect=connect, total=connect + listen, read=listen)
        self.callers_waiting += 1
        try:
            async with self._room_for_stop(lambda: on_wire) if command.is_stop else nullcontext():
                return await self._attempt(
                    session, command.operation, command.fields, request_id, limits, self._delivery
                )
        except HeldBack as reason:
            return Delivery(self._clock.now(), str(reason))
        except PlatformError as error:
            # "Not sent" needs both: aiohttp failed to connect, and the gate was never passed.
            code = "CONNECTION_LOST" if on_wire and error.code in NOT_SENT_REASONS else error.code
            return Delivery(self._clock.now(), code, error.status)
        finally:
            self.callers_waiting -= 1
            if on_wire:
                self.on_command(command)

    @asynccontextmanager
    async def _room_for_stop(self, sent: Callable[[], bool]) -> AsyncIterator[None]:
        """Make sure that a stop has an open file for its connection.

        Only when the process has none left does the oldest stop that is already `sent` end, as unknown.
        """
        if self.most_stops is not None and len(self._listening) >= self.most_stops:
            oldest = next((each for each, is_sent in self._listening.items() if is_sent()), None)
            if oldest:
                del self._listening[oldest]
                oldest.reschedule(0)
        with translated:
            async with asyncio.timeout(None) as listening:
                self._listening[listening] = sent
                try:
                    yield
                finally:
                    self._listening.pop(listening, None)

    async def _attempt(
        self,
        session: Session,
        path: str,
        fields: Fields,
        request_id: str,
        limits: aiohttp.ClientTimeout,
        take: Callable[[Session, _Answer], Awaitable[T]],
    ) -> T:
        """One traced and counted POST, and what `take` makes of its answer."""
        with self._tracing.span(f"attempt {path}", SpanKind.CLIENT) as span:
            headers = {"X-Request-Id": request_id, **self._tracing.headers()}
            body, stamps = request_body(fields, self._settings)
            try:
                with translated:
                    # A 307 or 308 would send the POST again.
                    async with session.post(
                        self._urls[path], data=body, headers=headers, timeout=limits, allow_redirects=False
                    ) as response:
                        span.set_attribute("http.response.status_code", response.status)
                        if not 200 <= response.status < 300:
                            raise HttpError(response.status)
                        taken = await take(session, _Answer(response, stamps))
            except PlatformError as error:
                self._attempts.labels(path, error.code.lower()).inc()
                self.on_attempt(error)
                raise
            self._attempts.labels(path, "answered").inc()
            self.on_attempt(None)
            return taken

    async def _delivery(self, session: Session, answer: _Answer) -> Delivery:
        reply = await self._reply(session, answer)
        envelope = await self.worker.take_apart(envelopes.keepable, reply.body, inline=QUICK)
        return Delivery(self._clock.now(), None, answer.response.status, envelope, reply.body)

    async def _reply(self, session: Session, answer: _Answer) -> Reply:
        """Read, parse and mask a body, within the limits on memory. Every envelope comes in through here."""
        permit = None
        try:
            with io.BytesIO() as whole:  # It grows in place, and gives its bytes without a copy.
                while part := await answer.response.content.readany():
                    if (size := whole.tell() + len(part)) > self._max_reply:
                        raise Unreadable(
                            f"The platform's reply is over {self._max_reply} bytes (limits.reply_bytes)."
                        )
                    if size > memory.SMALL:
                        memory.require(len(part) + size // 8)
                    whole.write(part)
                    if size > _LARGE and permit is None:
                        await self._large_replies[session].acquire()
                        permit = self._large_replies[session]
                body = whole.getvalue()
            if await self.worker.scan(envelopes.is_plain, body, self._mask, answer.stamps):
                return Reply(body, True)
            charset = answer.response.charset
            return Reply(
                *await self.worker.take_apart(envelopes.masked, body, charset, self._mask, answer.stamps)
            )
        finally:
            if permit:
                permit.release()

    async def close(self) -> None:
        for session in (self._queries, self._downloads, self._commands, self._stops, self._own_reads):
            await session.close()
        self.worker.close()
