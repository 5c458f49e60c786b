"""Entries for a terminal. Text from callers and the platform can neither style it nor control it."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Column, Table
from rich.text import Text

from policies.states import IN_DOUBT, TOOK_EFFECT, State

Json = dict[str, Any]
"""As the API gives it, which spares the import of the server's models."""

_UNWRAPPED = 10_000
"""Columns for a pipe, so that a row stays one line."""
_WIDEST = 60
"""A longer cell, such as a batch's, pushes the rest of its own line aside and no other."""


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each == "\u3000" else repr(each)[1:-1] for each in text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def command_of(entry: Json) -> str:
    return f"{entry['action'].replace('_', ' ')} {entry['target']}"


def print_entries(entries: Iterable[Json]) -> None:
    """A line for each. Rich's table, which can wrap, would take ten times as long as fetching them."""
    rows = [
        (e["id"], _local(e["createdAt"]), State(e["state"]), command_of(e), e["caller"], e["requestId"])
        for e in entries
    ]
    headings = ("ID", "TIME", "STATE", "COMMAND", "CALLER", "REQUEST ID")
    console = _console()
    shown = 6 if console.width >= 140 else 5 if console.width >= 100 else 4
    columns = []
    for index, cells in enumerate([*zip(headings, *rows, strict=True)][:shown], 1):
        texts = [printable(cell) for cell in cells]
        if index < shown:
            width = min(max(map(cell_len, texts)), _WIDEST)
            texts = [f"{text}{' ' * (width - cell_len(text))}  " for text in texts]
        styles = map(Style.parse, ("bold", *map(_colour, cells[1:])))
        columns.append(map(Segment, texts, styles))
    lines = zip(*columns, strict=True)
    console.print(Segments(part for line in lines for part in (*line, Segment.line())), crop=False)


def print_entry(entry: Json) -> None:
    reply, history = entry["reply"], entry["history"]
    facts = {
        "Entry": entry["id"],
        "State": State(entry["state"]),
        "Since": f"{_local(entry['changedAt'])}, by {entry['changedBy']}",
        "Command": command_of(entry),
        "Request": f"{entry['operation']} {json.dumps(entry['request'], ensure_ascii=False)}",
        "Robots": ", ".join(entry.get("robots", ())),
        "Caller": entry["caller"],
        "requestId": entry["requestId"],
        "Key": entry["idempotencyKey"],
        "Code": entry["code"],
        "Refusal": reply["msg"] if reply and not reply["success"] else None,
        "Result": entry["result"],
        "Items": ", ".join(f"{code} {finding}" for code, finding in (entry["items"] or {}).items()),
        "Waiting": ", ".join(f"{waiter['caller']} (tries: {waiter['tries']})" for waiter in entry["waiting"]),
        "Repeat of": entry["repeatOf"],
        "Repeated by": entry["repeatedBy"],
    }
    _print_table(("", ""), [(name, value) for name, value in facts.items() if value], whole=1)
    print()
    steps = [(_local(step["at"]), State(step["state"]), step["by"], _account(step)) for step in history]
    _print_table(("TIME", "STATE", "BY", "WHAT"), steps, whole=2)
    if reading := entry.get("reading"):
        evidence = reading["evidence"]
        sides = (evidence["before"], evidence["after"], evidence["goal"])
        rows = [
            (key, *(json.dumps(side[key], ensure_ascii=False) if key in side else "" for side in sides))
            for key in dict.fromkeys(key for side in sides for key in side)
        ]
        print()
        _print_table(("EVIDENCE", "BEFORE", "AFTER", "TARGET"), rows, whole=0)
        print(f"Read at {_local(reading['at'])}.")
    if (look := entry.get("lastLook")) and look["failed"]:
        print(printable(f"The look at {_local(look['at'])} got no reading. {look['summary']}"))


def print_alerts(alerts: Iterable[Json]) -> None:
    rows = [(a["id"], _local(a["raisedAt"]), a["alert"], command_of(a), a["reason"]) for a in alerts]
    _print_table(("ID", "TIME", "ALERT", "COMMAND", "WHAT"), rows, whole=3)


def _account(step: Json) -> str:
    alert = step["alert"] and f"ALERT ({step['alert']}):"
    return " ".join(filter(None, (alert, step["reason"], step["detail"])))


def _local(at: str) -> str:
    return f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M:%S}"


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
