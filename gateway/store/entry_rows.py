"""Entries as rows: what each record writes, and how a row is read back."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from operator import attrgetter
from typing import Any

import orjson
from sqlalchemy import Select, bindparam, delete, insert, text, update

from gateway.commands.ports import Note, Record, Spent, Step, Waiting
from gateway.store import tables
from gateway.store.database import Database
from gateway.store.tables import ENTRY_COLUMNS, UNKNOWN_ROBOT
from gateway.store.writer import NewEvent, Row
from gateway.tasks import map_in_slices
from policies.alerts import ACKNOWLEDGED
from policies.command import Command
from policies.delivery import usual_opening
from policies.entry import Entry
from policies.states import State
from policies.views import AcknowledgementData, AlertData, EntrySummary

EVENT_OF_ENTRY = "evt_e"
"""With an entry's id after it, the id of the event of its plain success."""
_AS_JSON = ("reply", "items", "baseline")
_JSON_COLUMNS = [ENTRY_COLUMNS[name] for name in _AS_JSON]
_fields_of = attrgetter(*ENTRY_COLUMNS)
_usual_opening = lru_cache(256)(usual_opening)
_EVERY_STEP = ("version", "state", "changed_at", "changed_by")

_ADD_ENTRY = insert(tables.entries)
_UPDATE_ENTRY = update(tables.entries).where(tables.entries.c.id == bindparam("entry_id"))
_ADD_STEP = insert(tables.steps)
_ADD_TARGET = insert(tables.targets)
ADD_ROBOT = text("INSERT INTO robots (entry_id, code) VALUES (:entry_id, :code) ON CONFLICT DO NOTHING")
_TAKE_SCOPE = insert(tables.holds)
_FREE_SCOPES = delete(tables.holds).where(tables.holds.c.entry_id == bindparam("holder"))
_ADD_WAITER = text(
    "INSERT INTO waiters (entry_id, caller, identity, tries, first_at, last_at, spent)"
    " VALUES (:entry_id, :caller, :identity, :tries, :first_at, :last_at, FALSE)"
    " ON CONFLICT (entry_id, caller, identity) DO UPDATE SET tries = waiters.tries + :tries, last_at = :last_at,"
    " spent = FALSE, first_at = CASE WHEN waiters.spent THEN :first_at ELSE waiters.first_at END"
)
_SPEND_WAITERS = text(
    "UPDATE waiters SET spent = TRUE"
    " WHERE last_at BETWEEN :first_at AND :last_at AND caller = :caller AND identity = :identity"
)


def rows_of(record: Record) -> Iterator[Row]:
    match record:
        case Step():
            yield from _rows_of_step(record)
        case Note(entry_id, name, value):
            yield _UPDATE_ENTRY, {"entry_id": entry_id, name: _json(value) if name in _AS_JSON else value}
        case Waiting(entry_id, ((caller, identity), first_at, last_at), blocked):
            waiter = {"entry_id": entry_id, "caller": caller, "identity": identity, "tries": int(blocked)}
            yield _ADD_WAITER, waiter | {"first_at": first_at, "last_at": last_at}
        case Spent(((caller, identity), first_at, last_at)):
            yield (
                _SPEND_WAITERS,
                {"caller": caller, "identity": identity, "first_at": first_at, "last_at": last_at},
            )


def _rows_of_step(step: Step) -> Iterator[Row]:
    """State, history and scope holds."""
    old, new, change, at = step
    command = new.command
    if old:
        values = {ENTRY_COLUMNS[name]: getattr(new, name) for name in (*_EVERY_STEP, *change.updates)}
        values = _storable(values) | {"entry_id": new.id}
    else:
        values = _given_values(new)
        for code in command.codes:
            yield _ADD_TARGET, {"entry_id": new.id, "code": code, "is_stop": command.is_stop}
    if old is None or (command.action == "create" and old.result != new.result):
        for robot in _robots_of(new):
            yield ADD_ROBOT, {"entry_id": new.id, "code": robot}
    if new.result != (old.result if old else None):
        values["claim"] = command.made(new.result) if new.result and change.owns_result else None
    yield _UPDATE_ENTRY if old else _ADD_ENTRY, values
    if change.reason is not None and (old or change != _usual_opening(new.caller)):
        line = {
            "entry_id": new.id,
            "version": new.version,
            "at": at,
            "state": str(new.state),
            "by": change.by,
            "reason": change.reason,
        }
        if change.detail is not None or change.evidence is not None or change.alert:
            alert = change.alert and change.alert.value
            line |= {"detail": change.detail, "evidence": _json(change.evidence), "alert": alert}
        yield _ADD_STEP, line
    held = old is not None and old.holds_scopes
    if held and not new.holds_scopes:
        yield _FREE_SCOPES, {"holder": new.id}
    for scope in command.scopes if new.holds_scopes and not held else ():
        yield _TAKE_SCOPE, {"scope": scope, "entry_id": new.id}


def _robots_of(entry: Entry) -> list[str]:
    """What `robots` gets, as far as that is known without a read. A robot's own commands are in `targets`."""
    return [] if entry.command.target_kind == "robot" else [entry.robot or UNKNOWN_ROBOT]


def row_of_entry(entry: Entry) -> dict[str, Any]:
    return dict.fromkeys(ENTRY_COLUMNS.values()) | _given_values(entry)


def _given_values(entry: Entry) -> dict[str, Any]:
    """An entry's row without its nulls. They are most of a new one, and slow for SQLite's driver to bind."""
    command, named = entry.command, zip(ENTRY_COLUMNS.values(), _fields_of(entry), strict=True)
    return _storable({column: value for column, value in named if value is not None}) | {
        "operation": command.operation,
        "request": _json(command.fields),
        "rewritten": command.rewritten,
        "action": command.action,
        "scopes": _json(command.scopes),
    }


def _storable(values: dict[str, Any]) -> dict[str, Any]:
    for column in _JSON_COLUMNS:
        if column in values:
            values[column] = _json(values[column])
    values["state"] = str(values["state"])
    return values


def events_of(step: Step) -> Iterator[NewEvent]:
    old, new, change, _ = step
    if old and old.state is State.SENDING and _is_plain_success(new):
        yield NewEvent("ledger.succeeded", "", new.caller, f"{EVENT_OF_ENTRY}{new.id}")
    elif new.state is not (old.state if old else State.SENDING):
        yield NewEvent(f"ledger.{new.state}", EntrySummary.of(new).model_dump_json(), new.caller)
    if change.alert:
        alert = AlertData.of(new, alert=change.alert, reason=change.reason, detail=change.detail)
        yield NewEvent("ledger.alert", alert.model_dump_json(), new.caller)
    if change.reason == ACKNOWLEDGED:
        closed = AcknowledgementData.of(new, by=change.by, note=change.detail)
        yield NewEvent("ledger.alert_acknowledged", closed.model_dump_json(), new.caller)


def _is_plain_success(entry: Entry) -> bool:
    """Whether `success_data` will always give what it is now, so that its event need not hold a copy."""
    is_final = entry.state is State.SUCCEEDED and (entry.result is not None or not entry.command.makes)
    return is_final and not entry.answered and entry.repeated_by is None


def success_data(entry: Entry) -> str:
    """The `data` of a plain success's event."""
    return EntrySummary.of(entry._replace(answered=False, repeated_by=None)).model_dump_json()


async def read_entries(database: Database, statement: Select[Any], **values: object) -> list[Entry]:
    async with database.reading() as connection:
        rows = await connection.execute(statement, values)
    names = [*rows.keys()]  # A dictionary is read at several times the speed of SQLAlchemy's mapping.
    return await map_in_slices(lambda row: entry_of(dict(zip(names, row, strict=True))), rows)


def entry_of(row: Mapping[Any, Any]) -> Entry:
    fields = {name: row[column] for name, column in ENTRY_COLUMNS.items()}
    fields |= {name: parsed(fields[name]) for name in _AS_JSON} | {"state": State(row["state"])}
    request, scopes = parsed(row["request"]), parsed(row["scopes"])
    command = Command.classified(row["operation"], request, row["action"], scopes, rewritten=row["rewritten"])
    return Entry(command=command, **fields)


def parsed(json: str | None) -> Any:
    return None if json is None else orjson.loads(json)


def _json(value: object) -> str | None:
    return None if value is None else orjson.dumps(value).decode()
