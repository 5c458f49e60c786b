"""The stretch of time that a report is about."""

from datetime import datetime, time, timedelta, tzinfo
from typing import NamedTuple, Self

from policies.entry import say
from policies.moments import read_moment


class BadPeriod(Exception):
    """Its text is a sentence of the catalogue."""


class Period(NamedTuple):
    since: float
    until: float
    """The first moment that is not in it."""

    @classmethod
    def typed(cls, first: str, last: str, zone: tzinfo, now: float) -> Self:
        """From days or times, in `zone` unless they name their own. It has all of its last day, and ends by `now`."""
        since = _instant(first, zone, days_later=0)
        until = _instant(last, zone, days_later=1) if last.strip() else now
        if since >= now:
            raise BadPeriod(say("The period has not begun."))
        if since >= until:
            raise BadPeriod(say("The first day is after the last."))
        return cls(max(since, 0), max(min(until, now), 0))

    def has(self, at: float) -> bool:
        return self.since <= at < self.until


def _instant(typed: str, zone: tzinfo, *, days_later: int) -> float:
    try:
        day, clock, own_zone = read_moment(typed)
        start = datetime.combine(day, clock or time.min, own_zone or zone)
        return (start + timedelta(days=days_later if clock is None else 0)).timestamp()
    except (ValueError, OverflowError):
        raise BadPeriod(say("Write a date as 2026-03-02.")) from None
