"""How much time has really passed, where one reading of a clock could be years out."""

from collections.abc import Sequence
from itertools import pairwise

DAY = 86400
LONGEST_BELIEVED = 90 * DAY
"""A clock that has moved on by more since the gateway last ran needs a second witness."""
_ZONES_APART = 2 * DAY


def longest_gap(seconds: float) -> float:
    """The longest time without a reading of the clock that counts towards `seconds`."""
    return seconds / 10


def cutoff(readings: Sequence[float], seconds: float) -> float:
    """The latest time since which `seconds` have surely passed; 0 if there is none.

    `readings` are the times at which the gateway was running, oldest first. A long gap may be a wrong clock.
    """
    left = seconds
    for later, earlier in pairwise(reversed(readings)):
        if (gap := later - earlier) <= longest_gap(seconds) and (left := left - gap) <= 0:
            return earlier - left
    return 0


def needs_witness(wall: float, last_ran_at: float) -> bool:
    """Whether the machine's clock is too far ahead to start from. The ledger's time could never come back."""
    return wall - last_ran_at > LONGEST_BELIEVED


def bears_out(wall: float, platform_time: float) -> bool:
    """Whether the platform's clock, whose zone is not known, agrees with the machine's."""
    return abs(wall - platform_time) < _ZONES_APART
