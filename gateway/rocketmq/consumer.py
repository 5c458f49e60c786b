"""Follows a topic's route, and keeps one reader on each of its brokers."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from typing import Literal

import structlog

from .broker import Broker, open_broker
from .errors import Garbled, NoTopic, RocketMQError
from .membership import new_client_id
from .reader import Reader, Subscription
from .records import Message, Move, Queue, decode
from .routes import Route, look_up
from .source import Source
from .status import Status, StatusBoard

_ROUTE = "route"  # The part of the status that stands for the NameServers.

log = structlog.get_logger(__name__)


class Consumer:
    """Delivers each message of the topic that has one of `tags` (any, if there are none) at least once.

    Bad settings raise `ValueError`. Times are in seconds.

    Args:
        handle: Awaited with each batch of one queue, in order; batches of different queues run at the same
            time. The offset is committed once it returns. If it raises, it gets the same batch again.
            It is cancelled when the connection or the route changes, and the batch then comes again.
        on_status: A plain function, called when the status or its detail changes. `error` means that a
            server refuses or `handle` fails; the consumer keeps trying then too.
        on_move: Awaited like `handle`, before a queue goes on from another offset than the next.
        on_history: Awaited with the last message that `start="latest"` skips in each queue, without its body.
            What it raises ends `run`.
        start: Where a group begins that has never read the topic. Queues that appear later, and a topic
            that does not exist yet, are always read from their beginning.
        max_body: The most bytes in a body, after inflating.
        reconnect: The first and the longest pause between attempts, also of `handle`.
        refresh: The time between heartbeats and between looks at the route. A broker allows 120.
    """

    def __init__(
        self,
        source: Source,
        tags: Iterable[str],
        *,
        handle: Callable[[Sequence[Message]], Awaitable[object]],
        on_status: Callable[[Status, str], object],
        on_move: Callable[[Move], Awaitable[object]] | None = None,
        on_history: Callable[[Message], Awaitable[object]] | None = None,
        start: Literal["earliest", "latest"] = "earliest",
        max_body: int = 4 * 1024 * 1024,
        reconnect: tuple[float, float] = (1, 30),
        refresh: float = 30,
    ) -> None:
        if start not in ("earliest", "latest"):
            raise ValueError(f"start must be 'earliest' or 'latest', not {start!r}")
        if not 0 < reconnect[0] <= reconnect[1] or min(max_body, refresh, source.timeout) <= 0:
            raise ValueError("sizes and times must be above 0, and the first pause at most the longest")
        wanted = (tags,) if isinstance(tags, str) else tuple(tags)
        if any(tag in ("", "*") or tag != tag.strip() or "||" in tag for tag in wanted):
            raise ValueError("list each tag by itself, without spaces around it; list none to get all")
        self._source = source
        self._board = StatusBoard(on_status)
        self._sub = Subscription(
            source=source,
            tags=wanted,
            client_id=new_client_id(),
            handle=handle,
            on_move=on_move,
            max_body=max_body,
            reconnect=reconnect,
            refresh=refresh,
            board=self._board,
            route_in_doubt=asyncio.Event(),
            positions={},
        )
        self._skip_history = start == "latest"
        self._on_history = on_history

    async def run(self) -> None:
        """Consumes until cancelled, and then leaves the group."""
        self._board.set(_ROUTE, "connecting")
        try:
            async with asyncio.TaskGroup() as tasks:
                await self._follow_routes(tasks)
        finally:
            self._board.close()

    async def _follow_routes(self, tasks: asyncio.TaskGroup) -> None:
        readers: dict[Route, asyncio.Task[None]] = {}
        pauses = self._sub.pauses()
        while True:
            self._sub.route_in_doubt.clear()
            try:
                routes = await self._look_up()
            except RocketMQError as error:
                if readers:  # They carry on with the route they have, and report their own trouble.
                    log.warning("rocketmq.route_failed", error=str(error))
                else:
                    self._board.fail(_ROUTE, error)
                await asyncio.sleep(next(pauses))
                continue
            pauses = self._sub.pauses()
            await self._match_readers(readers, routes, tasks)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._sub.refresh):
                    await self._sub.route_in_doubt.wait()

    async def _match_readers(
        self, readers: dict[Route, asyncio.Task[None]], routes: list[Route], tasks: asyncio.TaskGroup
    ) -> None:
        new = [route for route in routes if route not in readers]
        for route in new:
            self._board.set(route, "connecting")
        self._board.clear(_ROUTE)
        for route in readers.keys() - routes:
            readers[route].cancel()
            await asyncio.wait([readers.pop(route)])
            self._board.clear(route)
        for route in new:
            readers[route] = tasks.create_task(Reader(route, self._sub).run())

    async def _look_up(self) -> list[Route]:
        try:
            routes = await look_up(self._source)
        except NoTopic:
            self._skip_history = False  # Whatever the topic comes to hold is newer than this consumer.
            raise
        if self._skip_history:
            if await self._is_new_group(routes):
                await self._commit_ends(routes)
            self._skip_history = False
        return routes

    async def _is_new_group(self, routes: list[Route]) -> bool:
        """An offset on any broker shows that the queues without one were added since the group began."""
        failure = None
        for route in routes:
            try:
                async with open_broker(route, self._source) as broker:
                    for queue in route.queues:
                        if await broker.committed(queue) is not None:
                            return False
            except RocketMQError as error:
                failure = error
        if failure:
            raise failure
        return True

    async def _commit_ends(self, routes: list[Route]) -> None:
        for route in routes:
            async with open_broker(route, self._source) as broker:
                # 5.x takes no commit for a group until a heartbeat has created it.
                await broker.heartbeat(self._sub.client_id, self._sub.tags)
                for queue in route.queues:
                    end = await broker.highest(queue)
                    await self._report_history(broker, queue, end)
                    await broker.commit(queue, end)

    async def _report_history(self, broker: Broker, queue: Queue, end: int) -> None:
        if self._on_history and end:
            pulled = await broker.pull(queue, end - 1, (), most=1, wait=0)
            with contextlib.suppress(Garbled):  # A damaged record must not keep the group from starting.
                for last in decode(pulled.records, queue, (), max_body=0):
                    await self._on_history(replace(last, offset=end - 1))
