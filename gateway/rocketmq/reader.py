"""Reads the queues of one broker."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import structlog

from . import records
from .broker import Broker, Pulled, open_broker
from .errors import Garbled, RocketMQError
from .records import Message, Move, Queue
from .routes import Route
from .source import Source
from .status import StatusBoard

_BATCH = 32  # Messages a pull, as the Java client asks.
_LONG_POLL = 15  # Seconds, likewise.
_IDLE_PAUSE = 0.1  # Seconds; keeps a broker that answers "nothing" at once from being asked in a tight loop.
_LEAVE_TIMEOUT = 1  # Seconds; closing the connection also leaves the group.

log = structlog.get_logger(__name__)


@dataclass(frozen=True, slots=True)
class Subscription:
    """What the readers of one consumer share. See `Consumer` for the settings."""

    source: Source
    tags: tuple[str, ...]
    client_id: str
    handle: Callable[[Sequence[Message]], Awaitable[object]]
    on_move: Callable[[Move], Awaitable[object]] | None
    max_body: int
    reconnect: tuple[float, float]
    refresh: float
    board: StatusBoard
    route_in_doubt: asyncio.Event
    positions: dict[Queue, int]
    """The next offset of each queue, kept across connections."""

    def pauses(self) -> Iterator[float]:
        pause, longest = self.reconnect
        while True:
            yield pause
            pause = min(2 * pause, longest)


class Reader:
    def __init__(self, route: Route, subscription: Subscription) -> None:
        self._route = route
        self._sub = subscription
        self._board = subscription.board
        self._reading: list[asyncio.Task[None]] = []

    async def run(self) -> None:
        """Connects again and again, until cancelled."""
        pauses = self._sub.pauses()
        while True:
            began = time.monotonic()
            try:
                async with open_broker(self._route, self._sub.source) as broker:
                    await self._serve(broker)
            except RocketMQError as error:
                self._board.fail(self._route, error)
                self._sub.route_in_doubt.set()
            if time.monotonic() - began > self._sub.reconnect[1]:
                pauses = self._sub.pauses()
            await asyncio.sleep(next(pauses))

    async def _serve(self, broker: Broker) -> None:
        try:
            while True:
                broker.changed.clear()
                for task in self._reading:
                    if task.done():
                        task.result()  # A queue's task ends only by raising.
                await broker.heartbeat(self._sub.client_id, self._sub.tags)
                await self._keep_reading(broker)
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(self._sub.refresh):
                        await broker.changed.wait()
        except RocketMQError as error:
            self._board.fail(self._route, error)  # Now, since a handler may be slow to stop.
            raise
        finally:
            await self._stop_reading()
            with contextlib.suppress(RocketMQError, TimeoutError):
                async with asyncio.timeout(_LEAVE_TIMEOUT):
                    await broker.leave(self._sub.client_id)

    async def _keep_reading(self, broker: Broker) -> None:
        others = ", ".join(sorted(await broker.members() - {self._sub.client_id}))
        if not self._reading:
            await self._start_reading(broker)
        self._board.set(self._route, "connected", others and f"the broker also lists in the group: {others}")

    async def _start_reading(self, broker: Broker) -> None:
        queues, positions = self._route.queues, self._sub.positions
        for queue in queues:
            committed = await broker.committed(queue)
            if committed is None:
                committed = await broker.lowest(queue)
                await broker.commit(queue, committed)
            # Another member may have committed past what we have seen, or the store may have been
            # replaced. The lower offset can repeat messages, but skips none.
            positions[queue] = min(committed, positions.get(queue, committed))
        # A heartbeat succeeds even for a group that may not read, so only a pull shows that we are connected.
        await broker.pull(queues[0], positions[queues[0]], self._sub.tags, most=1, wait=0)
        for queue in queues:
            task = asyncio.create_task(self._read(broker, queue))
            task.add_done_callback(lambda _: broker.changed.set())
            self._reading.append(task)

    async def _stop_reading(self) -> None:
        for task in self._reading:
            task.cancel()
        await asyncio.gather(*self._reading, return_exceptions=True)
        self._reading.clear()

    async def _read(self, broker: Broker, queue: Queue) -> None:
        while True:
            offset = self._sub.positions[queue]
            pulled, messages = await self._pull(broker, queue, offset)
            if pulled.moved:
                await self._report(Move(queue, offset, pulled.next_offset))
            if messages:
                await self._insist(queue, messages[0].offset, partial(self._sub.handle, tuple(messages)))
            if pulled.next_offset == offset:
                await asyncio.sleep(_IDLE_PAUSE)
            else:
                self._sub.positions[queue] = pulled.next_offset
                await broker.commit(queue, pulled.next_offset)

    async def _pull(
        self, broker: Broker, queue: Queue, offset: int, most: int = _BATCH
    ) -> tuple[Pulled, list[Message]]:
        tags, max_body = self._sub.tags, self._sub.max_body
        pulled = await broker.pull(queue, offset, tags, most=most, wait=_LONG_POLL)
        try:
            # In a thread, since a batch can inflate to many megabytes.
            return pulled, await asyncio.to_thread(records.decode, pulled.records, queue, tags, max_body)
        except Garbled:
            if most == 1:
                return pulled, [records.malformed(queue, pulled.next_offset - 1)]
        # A broken record hides where the next one starts. Taken singly, it costs only itself.
        return await self._pull(broker, queue, offset, most=1)

    async def _report(self, move: Move) -> None:
        log.warning("rocketmq.offset_moved", queue=str(move.queue), offset=move.offset, to=move.to)
        self._board.set(("moved", move.queue), "connected", str(move))
        if self._sub.on_move:
            await self._insist(move.queue, move.offset, partial(self._sub.on_move, move))

    async def _insist(self, queue: Queue, offset: int, handler: Callable[[], Awaitable[object]]) -> None:
        """Calls one of the owner's handlers until it returns."""
        pauses = self._sub.pauses()
        try:
            while failure := await self._try_handler(handler):
                log.error("rocketmq.handler_failed", queue=str(queue), offset=offset, error=failure)
                self._board.set(queue, "error", f"handling {queue} at {offset} raised {failure}")
                await asyncio.sleep(next(pauses))
        finally:
            self._board.clear(queue)

    async def _try_handler(self, handler: Callable[[], Awaitable[object]]) -> str | None:
        """The name of what the handler raised. The error's text may quote a body."""
        failure = None
        try:
            await handler()
        except (Exception, asyncio.CancelledError) as error:
            failure = type(error).__name__
        # A handler can turn our cancellation into another error, or raise one that is not ours.
        task = asyncio.current_task()
        if task and task.cancelling():
            raise asyncio.CancelledError
        return failure
