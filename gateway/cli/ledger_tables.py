"""Entries for a terminal."""

import json
from collections.abc import Iterable

from rich.cells import cell_len
from rich.segment import Segment, Segments
from rich.style import Style

from gateway.cli.terminal import Json, colour, local, print_table, printable, terminal
from policies.states import State

_WIDEST = 60
"""A longer cell, such as a batch's, pushes the rest of its own line aside and no other."""


def command_of(entry: Json) -> str:
    return f"{entry['action'].replace('_', ' ')} {entry['target']}"


def print_entries(entries: Iterable[Json]) -> None:
    """Print a line for each. Rich's table, which can wrap, would take ten times as long as fetching them."""
    rows = [
        (e["id"], local(e["createdAt"]), State(e["state"]), command_of(e), e["caller"], e["requestId"])
        for e in entries
    ]
    headings = ("ID", "TIME", "STATE", "COMMAND", "CALLER", "REQUEST ID")
    console = terminal()
    shown = 6 if console.width >= 140 else 5 if console.width >= 100 else 4
    columns = []
    for index, cells in enumerate([*zip(headings, *rows, strict=True)][:shown], 1):
        texts = [printable(cell) for cell in cells]
        if index < shown:
            width = min(max(map(cell_len, texts)), _WIDEST)
            texts = [f"{text}{' ' * (width - cell_len(text))}  " for text in texts]
        styles = map(Style.parse, ("bold", *map(colour, cells[1:])))
        columns.append(map(Segment, texts, styles))
    lines = zip(*columns, strict=True)
    console.print(Segments(part for line in lines for part in (*line, Segment.line())), crop=False)


def print_entry(entry: Json) -> None:
    reply, history = entry["reply"], entry["history"]
    facts = {
        "Entry": entry["id"],
        "State": State(entry["state"]),
        "Since": f"{local(entry['changedAt'])}, by {entry['changedBy']}",
        "Command": command_of(entry),
        "Request": f"{entry['operation']} {json.dumps(entry['request'], ensure_ascii=False)}",
        "Robots": ", ".join(entry["robots"]),
        "Caller": entry["caller"],
        "requestId": entry["requestId"],
        "Key": entry["idempotencyKey"],
        "Drive": entry["drive"],
        "Code": entry["code"],
        "Refusal": reply["msg"] if reply and not reply["success"] else None,
        "Result": entry["result"],
        "Items": ", ".join(f"{code} {finding}" for code, finding in (entry["items"] or {}).items()),
        "Waiting": ", ".join(f"{waiter['caller']} (tries: {waiter['tries']})" for waiter in entry["waiting"]),
        "Repeat of": entry["repeatOf"],
        "Repeated by": entry["repeatedBy"],
    }
    print_table(("", ""), [(name, value) for name, value in facts.items() if value], whole=1)
    print()
    steps = [(local(step["at"]), State(step["state"]), step["by"], _account(step)) for step in history]
    print_table(("TIME", "STATE", "BY", "WHAT"), steps, whole=2)
    if reading := entry["reading"]:
        evidence = reading["evidence"]
        sides = (evidence["before"], evidence["after"], evidence["goal"])
        rows = [
            (key, *(json.dumps(side[key], ensure_ascii=False) if key in side else "" for side in sides))
            for key in dict.fromkeys(key for side in sides for key in side)
        ]
        print()
        print_table(("EVIDENCE", "BEFORE", "AFTER", "TARGET"), rows, whole=0)
        print(f"Read at {local(reading['at'])}.")
    if (look := entry["lastLook"]) and look["failed"]:
        print(printable(f"The look at {local(look['at'])} got no reading. {look['summary']}"))


def print_alerts(alerts: Iterable[Json]) -> None:
    rows = [(a["id"], local(a["raisedAt"]), a["alert"], command_of(a), a["reason"]) for a in alerts]
    print_table(("ID", "TIME", "ALERT", "COMMAND", "WHAT"), rows, whole=3)


def _account(step: Json) -> str:
    alert = step["alert"] and f"ALERT ({step['alert']}):"
    return " ".join(filter(None, (alert, step["reason"], step["detail"])))
