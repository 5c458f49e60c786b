"""The one time base of the ledger and its rules."""

import random
import time

_SLEW = 0.02


class Clock:
    """Seconds since the epoch, in whole microseconds and strictly increasing.

    It follows a step of the system's clock at 2% of the passing time, so that no step cuts `settle` short.
    """

    def __init__(self) -> None:
        self._tick = time.monotonic()
        self._offset = time.time() - self._tick
        self._last = 0.0

    def now(self) -> float:
        tick = time.monotonic()
        if tick - self._tick > 0.1:
            most = (tick - self._tick) * _SLEW
            self._offset += max(-most, min(most, time.time() - tick - self._offset))
            self._tick = tick
        self._last = round(max(tick + self._offset, self._last + 2e-6) * 1e6) / 1e6
        return self._last

    def catch_up(self, at: float) -> None:
        """Be no earlier than a time that is already in the ledger."""
        self._offset += max(0, at - self.now())
        self._last = max(self._last, at)


def first_id(at: float) -> str:
    """Sorts after the id of every entry made before `at`, and before the rest."""
    return f"{max(0, round(at * 1e6)):015x}"


def new_id(at: float) -> str:
    """An id that sorts by time and needs no database, since a stop has one before it is recorded."""
    return f"{first_id(at)}{random.getrandbits(20):05x}"
