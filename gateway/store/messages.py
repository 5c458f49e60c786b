"""Storing the platform's messages: each once, with its event, in one transaction."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Table, bindparam, delete, insert, select

from gateway.clock import new_id
from gateway.store.queue_marks import Place, advance
from gateway.store.tables import message_ids, results, set_aside, task_statuses
from gateway.store.writer import NewEvent, Transaction
from policies.merging import Merged, replaces, severity
from policies.messages import EVENT_TYPES, POINT_ALARM, Message, TaskResult, TaskStatus

Point = tuple[str, str]
"""An execution's code and a point's."""


class Arrival(NamedTuple):
    id: str
    checksum: int
    """Of the body. A Java producer that fills one `Message` object anew sends it under the same id."""
    place: Place
    message: Message


class Aside(NamedTuple):
    """All that is kept of a message that cannot be read."""

    message_id: str
    tag: str
    queue: str
    queue_offset: int
    reason: str


@dataclass(slots=True)
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    """How many were `stored`, `duplicate`, `too_old`, `outdated` or `set_aside`."""
    set_aside: list[Aside] = field(default_factory=list)
    statuses: list[TaskStatus] = field(default_factory=list)
    """Those that were news."""


async def store_messages(
    transaction: Transaction, arrivals: Sequence[Arrival], unreadable: Sequence[Aside], now: float
) -> Tally:
    too_old = await advance(transaction, [one.place for one in arrivals])
    recent = [one for one in arrivals if one.place not in too_old]
    fresh = await _not_seen(transaction, recent, now)
    tally = Tally(set_aside=await _put_aside(transaction, unreadable, now))
    tally.outcomes["too_old"] = len(arrivals) - len(recent)
    latest = _Latest(transaction)
    await latest.read([one.message for one in fresh])
    for one in fresh:
        before = latest.severity_at(one.message)
        news = latest.take(one.id, one.message)
        tally.outcomes["stored" if news else "outdated"] += 1
        if news:
            transaction.events.append(NewEvent(EVENT_TYPES[type(news)], news.model_dump_json()))
        if type(news) is TaskResult and severity(news.alarm_level) > before:
            transaction.events.append(NewEvent(POINT_ALARM, news.model_dump_json()))
        if type(news) is TaskStatus:
            tally.statuses.append(news)
    await latest.write(now)
    tally.outcomes["set_aside"] = len(tally.set_aside)
    tally.outcomes["duplicate"] = len(arrivals) + len(unreadable) - tally.outcomes.total()
    return tally


async def _not_seen(transaction: Transaction, arrivals: Sequence[Arrival], now: float) -> list[Arrival]:
    by_key: dict[str, Arrival] = {}
    for arrival in arrivals:
        by_key.setdefault(f"{arrival.id}#{arrival.checksum:08x}", arrival)
    # A ledger from format 0001 has ids without a checksum.
    known = select(message_ids.c.id).where(message_ids.c.id.in_([*by_key, *(one.id for one in arrivals)]))
    seen = set(await transaction.connection.scalars(known))
    if fresh := {key: one for key, one in by_key.items() if seen.isdisjoint((key, one.id))}:
        await transaction.connection.execute(insert(message_ids), [{"id": key, "at": now} for key in fresh])
    return list(fresh.values())


async def _put_aside(transaction: Transaction, unreadable: Sequence[Aside], now: float) -> list[Aside]:
    """Their ids do not count as seen, so a sound copy of a damaged message is still taken."""
    if not (by_id := {aside.message_id: aside for aside in unreadable}):
        return []
    column = set_aside.c.message_id
    for seen in await transaction.connection.scalars(select(column).where(column.in_(by_id))):
        del by_id[seen]
    if rows := [
        {"id": f"{new_id(now)}{n:04x}", "at": now, **one._asdict()} for n, one in enumerate(by_id.values())
    ]:
        await transaction.connection.execute(insert(set_aside), rows)
    return list(by_id.values())


def _point(message: Message) -> Point | None:
    if type(message) is TaskResult and message.task_execute_code and message.device_point_code:
        return message.task_execute_code, message.device_point_code
    return None


def _execution(message: Message) -> str | None:
    return message.task_execute_code if type(message) is TaskStatus else None


class _Latest:
    """The stored results and statuses that one batch touches."""

    def __init__(self, transaction: Transaction) -> None:
        self._connection = transaction.connection
        self._results: dict[Point, Merged] = {}
        self._statuses: dict[str, TaskStatus] = {}

    async def read(self, messages: Sequence[Message]) -> None:
        if points := set(filter(None, map(_point, messages))):
            executions, codes = zip(*points, strict=True)
            near = select(results).where(results.c.execution.in_(executions), results.c.point.in_(codes))
            for row in await self._connection.execute(near):
                if (row.execution, row.point) in points:
                    ranks = {name: tuple(rank) for name, rank in orjson.loads(row.ranks).items()}
                    self._results[row.execution, row.point] = Merged(
                        TaskResult.model_validate_json(row.data), ranks
                    )
        if running := set(filter(None, map(_execution, messages))):
            rows = await self._connection.execute(
                select(task_statuses).where(task_statuses.c.execution.in_(running))
            )
            self._statuses = {row.execution: TaskStatus.model_validate_json(row.data) for row in rows}

    def severity_at(self, message: Message) -> float:
        """Of what is known so far of the point that a message is about."""
        known = self._results.get(point) if (point := _point(message)) else None
        return severity(known.result.alarm_level) if known else 0

    def take(self, message_id: str, message: Message) -> Message | None:
        """What to tell callers, or None if it adds nothing. One that names no execution is passed on as it is."""
        if isinstance(message, TaskResult) and (point := _point(message)):
            new, known = Merged.of(message, message_id), self._results.get(point)
            merged = self._results[point] = known.merge(new) if known else new
            return None if known and known.result == merged.result else merged.result
        if isinstance(message, TaskStatus) and (execution := _execution(message)):
            if execution in self._statuses and not replaces(message, self._statuses[execution]):
                return None
            self._statuses[execution] = message
        return message

    async def write(self, now: float) -> None:
        points = [
            {
                "execution": execution,
                "point": point,
                "data": merged.result.model_dump_json(),
                "ranks": orjson.dumps(merged.ranks).decode(),
            }
            for (execution, point), merged in self._results.items()
        ]
        statuses = [
            {"execution": code, "data": one.model_dump_json()} for code, one in self._statuses.items()
        ]
        await self._replace(results, points, now)
        await self._replace(task_statuses, statuses, now)

    async def _replace(self, table: Table, rows: list[dict[str, Any]], now: float) -> None:
        if rows:
            same_key = delete(table).where(
                *(column == bindparam(column.name) for column in table.primary_key)
            )
            await self._connection.execute(same_key, rows)
            await self._connection.execute(insert(table), [row | {"at": now} for row in rows])
