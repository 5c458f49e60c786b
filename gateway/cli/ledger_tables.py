"""Entries for a terminal. Text from callers and the platform can neither style it nor control it."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from policies.states import IN_DOUBT, TOOK_EFFECT, State
from policies.views import EntryDetail, EntrySummary, Step

_UNWRAPPED = 10_000
"""Columns for a pipe, so that a row stays one line."""


def printable(text: str) -> str:
    return "".join(each if each.isprintable() or each == "\u3000" else repr(each)[1:-1] for each in text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def command_of(entry: EntrySummary) -> str:
    return f"{entry.action.replace('_', ' ')} {entry.target}"


def print_entries(entries: Iterable[EntrySummary]) -> None:
    rows = [
        (entry.id, _local(entry.created_at), entry.state, command_of(entry), entry.caller, entry.request_id)
        for entry in entries
    ]
    headings = ("ID", "TIME", "STATE", "COMMAND", "CALLER", "REQUEST ID")
    width = _console().width
    shown = 6 if width >= 140 else 5 if width >= 100 else 4
    _print_table(headings[:shown], [row[:shown] for row in rows], whole=3)


def print_entry(entry: EntryDetail) -> None:
    facts = {
        "Entry": entry.id,
        "State": entry.state,
        "Since": f"{_local(entry.changed_at)}, by {entry.changed_by}",
        "Command": command_of(entry),
        "Request": f"{entry.operation} {json.dumps(entry.request, ensure_ascii=False)}",
        "Robots": ", ".join(entry.robots),
        "Caller": entry.caller,
        "requestId": entry.request_id,
        "Key": entry.idempotency_key,
        "Code": entry.code,
        "Refusal": entry.reply.msg if entry.reply and not entry.reply.success else None,
        "Result": entry.result,
        "Items": ", ".join(f"{code} {finding}" for code, finding in (entry.items or {}).items()),
        "Waiting": ", ".join(f"{waiter.caller} (tries: {waiter.tries})" for waiter in entry.waiting),
        "Repeat of": entry.repeat_of,
        "Repeated by": entry.repeated_by,
    }
    _print_table(("", ""), [(name, value) for name, value in facts.items() if value], whole=1)
    print()
    steps = [(_local(step.at), step.state, step.by, _account(step)) for step in entry.history]
    _print_table(("TIME", "STATE", "BY", "WHAT"), steps, whole=2)
    if evidence := next((step.evidence for step in reversed(entry.history) if step.evidence), None):
        sides = (evidence.before, evidence.after, evidence.goal)
        rows = [
            (key, *(json.dumps(side[key], ensure_ascii=False) if key in side else "" for side in sides))
            for key in dict.fromkeys(key for side in sides for key in side)
        ]
        print()
        _print_table(("EVIDENCE", "BEFORE", "AFTER", "TARGET"), rows, whole=0)


def _account(step: Step) -> str:
    return " ".join(filter(None, (step.alert and f"ALERT ({step.alert}):", step.reason, step.detail)))


def _local(at: datetime) -> str:
    return f"{at.astimezone():%Y-%m-%d %H:%M:%S}"


def _console() -> Console:
    return Console() if sys.stdout.isatty() else Console(width=_UNWRAPPED)


def _print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, whole: int) -> None:
    """The first `whole` columns are never wrapped, and no cell is cut."""
    columns = (Column(name, no_wrap=index < whole, overflow="fold") for index, name in enumerate(headings))
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*(Text(printable(cell), _colour(cell)) for cell in row))
    _console().print(table)


def _colour(cell: str) -> str:
    if not isinstance(cell, State):
        return ""
    return "yellow" if cell in IN_DOUBT else "green" if cell in TOOK_EFFECT else ""
