"""The station's time: an agenda that is worked off whenever someone looks, and the platform's local clock.

A *stamp* is a reading of that local clock, as seconds since 1970-01-01 00:00 in no particular zone.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Callable
from datetime import datetime, timedelta

from ..options import Options

DAY = 86_400
DATE = "%Y-%m-%d"
TIME_OF_DAY = "%H:%M:%S"
DATE_TIME = f"{DATE} {TIME_OF_DAY}"
_EPOCH = datetime(1970, 1, 1)


def to_datetime(stamp: float) -> datetime:
    return _EPOCH + timedelta(seconds=stamp)


@functools.lru_cache(maxsize=4096)
def format_stamp(stamp: float, precision: str = "seconds") -> str:
    return to_datetime(stamp).isoformat(" ", precision)


@functools.lru_cache(maxsize=256)
def parse_stamp(text: str, form: str = DATE_TIME) -> float:
    return (datetime.strptime(text, form) - _EPOCH).total_seconds()


class Timeline:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = itertools.count()
        self._advancing = False
        self.now = options.clock()

    @property
    def stamp(self) -> float:
        return self.now + self._options.clock_offset_seconds + self._options.utc_offset_hours * 3600

    def after(self, seconds: float, action: Callable[[], object]) -> None:
        if math.isfinite(seconds):
            heapq.heappush(self._agenda, (self.now + max(seconds, 0), next(self._order), action))

    def advance(self) -> None:
        """Catch up with the clock. Each action runs with `now` set to the moment it was due."""
        if self._advancing:  # a subscriber is looking at the station from inside an action
            return
        self._advancing = True
        try:
            target = self._options.clock()
            while self._agenda and self._agenda[0][0] <= target:
                self.now, _, action = heapq.heappop(self._agenda)
                action()
            self.now = target
        finally:
            self._advancing = False
