"""The one writer. It commits whatever is waiting in one transaction, so that many share one sync."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Insert, bindparam, insert, update
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.store import tables
from gateway.store.bulk import Bulk, Statement, execute_all
from gateway.store.database import Database
from gateway.tasks import let_batch_fill

T = TypeVar("T")
Row = tuple[Statement, Mapping[str, Any]]

_MAX_BATCH = 256
_meta = tables.meta.c
_NEXT_EPOCH = update(tables.meta).values(epoch=_meta.epoch + 1).returning(_meta.epoch)
_CHECK_EPOCH = (
    update(tables.meta)
    .where(_meta.epoch == bindparam("ours"))
    .values(last_cursor=_meta.last_cursor + bindparam("events"))
    .returning(_meta.last_cursor)
)
"""It also takes the events' numbers from a row: a sequence would let a reader skip some."""
_ADD_EVENT = insert(tables.events)


class NewEvent(NamedTuple):
    type: str
    data: str
    """JSON text."""
    caller: str | None = None
    """Set on ledger events, which only that caller and operators may read."""
    id: str | None = None


@dataclass(slots=True)
class Transaction:
    connection: AsyncConnection
    events: list[NewEvent] = field(default_factory=list)
    """Append to this: they are committed with the rest."""


@dataclass(slots=True)
class _Item:
    done: asyncio.Future[Any]
    rows: Sequence[Row] = ()
    events: Sequence[NewEvent] = ()
    work: Callable[[Transaction], Awaitable[Any]] | None = None


class Writer:
    def __init__(self, database: Database, clock: Clock) -> None:
        self._database = database
        self._clock = clock
        self._epoch: int | None = None
        self._waiting: list[_Item] = []
        self._wake = asyncio.Event()
        self._why_closed = "this instance is not the active one"
        self.on_events: list[Callable[[int], None]] = []
        """Called after each commit that added events, with the last one's cursor."""

    def write(self, rows: Sequence[Row] = (), events: Sequence[NewEvent] = ()) -> asyncio.Future[None]:
        """Commit all of these or none. Inserts run first; rows must not rely on any other order.

        The future fails with `Conflict` or `LedgerUnavailable`. Cancelling it does not undo the write.
        """
        return self._add(_Item(asyncio.get_running_loop().create_future(), rows, events))

    def transact(self, work: Callable[[Transaction], Awaitable[T]]) -> asyncio.Future[T]:
        """For a write that reads first. `work` must be quick, and runs again if another item fails."""
        return self._add(_Item(asyncio.get_running_loop().create_future(), work=work))

    def _add(self, item: _Item) -> asyncio.Future[Any]:
        if self._epoch is None:
            _fail([item], LedgerUnavailable(self._why_closed))
        else:
            self._waiting.append(item)
            self._wake.set()
        return item.done

    async def begin_epoch(self, holds_lock: Callable[[], bool] = lambda: True) -> None:
        """Begin to take writes. From here on, no earlier holder of the lock can write."""
        async with self._database.transaction() as connection:
            epoch = await connection.scalar(_NEXT_EPOCH)
            if not holds_lock():  # Frozen since it took the lock: it must not fence its successor.
                raise LedgerUnavailable("the lock on the ledger was lost")
        self._epoch = epoch

    def end_epoch(self, why: str) -> None:
        """Refuse further writes. `run` returns once the transaction under way has ended."""
        self._epoch, self._why_closed = None, why
        self._wake.set()
        _fail(self._waiting, LedgerUnavailable(why))
        self._waiting = []

    async def run(self) -> None:
        """Commit until the epoch ends. Any failure of the database ends it, since that commit may have happened."""
        while self._epoch is not None:
            if not self._waiting:
                self._wake.clear()
                await self._wake.wait()
                continue
            await let_batch_fill()
            batch, self._waiting = self._waiting[:_MAX_BATCH], self._waiting[_MAX_BATCH:]
            try:
                await self._commit_or_split(batch)
            except LedgerUnavailable as error:
                self.end_epoch(str(error))
                _fail(batch, error)
                raise

    async def _commit_or_split(self, batch: list[_Item]) -> None:
        try:
            await self._commit(batch)
        except LedgerUnavailable:
            raise
        except Exception as error:
            if len(batch) == 1:
                _fail(batch, error)
            else:
                await self._commit_or_split(batch[: len(batch) // 2])
                await self._commit_or_split(batch[len(batch) // 2 :])

    async def _commit(self, batch: list[_Item]) -> None:
        grouped: dict[tuple[Statement, tuple[str, ...]], list[Mapping[str, Any]]] = {}
        for item in batch:
            for statement, values in item.rows:
                grouped.setdefault((statement, tuple(values)), []).append(values)
        inserts_first = sorted(grouped, key=lambda group: not isinstance(group[0], Insert))
        bulks: list[Bulk] = [(group[0], grouped[group]) for group in inserts_first]
        async with self._database.transaction() as connection:
            transaction = Transaction(connection, [event for item in batch for event in item.events])
            if any(item.work for item in batch):  # It must see what was written before it.
                await execute_all(connection, bulks)
                bulks = []
            results = [await item.work(transaction) if item.work else None for item in batch]
            check = _CHECK_EPOCH, [{"ours": self._epoch, "events": len(transaction.events)}]
            if not (checked := await execute_all(connection, [*bulks, check])):
                raise LedgerUnavailable("another instance has taken over")
            [[cursor]] = checked
            await execute_all(connection, [(_ADD_EVENT, self._numbered(transaction.events, cursor))])
        for item, result in zip(batch, results, strict=True):
            if not item.done.done():
                item.done.set_result(result)
        if transaction.events:
            for listener in self.on_events:
                listener(cursor)

    def _numbered(self, events: list[NewEvent], last: int) -> list[dict[str, Any]]:
        """The events' rows, of which the last has the cursor `last`."""
        now, batch_id = self._clock.now(), uuid.uuid4().hex[:20]
        return [
            {
                "cursor": cursor,
                "id": event.id or f"evt_{batch_id}{cursor:x}",
                "type": event.type,
                "at": now,
                "caller": event.caller,
                "data": event.data,
            }
            for cursor, event in enumerate(events, last - len(events) + 1)
        ]


def _fail(items: list[_Item], error: Exception) -> None:
    for item in items:
        if not item.done.done():
            item.done.set_exception(error)
            item.done.exception()  # Some are awaited by nobody. The instance reports a failed database, once.
