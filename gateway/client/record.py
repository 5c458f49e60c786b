"""A JSON object with typed attributes. Each is read on use and leniently, so no answer fails to become one."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, ClassVar, Self, TypeVar

T = TypeVar("T")

_FLAGS = {"true": True, "1": True, "false": False, "0": False}


class Record(dict[str, Any]):
    """The object as it came, with any field that is new. An attribute is None if it is missing or unreadable."""

    _secrets: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    def _of(cls, value: object) -> Self | None:
        return cls(value) if isinstance(value, dict) else None

    def __repr__(self) -> str:
        shown = {name: "***" if value and name in self._secrets else value for name, value in self.items()}
        return f"{type(self).__name__}({shown})"


def field(name: str, read: Callable[[Any], object]) -> Any:
    return property(lambda record: read(record.get(name)))


def text(value: object) -> str | None:
    if isinstance(value, int | float):
        return json.dumps(value)
    return value if isinstance(value, str) else None


def number(value: object) -> float | None:
    with suppress(ValueError):
        return float(text(value) or "")
    return None


def integer(value: object) -> int | None:
    read = number(value)
    return int(read) if read is not None and read.is_integer() else None


def is_positive(value: object) -> bool:
    return (number(value) or 0) > 0


def flag(value: object) -> bool | None:
    return _FLAGS.get(str(value).strip().lower())


def moment(value: object) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(str(value))
    return None


def many(read: Callable[[Any], T | None]) -> Callable[[object], list[T]]:
    """A reader of a list. One that is missing is empty."""

    def read_all(value: object) -> list[T]:
        items = map(read, value if isinstance(value, list) else ())
        return [item for item in items if item is not None]

    return read_all


def with_paths(read: Callable[[Any], Record | None]) -> Callable[[object], list[Record]]:
    """A reader of a list of files, which leaves out those that the platform gave no path for."""
    return lambda value: [file for file in many(read)(value) if (text(file.get("filePath")) or "").strip()]


def inside_text(read: Callable[[Any], T | None]) -> Callable[[object], T | None]:
    """A reader of JSON that comes inside a string."""

    def read_inside(value: object) -> T | None:
        with suppress(ValueError):
            value = json.loads(value, parse_float=str) if isinstance(value, str) else value
        return read(value)

    return read_inside
