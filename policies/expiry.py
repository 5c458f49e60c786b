"""When a token expires, and when operators are warned of that."""

import re
from datetime import date

from policies.elapsed import DAY
from policies.moments import read_moment
from policies.pasted import plain, unquoted
from policies.units import read_seconds

WARNING = 7 * DAY
IN_USE = 35 * DAY
"""A token is in use for this long after a call, which covers a monthly job."""
_LONGEST = 100 * 365 * DAY
_FORM = "must be a span such as 30d, 12h or 1y, or a date such as 2030-12-31"


def has_expired(expires_at: float | None, now: float) -> bool:
    return expires_at is not None and now >= expires_at


def is_expiring(expires_at: float | None, last_used_at: float | None, now: float) -> bool:
    """Whether a token is in use, and in its last week."""
    is_in_use = last_used_at is not None and now - last_used_at <= IN_USE
    return is_in_use and has_expired(expires_at, now + WARNING) and not has_expired(expires_at, now)


def read_expiry(typed: str, now: float) -> float | None:
    """A span from now, or a time, which is local unless it names a zone. A day lasts to its end.

    None is never. Raises `ValueError` with the cause.
    """
    text = unquoted(plain(typed))
    if text == "never":
        return None
    if re.fullmatch(r"[\d.]+ ?(m|mo|months?|个?月)", text):
        raise ValueError("could be months or minutes: give days, such as 90d, or minutes, such as 90min")
    try:
        moment = read_moment(text)
    except ValueError as error:
        at = now + _span(text, str(error))
    else:
        if moment.day == date.max:
            return None
        at = moment.end.timestamp()
    if at <= now:
        raise ValueError("has passed already")
    if at > now + _LONGEST:
        raise ValueError("must be within 100 years; leave it out for a token that never expires")
    return at


def _span(text: str, why_no_date: str) -> float:
    if re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)?", text) and text.count(".") < 2:
        raise ValueError(f"has no unit: it {_FORM}")
    try:
        return read_seconds(text.removeprefix("+").removeprefix("in "))
    except ValueError:
        raise ValueError(_FORM if why_no_date.startswith("must") else why_no_date) from None
