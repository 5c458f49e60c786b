"""Outcomes over time, as stacked bars."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime, timedelta

from gateway.console.language import Language
from gateway.console.search import Window
from policies.entry import say
from policies.states import NO_EFFECT, UNRESOLVED, State

OUTCOMES = {
    "acknowledged": say("Acknowledged"),
    "recovered": say("Found applied"),
    "no-effect": say("No effect"),
    "other": say("Moot or partial"),
    "in-doubt": say("In doubt"),
}
_OUTCOME_OF = {
    **dict.fromkeys(State, "other"),
    **dict.fromkeys(NO_EFFECT, "no-effect"),
    **dict.fromkeys(UNRESOLVED, "in-doubt"),
    State.SUCCEEDED: "acknowledged",
    State.APPLIED: "recovered",
}
_BARS = 36
_DAY = timedelta(days=1)
_SPANS = [timedelta(minutes=minutes) for minutes in (1, 5, 15, 60, 180, 360, 720)]


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    pieces: list[tuple[str, int, int]]
    """From the bottom: each outcome, its count, and the count below it."""


@dataclass(frozen=True, slots=True)
class Chart:
    bars: list[Bar]
    tallest: int
    totals: dict[str, int]


def chart(found: Window, language: Language) -> Chart:
    """Bars begin on round times of the reader's own clock."""
    hits = found.hits
    times = [language.local(hit.at).replace(tzinfo=None) for hit in hits]
    first, last = min(times), max(times)
    least = (last - first) / (_BARS - 1)
    span = next((span for span in _SPANS if span >= least), _DAY * (least // _DAY + 1))
    midnight = datetime.combine(last.date(), datetime.min.time())
    start = midnight + ((last - midnight) // span - _BARS + 1) * span
    counts = Counter(
        ((at - start) // span, _OUTCOME_OF[hit.state]) for at, hit in zip(times, hits, strict=True)
    )

    bars = []
    # Time that was not examined must not look like a time without commands.
    for index in range((first - start) // span if found.end else 0, _BARS):
        begins = (start + index * span).replace(tzinfo=language.zone)
        pieces, below = [], 0
        for outcome in OUTCOMES:
            if count := counts[index, outcome]:
                pieces.append((outcome, count, below))
                below += count
        bars.append(Bar(language.day(begins) + ("" if span >= _DAY else f" {begins:%H:%M}"), pieces))
    totals = Counter(_OUTCOME_OF[hit.state] for hit in hits)
    tallest = max(count + below for bar in bars for _, count, below in bar.pieces)
    return Chart(bars, tallest, {outcome: totals[outcome] for outcome in OUTCOMES})
