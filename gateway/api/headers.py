"""The request headers that steer a call, under any name that plainly means one of them."""

import math
import random
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeVar

from aiohttp import web

from gateway.api.routes import Exchange, Route
from policies.fields import MAX_CODE
from policies.moments import read_instant
from policies.timing import MAX_WAIT
from policies.units import read_seconds
from policies.validation import Fault, Invalid, printable

T = TypeVar("T")

MAX_STOP_AFTER = 3600
_MAX_ID = 64

_GUARDS = ("Idempotency-Key", "Not-After", "Repeat-Of", "Stop-After", "Drive-Id", "Drive-Sequence")
"""The headers whose sender is harmed if a call that changes something ignores them."""
_SAFE_TO_REPEAT = ("queries", "commands", "lockouts", "drives")
_REQUEST_IDS = ("X-Request-Id", "X-RequestId", "X_Request_Id", "RequestId", "Request-Id")
_DICE = random.Random()


def _letters(name: str) -> str:
    return re.sub("^(http)?x?", "", re.sub("[^a-z0-9]", "", name.lower()))


_OURS = {_letters(name): name for name in (*_GUARDS, "First-Try-Age", "X-Retry-Policy", "Prefer")}
_HINTS = {
    "^idem|idempot|dedup|repeatabilityrequest": "Idempotency-Key",
    "stopafter": "Stop-After",
    "repeatof": "Repeat-Of",
    "^(?!.*(ssl|tls|cert|client)).*not(valid)?after": "Not-After",  # A proxy may tell of a certificate's end.
    "^drive$": "Drive-Id",
    "^drive(seq|step|n)": "Drive-Sequence",
    "^firsttry": "First-Try-Age",
    "^noretry$": "X-Retry-Policy",
    "^(prefer)?(wait|respondasync)$": "Prefer",
}
"""What else shows that a name is meant as one of ours."""


@lru_cache(1024)
def _read_as(name: str) -> str | None:
    """The header of ours that this one is, but for case, punctuation and an `X-`."""
    return _OURS.get(_letters(name))


@lru_cache(1024)
def _resembles(name: str) -> str | None:
    """The header of ours that this one is, or seems to be a slip for."""
    letters = _letters(name)
    hinted = [ours for hint, ours in _HINTS.items() if re.search(hint, letters)]
    close = [_OURS[near] for near in get_close_matches(letters, _OURS, n=1, cutoff=0.85)]
    return next(iter(hinted + close), None)


def misread(request: web.Request, route: Route) -> Iterator[Fault]:
    """The headers that their sender counts on, and that this call would ignore."""
    for name in filter(_resembles, request.headers):
        ours = _resembles(name)
        if ours in route.headers or (ours in _GUARDS and route.tag == "commands"):
            if not _read_as(name):
                yield Fault(printable(name), f"is not a known header; the nearest known one is {ours}")
        elif ours in _GUARDS and route.method != "GET" and route.tag not in _SAFE_TO_REPEAT:
            yield Fault(printable(name), "is not supported by this call")


def _values(request: web.Request, ours: str) -> list[str]:
    if ours not in map(_read_as, request.headers):  # The usual case, at a third of the cost.
        return []
    return [value for name, value in request.headers.items() if _read_as(name) == ours]


def _text(name: str, given: list[str]) -> str | None:
    if not given:
        return None
    value, *others = {value.strip() for value in given}
    if others:
        raise Invalid(Fault(name, "is given twice, with different values"))
    if len(value) > MAX_CODE + 2 * (name == "Idempotency-Key"):
        raise Invalid(Fault(name, f"must be at most {MAX_CODE} characters long"))
    if not value.isprintable():
        raise Invalid(Fault(name, "must be printable text, in UTF-8"))
    return value or None


def _header(request: web.Request, name: str) -> str | None:
    return _text(name, _values(request, name))


def or_flaw(exchange: Exchange, header: Callable[[web.Request], T]) -> T | None:
    """A header's value. If it is not valid, that is noted as a flaw, which does not refuse a stop."""
    try:
        return header(exchange.request)
    except Invalid as invalid:
        exchange.flaws.extend(invalid.faults)
        return None


def request_id(request: web.Request) -> str | None:
    """The first name that is given counts: tracing libraries add a `Request-Id` of their own."""
    given = request.headers
    for name in filter(given.__contains__, _REQUEST_IDS):
        return _text(name, given.getall(name))
    return None


def new_request_id() -> str:
    """A random UUID, at a quarter of the cost of `uuid.uuid4`. It is no secret."""
    digits = _DICE.randbytes(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-8{digits[17:20]}-{digits[20:]}"


def idempotency_key(request: web.Request) -> str | None:
    """Bare, or quoted as a structured field's string (RFC 8941)."""
    key = _text("Idempotency-Key", given := _values(request, "Idempotency-Key"))
    if key and len(key) >= 2 and key[0] == key[-1] == '"':
        key = re.sub(r'\\(["\\])', r"\1", key[1:-1]).strip()
    if given and not key:  # Most likely an unset variable: no guard was meant.
        raise Invalid(Fault("Idempotency-Key", "must not be blank"))
    if key and len(key) > MAX_CODE:
        raise Invalid(Fault("Idempotency-Key", f"must be at most {MAX_CODE} characters long"))
    return key


def repeat_of(request: web.Request) -> str | None:
    entry_id = _header(request, "Repeat-Of")
    return entry_id and entry_id.strip('"').lower()


def drive(request: web.Request) -> tuple[str, int] | None:
    """`Drive-Id` and `Drive-Sequence`. A blank one is most likely an unset variable."""
    if not (_values(request, "Drive-Id") or _values(request, "Drive-Sequence")):
        return None
    drive_id, sequence = (
        (_header(request, name) or "").strip('"') for name in ("Drive-Id", "Drive-Sequence")
    )
    if not drive_id.isalnum() or len(drive_id) > _MAX_ID:
        raise Invalid(Fault("Drive-Id", "must be the id that POST /v1/drives gave, beside Drive-Sequence"))
    if not re.fullmatch(r"[0-9]{1,19}", sequence):
        raise Invalid(
            Fault("Drive-Sequence", "must be a whole number that rises with each step of the drive")
        )
    return drive_id.lower(), int(sequence)


def may_retry(request: web.Request) -> bool:
    policy = _header(request, "X-Retry-Policy")
    if policy and policy.strip('"').lower() != "never":
        raise Invalid(Fault("X-Retry-Policy", "can only be 'never': nothing raises the number of attempts"))
    return policy is None


def max_age(request: web.Request) -> float:
    """The age in seconds up to which the caller accepts an answer.

    RFC 9111, section 4.2.1: the strictest directive counts, and one that cannot be read asks for a fresh answer.
    """
    ages = []
    for header in request.headers.getall("Cache-Control", ()):
        for directive in re.split("[,;]", header):
            name, _, value = directive.partition("=")
            match _letters(name):
                case "maxage":
                    ages.append(seconds if (seconds := _seconds(value)) > 0 else 0)
                case "nocache" | "nostore":
                    return 0
    return min(ages, default=0)


def not_after(request: web.Request) -> float | None:
    if (text := _header(request, "Not-After")) is None:
        return None
    try:
        return read_instant(text).timestamp()
    except ValueError as error:
        raise Invalid(Fault("Not-After", str(error))) from None


def stop_after(request: web.Request) -> float | None:
    if (text := _header(request, "Stop-After")) is None:
        return None
    if not 0 < (seconds := _seconds(text)) <= MAX_STOP_AFTER:
        raise Invalid(
            Fault("Stop-After", f"must be a number of seconds, over 0 and at most {MAX_STOP_AFTER}")
        )
    return seconds


def first_try_age(request: web.Request) -> float:
    if (text := _header(request, "First-Try-Age")) is None:
        return 0
    if not 0 <= (seconds := _seconds(text)) < math.inf:
        raise Invalid(Fault("First-Try-Age", "must be the number of seconds since the first try"))
    return seconds


@dataclass(frozen=True, slots=True)
class Preferences:
    wait: float | None = None
    respond_async: bool = False


_NO_PREFERENCES = Preferences()


def preferences(request: web.Request) -> Preferences:
    """RFC 7240: names have no case, the first of a name counts, and what is not understood is ignored.

    None of ours has parameters, so a semicolon is taken for a comma.
    """
    if not (values := _values(request, "Prefer")):
        return _NO_PREFERENCES
    given: dict[str, str] = {}
    for header in values:
        for preference in re.findall(r'(?:[^,;"]|"[^"]*")+', header):
            name, _, value = preference.partition("=")
            given.setdefault(_letters(name), value)
    wait = _seconds(given["wait"]) if "wait" in given else math.nan
    return Preferences(min(wait, MAX_WAIT) if wait >= 0 else None, "respondasync" in given)


def _seconds(text: str) -> float:
    try:
        return read_seconds(text)
    except ValueError:
        return math.nan
