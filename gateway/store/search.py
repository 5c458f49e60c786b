"""What a search of the ledger asks for, and the indexes that answer it. The API and the console share it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Table, and_, exists, or_, true

from gateway.clock import first_id
from gateway.store.tables import entries, in_states, requests, robots, targets
from policies.states import UNRESOLVED, State

_MAX_WALKED_CODES = 64


@dataclass(frozen=True, slots=True, kw_only=True)
class Filter:
    states: Collection[State] = ()
    operation: str | None = None
    target: str | None = None
    robots: Sequence[str] = ()
    """Entries on any of these codes, or on those robots' cameras, templates and runs."""
    caller: str | None = None
    request_id: str | None = None
    """That of the entry, or of a call that it answered."""
    key: str | None = None
    drive: str | None = None
    since: float | None = None
    until: float | None = None


class Walk(NamedTuple):
    """A range of one index, in which entries come in the order of their ids."""

    id: ColumnElement[Any]
    condition: ColumnElement[bool]


def walks(where: Filter, before: str | None) -> list[Walk]:
    """Ranges that hold every match, and are likely to hold the fewest other entries."""
    ends = [end for end in (before, where.until is not None and first_id(where.until)) if end]
    bounded = []
    for id_, condition in _ranges(where):
        span = [id_ >= first_id(where.since)] if where.since is not None else []
        bounded.append(Walk(id_, and_(condition, *span, *([id_ < min(ends)] if ends else []))))
    return bounded


def _ranges(where: Filter) -> list[Walk]:
    c, by_state = entries.c, [Walk(entries.c.id, in_states([state])) for state in sorted(set(where.states))]
    if where.key:
        return [Walk(c.id, c.key == where.key)]
    if name := where.request_id:
        return [Walk(c.id, c.request_id == name), Walk(requests.c.entry_id, requests.c.request_id == name)]
    if where.drive:
        return [Walk(c.id, c.drive == where.drive)]
    if by_state and set(where.states) <= UNRESOLVED:
        return by_state
    if where.target:
        return [Walk(targets.c.entry_id, targets.c.code == where.target)]
    if by_state and State.SUCCEEDED not in where.states:
        return by_state
    if 0 < len(where.robots) <= _MAX_WALKED_CODES:
        return [
            Walk(table.c.entry_id, table.c.code == code)
            for table in (targets, robots)
            for code in where.robots
        ]
    if where.operation:
        return [Walk(c.id, c.operation == where.operation)]
    return [Walk(c.id, c.caller == where.caller if where.caller else true())]


def matches(where: Filter) -> ColumnElement[bool]:
    """The whole filter, but for its times. It compares expressions, so that SQLite takes no index for it."""
    c = entries.c
    equal = (
        (c.key, where.key),
        (c.caller, where.caller),
        (c.operation, where.operation),
        (c.drive, where.drive),
    )
    conditions = [column.concat("") == value for column, value in equal if value]
    if where.states:
        conditions.append(c.state.concat("").in_([state.value for state in where.states]))
    if name := where.request_id:
        conditions.append(or_(c.request_id.concat("") == name, _has(requests, "request_id", [name])))
    if where.target:
        conditions.append(_has(targets, "code", [where.target]))
    if where.robots:
        conditions.append(or_(_has(targets, "code", where.robots), _has(robots, "code", where.robots)))
    return and_(true(), *conditions)


def _has(table: Table, column: str, values: Sequence[str]) -> ColumnElement[bool]:
    rows = table.alias()
    return exists().where(rows.c.entry_id == entries.c.id, rows.c[column].in_(values))
