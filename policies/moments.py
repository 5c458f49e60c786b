"""Days and times, as people, shells and spreadsheets write them.

Each reader raises `ValueError` with the cause. None guesses: text that can be read in two ways is refused.
"""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from typing import NamedTuple

from policies.pasted import plain

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |(星期|周)[一二三四五六日天] ?")
_DAYS = [
    re.compile(form)
    for form in (
        r"(?P<year>\d{4}) ?[-/.年] ?(?P<month>\d\d?|[a-z]{3,9}) ?[-/.月] ?(?P<day>\d\d?)(?!\d) ?[日号]?",
        r"(?P<year>19\d\d|2\d{3})(?P<month>\d\d)(?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[- /](?P<month>[a-z]{3,9})[- /](?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<day>\d\d?)[-/](?P<either>\d\d?)[-/](?P<year>\d{4})",
    )
]
_TIME = re.compile(
    r"(?P<before>上午|下午)? ?(?P<hour>\d\d?)"
    r"(?:(?:[:时点]|(?<=\d\d))(?P<minute>\d\d|(?<=\D)\d)(?:(?:[:分]|(?<=\d{4}))(?P<second>\d\d|(?<=\D)\d)"
    r"(?P<fraction>[.,]\d+)?)?)?[时点分秒]? ?(?P<after>[ap]\.?m\.?)?(?P<zone>.*)"
)
# In a URL, an unescaped `+` arrives as a space.
_ZONE = re.compile(r"(?:z|utc|gmt)? ?(?:(?P<sign>[-+]?)(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?")
_EPOCH = re.compile(r"(?P<seconds>1\d{9}(?:\.\d+)?)|(?:/date\()?(?P<milliseconds>1\d{12})(?:\)/)?")
_DATE_FORM = "must have the form yyyy-MM-dd HH:mm:ss, or yyyy-MM-dd for a day"
_TIME_FORM = "must have the form HH:mm:ss"


class Moment(NamedTuple):
    """What was written, with None for each part that was left out."""

    day: date
    clock: time | None
    zone: tzinfo | None

    @property
    def start(self) -> datetime:
        return datetime.combine(self.day, self.clock or time.min, self.zone)

    @property
    def end(self) -> datetime:
        """The first moment after a period that lasts until this. A day lasts to its end."""
        return self.start + timedelta(days=self.clock is None)


def read_moment(typed: str) -> Moment:
    """A day with or without a time. Seconds or milliseconds since 1970 are a time in UTC."""
    text = _WEEKDAY.sub("", plain(typed).strip("\"'")).strip()
    if epoch := _EPOCH.fullmatch(text):
        at = datetime.fromtimestamp(float(epoch["seconds"] or int(epoch["milliseconds"]) / 1000), UTC)
        return Moment(at.date(), at.time(), UTC)
    if not (written := next(filter(None, (form.match(text) for form in _DAYS)), None)):
        raise ValueError(_DATE_FORM)
    day, rest = _day(written.groupdict()), text[written.end() :]
    if not rest:
        return Moment(day, None, None)
    if text.isdecimal() and len(text) not in (12, 14):
        raise ValueError(_DATE_FORM)
    since_midnight, zone = _since_midnight(rest.lstrip("t_, "), _DATE_FORM)
    if day == date.max:  # It stands for "never", and has no next day.
        since_midnight = min(since_midnight, timedelta(days=1, seconds=-1))
    at = datetime.combine(day, time.min) + since_midnight
    return Moment(at.date(), at.time(), zone)


def read_instant(typed: str) -> datetime:
    """A time that says which zone it is in."""
    form = "an RFC 3339 time with an offset, such as 2026-03-02T08:00:00Z"
    try:
        moment = read_moment(typed)
    except ValueError as error:
        raise ValueError(f"must be {form}" if str(error) == _DATE_FORM else f"{error}; give {form}") from None
    if moment.zone is None:
        raise ValueError(f"names no time zone; give {form}")
    return moment.start


def read_time(typed: str) -> time:
    """A time of day."""
    since_midnight, zone = _since_midnight(plain(typed).removeprefix("t"), _TIME_FORM)
    if since_midnight.days:
        raise ValueError("must be before 24:00: the day's last second is 23:59:59")
    return (datetime.min + since_midnight).time().replace(tzinfo=zone)


def _day(parts: dict[str, str]) -> date:
    day = int(parts["day"])
    if "either" in parts:
        month, day = sorted((day, int(parts["either"])))
        if month != day <= 12:
            raise ValueError("could have the day or the month first: write it as yyyy-MM-dd")
    elif parts["month"].isdecimal():
        month = int(parts["month"])
    else:
        month = next((number for number, name in enumerate(_MONTHS, 1) if name.startswith(parts["month"])), 0)
    try:
        return date(int(parts["year"]), month, day)
    except ValueError:
        raise ValueError("is not a day of the calendar") from None


def _since_midnight(text: str, form: str) -> tuple[timedelta, tzinfo | None]:
    written = _TIME.fullmatch(text)
    if not written or not (zone := _ZONE.fullmatch(written["zone"].lstrip())):
        raise ValueError(form)
    hour, minute, second = (int(written[part] or 0) for part in ("hour", "minute", "second"))
    if half := written["before"] or written["after"]:
        is_late = half[0] in "p下"
        if hour > 12 and not is_late:
            raise ValueError(form)
        hour = hour % 12 + 12 * is_late if hour < 24 else hour
    fraction = float((written["fraction"] or ".0").replace(",", ".")[:7])
    span = timedelta(hours=hour, minutes=minute, seconds=second + fraction)
    if minute > 59 or second > 59 or span > timedelta(days=1):
        raise ValueError("is not a time of day")
    if not written["zone"]:
        return span, None
    is_unsigned = zone["hours"] and not zone["sign"]
    if int(zone["hours"] or 0) > 23 or (is_unsigned and not re.fullmatch(r"\d\d:?\d\d", zone[0])):
        raise ValueError(form)
    offset = timedelta(hours=int(zone["hours"] or 0), minutes=int(zone["minutes"] or 0))
    return span, timezone(-offset if zone["sign"] == "-" else offset)
