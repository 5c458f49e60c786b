"""Outcomes over time, as stacked bars."""

import itertools
from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from babel import units

from gateway.console.language import Language
from gateway.console.search import Window
from policies.entry import say
from policies.states import NO_EFFECT, UNRESOLVED, State

OUTCOMES = {
    "acknowledged": say("Succeeded"),
    "recovered": say("Applied"),
    "no-effect": say("No effect"),
    "other": say("Moot or partial"),
    "in-doubt": say("Unknown or being sent"),
}
_OUTCOME_OF = {
    **dict.fromkeys(State, "other"),
    **dict.fromkeys(NO_EFFECT, "no-effect"),
    **dict.fromkeys(UNRESOLVED, "in-doubt"),
    State.SUCCEEDED: "acknowledged",
    State.APPLIED: "recovered",
}
_BARS = 36
_TIME_MARKS, _COUNT_MARKS = 6, 4
_DAY = timedelta(days=1)
_UNITS = {"day": _DAY, "hour": timedelta(hours=1), "minute": timedelta(minutes=1)}
_SPANS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 180, 360, 720)]


@dataclass(frozen=True, slots=True)
class Bar:
    label: list[str]
    """When it begins: the day, and the time if it spans less than one."""
    is_marked: bool
    """The axis shows its label."""
    pieces: list[tuple[str, int, int]]
    """From the bottom: each outcome, its count, and the count below it."""


@dataclass(frozen=True, slots=True)
class Chart:
    bars: list[Bar]
    span: str
    scale: range
    """The counts that the axis shows, from 0 to the top."""
    back_to: float | None
    """The time of the oldest entry examined, if there may be older ones."""
    totals: dict[str, int]


def chart(found: Window, language: Language) -> Chart:
    """The chart of a window's matches. Bars begin on round times of the reader's own clock.

    They run from the first match to the last: time that was not searched must not look like a time without commands.
    """
    hits = found.hits
    times = [language.local(hit.at).replace(tzinfo=None) for hit in hits]
    least = (max(times) - min(times)) / (_BARS - 1)
    span = next((span for span in _SPANS if span >= least), _DAY * (least // _DAY + 1))
    midnight = datetime.combine(min(times).date(), datetime.min.time())
    places = [(at - midnight) // span for at in times]
    counts = Counter(zip(places, (_OUTCOME_OF[hit.state] for hit in hits), strict=True))
    shown = range(min(places), max(places) + 1)
    every = next(n for n in range(1, _BARS) if n * _TIME_MARKS >= len(shown) and _is_round(n * span))

    bars = []
    for place in shown:
        begins = (midnight + place * span).replace(tzinfo=language.zone)
        pieces, below = [], 0
        for outcome in OUTCOMES:
            if count := counts[place, outcome]:
                pieces.append((outcome, count, below))
                below += count
        label = [language.day(begins), *([f"{begins:%H:%M}"] if span < _DAY else [])]
        bars.append(Bar(label, place % every == 0, pieces))
    totals = Counter(_OUTCOME_OF[hit.state] for hit in hits)
    unit, size = next((unit, size) for unit, size in _UNITS.items() if span >= size)
    return Chart(
        bars,
        units.format_unit(span // size, f"duration-{unit}", locale=language.code),
        _scale(max(Counter(places).values())),
        found.end.at if found.end else None,
        {outcome: totals[outcome] for outcome in OUTCOMES},
    )


def _is_round(interval: timedelta) -> bool:
    """Whether marks that far apart fall on the same times each day."""
    return not (_DAY % interval and interval % _DAY)


def _scale(tallest: int) -> range:
    steps = (digit * 10**power for power in itertools.count() for digit in (1, 2, 5))
    step = next(step for step in steps if step * _COUNT_MARKS >= tallest)
    return range(0, tallest + step, step)
