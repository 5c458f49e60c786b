"""An event, and what the stream and the receiver both do with one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self, TypeVar

T = TypeVar("T")

MAX_EVENT_BYTES = 32 * 1024 * 1024
MAX_SEALED_BYTES = MAX_EVENT_BYTES * 3 // 2
"""A JWE is a third longer than its event."""
_REMEMBERED = 10_000


@dataclass(frozen=True, slots=True)
class Event:
    id: str
    cursor: str
    type: str
    timestamp: datetime
    data: dict[str, Any]
    """With the API's field names, such as `taskExecuteCode`."""
    site: str | None = None

    @classmethod
    def of(cls, fields: Any) -> Self:
        """Raises `ValueError` for what is no event."""
        match fields:
            case {
                "id": str(id),
                "cursor": str(at),
                "type": str(kind),
                "timestamp": str(time),
                "data": dict(data),
            }:
                return cls(id, at, kind, datetime.fromisoformat(time), data, fields.get("site"))
        raise ValueError("this is not an event")


class Seen:
    """The ids of the latest events."""

    def __init__(self) -> None:
        self._ids: dict[str, None] = {}

    def __contains__(self, event: Event) -> bool:
        return event.id in self._ids

    def add(self, event: Event) -> None:
        self._ids[event.id] = None
        if len(self._ids) > _REMEMBERED:
            del self._ids[next(iter(self._ids))]


async def tell(handler: Callable[[T], object] | None, news: T) -> None:
    """A handler may be a plain function or an async one."""
    if handler and inspect.isawaitable(pending := handler(news)):
        await pending
