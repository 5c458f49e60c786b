"""The one time base of the ledger and its rules."""

import bisect
import random
import time
from collections import deque
from typing import NamedTuple, Protocol

_SLEW = 0.02
_NOISE = 1e-3
"""How far two readings of a machine's clocks may differ without a step between them."""
_DICE = random.Random()


class TimeSource(Protocol):
    """A machine's two clocks, as the module `time` has them."""

    def monotonic(self) -> float: ...

    def time(self) -> float: ...


class _Slew(NamedTuple):
    """From a monotonic time on, the clock's correction moves towards a goal."""

    since: float
    start: float
    goal: float

    def at(self, tick: float) -> float:
        if self.start == self.goal:
            return self.start
        most = max(tick - self.since, 0) * _SLEW
        return self.start + max(-most, min(most, self.goal - self.start))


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
        self._slews = deque([_Slew(self._tick, 0, 0)], maxlen=10_000)

    def now(self) -> float:
        tick, slew = self._source.monotonic(), self._slews[-1]
        if abs((goal := self.wall() - tick - self._offset) - slew.goal) > _NOISE:
            self._slews.append(slew := _Slew(self._tick, slew.at(self._tick), goal))
        self._tick = tick
        self._last = round(max(tick + self._offset + slew.at(tick), self._last + 2e-6) * 1e6) / 1e6
        return self._last

    def elapsed(self, seconds: float) -> float:
        """How far this clock has advanced in the last `seconds` of true time."""
        since = (tick := self._source.monotonic()) - seconds
        then = self._slews[max(0, bisect.bisect(self._slews, since, key=lambda slew: slew.since) - 1)]
        return seconds + self._slews[-1].at(tick) - then.at(since)

    def wall(self) -> float:
        return self._source.time()

    def new_id(self, at: float) -> str:
        return new_id(at, self._dice)

    def jitter(self) -> float:
        return self._dice.random()

    def start_at(self, at: float) -> None:
        """Begin at another time than the system's, before any reading has been recorded."""
        self._tick = self._source.monotonic()
        self._offset, self._last = at - self._tick, 0
        self._slews.append(_Slew(self._tick, 0, 0))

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
