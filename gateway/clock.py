"""The one time base of the ledger and its rules."""

import bisect
import random
import time
from collections import deque
from typing import Protocol

_SLEW = 0.02
_DICE = random.Random()


class TimeSource(Protocol):
    """A machine's two clocks, as the module `time` has them."""

    def monotonic(self) -> float: ...

    def time(self) -> float: ...


class Clock:
    """Seconds since the epoch, in whole microseconds and strictly increasing.

    It follows a step of the system's clock at 2% of the passing time, so that no step cuts `settle` short.
    """

    def __init__(self, source: TimeSource | None = None, dice: random.Random | None = None) -> None:
        self._source = source or time
        self._dice = dice or _DICE
        self._tick = self._source.monotonic()
        self._offset = self.wall() - self._tick
        self._last = 0.0
        self._slewed = 0.0
        self._slews = deque([(self._tick, 0.0)], maxlen=10_000)
        """How far it had been slewed in all, by monotonic time."""

    def now(self) -> float:
        tick = self._source.monotonic()
        if tick - self._tick > 0.1:
            most = (tick - self._tick) * _SLEW
            step = max(-most, min(most, self.wall() - tick - self._offset))
            self._tick, self._offset, self._slewed = tick, self._offset + step, self._slewed + step
            if abs(self._slewed - self._slews[-1][1]) > 5e-4:
                self._slews.append((tick, self._slewed))
        self._last = round(max(tick + self._offset, self._last + 2e-6) * 1e6) / 1e6
        return self._last

    def elapsed(self, seconds: float) -> float:
        """How far this clock has advanced in the last `seconds` of true time."""
        since = self._source.monotonic() - seconds
        _, slewed = self._slews[max(0, bisect.bisect(self._slews, (since, 0.0)) - 1)]
        return seconds + self._slews[-1][1] - slewed

    def wall(self) -> float:
        return self._source.time()

    def new_id(self, at: float) -> str:
        return new_id(at, self._dice)

    def jitter(self) -> float:
        return self._dice.random()

    def catch_up(self, at: float) -> None:
        """Be no earlier than a time that is already in the ledger."""
        self._offset += max(0, at - self.now())
        self._last = max(self._last, at)


def first_id(at: float) -> str:
    """Sorts after the id of every entry made before `at`, and before the rest."""
    return f"{max(0, round(at * 1e6)):015x}"


def new_id(at: float, dice: random.Random = _DICE) -> str:
    """An id that sorts by time and needs no database, since a stop has one before it is recorded."""
    return f"{first_id(at)}{dice.getrandbits(20):05x}"
