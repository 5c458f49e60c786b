"""The stretch of time that a report is about."""

from datetime import tzinfo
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
        since = _instant(first, zone)
        until = _instant(last, zone, is_end=True) if last.strip() else now
        if since >= now:
            raise BadPeriod(say("The period has not begun."))
        if since >= until:
            raise BadPeriod(say("The first day is after the last."))
        return cls(max(since, 0), max(min(until, now), 0))

    def has(self, at: float) -> bool:
        return self.since <= at < self.until


def _instant(typed: str, zone: tzinfo, *, is_end: bool = False) -> float:
    """Where a period begins or ends that has this day or time at that end."""
    try:
        moment = read_moment(typed)
        moment = moment._replace(zone=moment.zone or zone)
        return (moment.end if is_end else moment.start).timestamp()
    except (ValueError, OverflowError):
        raise BadPeriod(say("Write a date as 2026-03-02.")) from None
