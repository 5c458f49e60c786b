"""Which `reply_timeout` and `settle` a platform's measured times call for.

Too long only delays a repeat, and too short can send a robot out twice. So one case is enough to raise a setting,
and lowering one takes many.
"""

import math
from enum import StrEnum
from typing import NamedTuple

from policies.measuring import Case, Times
from policies.timing import Timing

MARGIN = 2
LEAST_SAMPLES = 300
"""With 95% confidence, the longest of so many independent samples exceeds 99 in 100 of all."""
LEAST_DAYS = 7
LEAST_LOST = 30
"""Timed effects of commands without a reply. Those are what the settings are for, and others may be quicker."""
LEAST_TIMEOUTS = 3
"""Fewer, or no more than 1 in 100, are more likely the network's losses, which no listening would mend.

Each operation also counts alone, since a drive's many quick steps would hide a slow one."""
LOWEST_REPLY_TIMEOUT, LOWEST_SETTLE = 20, 10
_ROUND = 5


class Course(StrEnum):
    RAISE = "raise"
    KEEP = "keep"
    LOWER = "lower"
    TOO_FEW = "too_few"


class Advice(NamedTuple):
    course: Course
    current: float
    seconds: float
    """What to set. It is `current`, unless the course is to raise or lower."""
    samples: int
    days: int
    """On how many days they were taken."""
    case: Case
    """The longest time that it must allow for."""


def advise(times: Times, timing: Timing, *, was_ever_late: bool) -> dict[str, Advice]:
    """By the name of the setting. It `was_ever_late` if the ledger has a late effect, in any period."""
    replies = sum(spread.count for spread in times.replies.values())
    timeouts = sum(spread.beyond for spread in times.replies.values())
    shares = [(timeouts, replies), *((each.beyond, each.count) for each in times.replies.values())]
    often_times_out = any(lost >= LEAST_TIMEOUTS and 100 * lost > lost + came for lost, came in shares)
    slowest = max(times.slowest_reply, times.longest_timeout) if often_times_out else times.slowest_reply
    reply_timeout = _unlowered(timing.reply_timeout, slowest, replies, len(times.reply_days))

    effects = (times.effects_after_reply, times.effects_without_reply)
    timed = sum(spread.count for spread in effects)
    settle = _unlowered(timing.settle, times.slowest_effect, timed, len(times.effect_days))

    is_calm = reply_timeout.course is settle.course is Course.KEEP
    is_calm &= not (was_ever_late or times.late_effects or timeouts)
    if is_calm and times.effects_without_reply.count >= LEAST_LOST:
        longest_wait = max(slowest.seconds, times.longest_unanswered)
        reply_timeout = _lowered(reply_timeout, longest_wait, max(LOWEST_REPLY_TIMEOUT, timing.wait))
        longest_effect = max(times.slowest_effect.seconds, *(spread.longest for spread in effects))
        settle = _lowered(settle, longest_effect, LOWEST_SETTLE)
    return {"reply_timeout": reply_timeout, "settle": settle}


def _unlowered(current: float, case: Case, samples: int, days: int) -> Advice:
    if (needed := MARGIN * case.seconds) > current:
        return Advice(Course.RAISE, current, _rounded_up(needed), samples, days, case)
    is_enough = samples >= LEAST_SAMPLES and days >= LEAST_DAYS
    return Advice(Course.KEEP if is_enough else Course.TOO_FEW, current, current, samples, days, case)


def _lowered(advice: Advice, longest_possible: float, lowest: float) -> Advice:
    """By half at most, so that the next report can see what that did."""
    seconds = _rounded_up(max(MARGIN * longest_possible, advice.current / 2, lowest))
    return advice._replace(course=Course.LOWER, seconds=seconds) if seconds < advice.current else advice


def _rounded_up(seconds: float) -> float:
    return math.ceil(seconds / _ROUND) * _ROUND
