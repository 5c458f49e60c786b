"""Printing for a terminal. Text from callers and the platform can neither style it nor control it."""

import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from policies.states import IN_DOUBT, TOOK_EFFECT, State

Json = dict[str, Any]
"""An object as the API gives it, which spares the import of the server's models."""

_UNWRAPPED = 10_000
"""Columns for a pipe, so that a row stays one line."""


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each == "\u3000" else repr(each)[1:-1] for each in text)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def local(at: str) -> str:
    return f"{datetime.fromisoformat(at).astimezone():%Y-%m-%d %H:%M:%S}"


def terminal() -> Console:
    return Console() if sys.stdout.isatty() else Console(width=_UNWRAPPED)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]], *, whole: int) -> None:
    """Print a table. The first `whole` columns are never wrapped, and no cell is cut."""
    columns = (Column(name, no_wrap=index < whole, overflow="fold") for index, name in enumerate(headings))
    table = Table(*columns, box=None, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*(Text(printable(cell), colour(cell)) for cell in row))
    terminal().print(table)


def colour(cell: str) -> str:
    if not isinstance(cell, State):
        return ""
    return "yellow" if cell in IN_DOUBT else "green" if cell in TOOK_EFFECT else ""
