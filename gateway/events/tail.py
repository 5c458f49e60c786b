"""The end of the event log, in memory."""

from bisect import bisect_right
from operator import attrgetter

from gateway.store.events import BATCH_BYTES, BATCH_EVENTS, StoredEvent

_MOST_BYTES = 8 * BATCH_BYTES
_CURSOR = attrgetter("cursor")


class Tail:
    """Every event from one cursor to `end`. The oldest are dropped, to keep it small."""

    def __init__(self, cursor: int) -> None:
        self._start = self.end = cursor
        self._events: list[StoredEvent] = []
        self._bytes = 0

    def extend(self, events: list[StoredEvent]) -> None:
        """Add the events that follow `end`."""
        for event in events:
            self._events.append(event)
            self._bytes += len(event.json)
            self.end = event.cursor
        dropped = 0
        while self._bytes > _MOST_BYTES:
            self._bytes -= len(self._events[dropped].json)
            self._start = self._events[dropped].cursor
            dropped += 1
        del self._events[:dropped]

    def after(self, cursor: int) -> list[StoredEvent] | None:
        """The next events. None if that is no cursor of the tail's, as inside the gap that a restore leaves."""
        at = bisect_right(self._events, cursor, key=_CURSOR)
        is_known = cursor == (self._events[at - 1].cursor if at else self._start)
        return self._events[at : at + BATCH_EVENTS] if is_known else None
