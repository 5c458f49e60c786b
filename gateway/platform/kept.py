"""The platform's latest answers, for callers that accept one of some age."""

import itertools
from collections import OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from policies import freshness
from policies.command import Command

_OVERHEAD = 1024
"""The bytes that an answer takes beside its body and its query, generously."""
_MOST_SUBJECTS = 1024


class Reading(NamedTuple):
    """What one read of the platform gave."""

    body: bytes
    request_id: str
    """The id that the platform was sent."""
    began_at: float
    step: int
    """Where its beginning falls among commands. The clock is too coarse to tell."""


class _Kept(NamedTuple):
    reading: Reading
    subjects: tuple[str, ...]
    size: int


class KeptAnswers:
    """Holds at most `most_bytes`. The answer that was used least lately goes first."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._kept: OrderedDict[Hashable, _Kept] = OrderedDict()
        self._changes: dict[str, int] = {}
        self.next_step = itertools.count(1).__next__
        self.size = 0

    def reset(self, most_bytes: int) -> None:
        """Drop every answer, and hold at most so many bytes from now on."""
        self._kept.clear()
        self._most_bytes, self.size = most_bytes, 0

    def find(self, key: Hashable, max_age: float, now: float) -> Reading | None:
        if (kept := self._kept.get(key)) is None:
            return None
        reading = kept.reading
        if not freshness.is_young(now - reading.began_at, max_age):
            return None
        if not freshness.is_unchanged(kept.subjects, reading.step, self._changes):
            return None
        self._kept.move_to_end(key)
        return reading

    def keep(self, key: Hashable, key_bytes: int, reading: Reading, subjects: tuple[str, ...]) -> None:
        """Reads can end out of order. The one that began last stays."""
        if (other := self._kept.get(key)) and other.reading.step > reading.step:
            return
        self.forget(key)
        size = len(reading.body) + 2 * key_bytes + _OVERHEAD
        if size <= self._most_bytes // 2:
            self._kept[key] = _Kept(reading, subjects, size)
            self.size += size
            while self.size > self._most_bytes:
                self.size -= self._kept.popitem(last=False)[1].size

    def forget(self, key: Hashable) -> None:
        if kept := self._kept.pop(key, None):
            self.size -= kept.size

    def end(self, command: Command) -> None:
        """End the answers that a command could have changed, and those of the reads under way."""
        subjects = freshness.changed_by(command)
        if len(self._changes) >= _MOST_SUBJECTS:  # Callers can make up any number of robots.
            self._changes, subjects = {}, (freshness.EVERYTHING,)
        self._changes.update(dict.fromkeys(subjects, self.next_step()))
