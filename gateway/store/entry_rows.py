"""Entries as rows: what each step writes, and how a row is read back."""

from collections.abc import Iterator
from typing import Any

import orjson
from sqlalchemy import RowMapping, bindparam, delete, insert, text, update

from gateway.store import tables
from gateway.store.writer import NewEvent, Row
from policies.command import Command
from policies.entry import Change, Entry
from policies.states import UNRESOLVED, State
from policies.views import AlertData, EntrySummary

_FIXED = ("caller", "key", "request_id", "created_at", "first_try_at", "repeat_of", "not_after", "stop_after")
_CHANGING = (
    *("version", "changed_at", "changed_by", "code", "ended_at", "platform_status"),
    *("result", "stop_due", "watch_until"),
)
_NOTED = ("tried_at", "answered", "repeated_by")  # Facts about calls, which are not steps of history.
_PLAIN = ("id", "traceparent", *_FIXED, *_NOTED, *_CHANGING)

_ADD_ENTRY = insert(tables.entries)
_UPDATE_ENTRY = update(tables.entries).where(tables.entries.c.id == bindparam("entry_id"))
_NOTE = {name: _UPDATE_ENTRY.values({name: bindparam("value")}) for name in _NOTED}
_ADD_STEP = insert(tables.steps)
_ADD_TARGET = insert(tables.targets)
_TAKE_SCOPE = insert(tables.holds)
_FREE_SCOPE = delete(tables.holds).where(tables.holds.c.scope == bindparam("scope"))
_ADD_WAITER = text(
    "INSERT INTO waiters (entry_id, caller, identity, tries, first_at, last_at)"
    " VALUES (:entry_id, :caller, :identity, :tries, :first_at, :last_at)"
    " ON CONFLICT (entry_id, caller, identity) DO UPDATE SET tries = waiters.tries + :tries, last_at = :last_at"
)


def rows_of_step(
    old: Entry | None, new: Entry, change: Change, now: float, *, claim: bool = True
) -> Iterator[Row]:
    """State, history and scope holds, for one transaction. Without `claim`, the entry does not own its code."""
    command = new.command
    values = {name: getattr(new, name) for name in (_CHANGING if old else _PLAIN)}
    values |= {"state": new.state.value, "reply": _json(new.reply), "batch_items": _json(new.items)}
    values["claim"] = command.made(new.result) if new.result and claim else None
    if old:
        yield _UPDATE_ENTRY, values | {"entry_id": new.id}
    else:
        request, baseline = _json(command.fields), _json(new.baseline)
        yield _ADD_ENTRY, values | {"operation": command.operation, "request": request, "baseline": baseline}
        for code in command.codes:
            yield _ADD_TARGET, {"entry_id": new.id, "code": code, "is_stop": command.is_stop}
    step = {"entry_id": new.id, "version": new.version, "at": now, "state": new.state.value, "by": change.by}
    why = {"reason": change.reason, "detail": change.detail, "evidence": _json(change.evidence)}
    yield _ADD_STEP, step | why | {"alert": change.alert and change.alert.value}
    held, holds = old is not None and old.state in UNRESOLVED, new.state in UNRESOLVED
    for scope in command.scopes if held != holds else ():
        yield (
            (_TAKE_SCOPE, {"scope": scope, "entry_id": new.id}) if holds else (_FREE_SCOPE, {"scope": scope})
        )


def events_of_step(old: Entry | None, new: Entry, change: Change) -> Iterator[NewEvent]:
    if new.state is not (old.state if old else State.SENDING):
        yield NewEvent(f"ledger.{new.state}", EntrySummary.of(new).model_dump_json(), new.caller)
    if change.alert:
        alert = AlertData.of(new, alert=change.alert, reason=change.reason, detail=change.detail)
        yield NewEvent("ledger.alert", alert.model_dump_json(), new.caller)


def row_of_note(entry_id: str, name: str, value: object) -> Row:
    return _NOTE[name], {"entry_id": entry_id, "value": value}


def row_of_waiter(
    holder_id: str, caller: str, identity: str, first_at: float, last_at: float, *, tries: int = 1
) -> Row:
    """With no `tries`, the entry did not block that caller: it is a stop that came after its first try."""
    waiter = {"entry_id": holder_id, "caller": caller, "identity": identity, "tries": tries}
    return _ADD_WAITER, waiter | {"first_at": first_at, "last_at": last_at}


def entry_of(row: RowMapping) -> Entry:
    return Entry(
        **{name: row[name] for name in _PLAIN},
        command=Command.of(row["operation"], orjson.loads(row["request"])),
        state=State(row["state"]),
        reply=parsed(row["reply"]),
        items=parsed(row["batch_items"]),
        baseline=parsed(row["baseline"]),
    )


def parsed(json: str | None) -> Any:
    return None if json is None else orjson.loads(json)


def _json(value: object) -> str | None:
    return None if value is None else orjson.dumps(value).decode()
