"""Reading a request: its body, query and headers. Anything wrong is a 400 that names it."""

import asyncio
import json
import math
import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeVar, get_origin

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import BaseModel

from gateway.api.routes import Exchange
from gateway.settings import MIB
from policies.fields import MAX_CODE
from policies.problems import Problem
from policies.timing import MAX_WAIT
from policies.validation import Fault, Invalid, read_object, validate

Model = TypeVar("Model", bound=BaseModel)

MAX_BODY = MIB
MAX_STOP_AFTER = 3600


async def body_of(exchange: Exchange, model: type[Model]) -> Model:
    """JSON, whatever content type it is labelled with."""
    return validate(model, object_in(exchange.request, await bytes_of(exchange)))


async def bytes_of(exchange: Exchange) -> bytes:
    request = exchange.request
    try:
        if (request.content_length or 0) > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
        if request.content.is_eof():  # The usual case, which needs no timer.
            return await request.read()
        async with asyncio.timeout(exchange.gateway.settings.limits.caller_timeout):
            return await request.read()
    except web.HTTPRequestEntityTooLarge:
        fault = Fault("body", f"must be at most {MAX_BODY} bytes")
        raise Problem("PAYLOAD_TOO_LARGE", " ".join(fault), faults=[fault]) from None
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise Invalid(Fault("body", "did not arrive whole, or not in time")) from None


def object_in(request: web.Request, raw: bytes) -> dict[str, Any]:
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise Invalid(Fault("Content-Encoding", "is not supported: send the body uncompressed"))
    try:
        text = raw.decode(request.charset or json.detect_encoding(raw))
    except (ValueError, LookupError):
        raise Invalid(
            Fault("body", "is not in UTF-8, or in the charset that Content-Type declares")
        ) from None
    return read_object(text)


def query_of(exchange: Exchange, model: type[Model]) -> Model:
    """An empty parameter is one not given. A list is a repeated parameter, or comma-separated."""
    lists = {field.alias for field in model.model_fields.values() if get_origin(field.annotation) is list}
    fields: dict[str, Any] = {}
    for name, typed in exchange.request.query.items():
        if not (value := typed.strip()):
            continue
        if name in lists:
            fields.setdefault(name, []).extend(filter(None, map(str.strip, value.split(","))))
        elif fields.setdefault(name, value) != value:
            raise Invalid(Fault(name[:80], "is given twice, with different values"))
    return validate(model, fields)


def text_header(request: web.Request, name: str) -> str | None:
    values = {value.strip() for value in request.headers.getall(name, ())}
    if len(values) > 1:
        raise Invalid(Fault(name, "is given twice, with different values"))
    return _checked(name, values.pop()) if values else None


def _checked(name: str, value: str) -> str | None:
    if len(value) > MAX_CODE + 2 * (name == "Idempotency-Key"):
        raise Invalid(Fault(name, f"must be at most {MAX_CODE} characters long"))
    if not value.isprintable():
        raise Invalid(Fault(name, "must be printable text, in UTF-8"))
    return value or None


def idempotency_key(request: web.Request) -> str | None:
    """Bare, or quoted as a structured field's string (RFC 8941)."""
    key = text_header(request, "Idempotency-Key")
    if key and len(key) >= 2 and key[0] == key[-1] == '"':
        key = re.sub(r'\\(["\\])', r"\1", key[1:-1]).strip()
    if "Idempotency-Key" in request.headers and not key:  # Most likely an unset variable: no guard was meant.
        raise Invalid(Fault("Idempotency-Key", "must not be blank"))
    if key and len(key) > MAX_CODE:
        raise Invalid(Fault("Idempotency-Key", f"must be at most {MAX_CODE} characters long"))
    return key


def may_retry(request: web.Request) -> bool:
    policy = text_header(request, "X-Retry-Policy")
    if policy and policy.lower() != "never":
        raise Invalid(Fault("X-Retry-Policy", "can only be 'never': nothing raises the number of attempts"))
    return policy is None


def not_after(request: web.Request) -> float | None:
    if (text := text_header(request, "Not-After")) is None:
        return None
    try:
        moment = datetime.fromisoformat(text.upper())
        if moment.tzinfo:
            return moment.timestamp()
    except (ValueError, OverflowError):
        pass
    raise Invalid(Fault("Not-After", "must be an RFC 3339 time with an offset, such as 2026-03-02T08:00:00Z"))


def stop_after(request: web.Request) -> float | None:
    if (text := text_header(request, "Stop-After")) is None:
        return None
    if not 0 < (seconds := _seconds(text)) <= MAX_STOP_AFTER:
        raise Invalid(
            Fault("Stop-After", f"must be a number of seconds, over 0 and at most {MAX_STOP_AFTER}")
        )
    return seconds


def first_try_age(request: web.Request) -> float:
    if (text := text_header(request, "First-Try-Age")) is None:
        return 0
    if not 0 <= (seconds := _seconds(text)) < math.inf:
        raise Invalid(Fault("First-Try-Age", "must be the number of seconds since the first try"))
    return seconds


@dataclass(frozen=True, slots=True)
class Preferences:
    wait: float | None = None
    respond_async: bool = False


def preferences(request: web.Request) -> Preferences:
    """RFC 7240: names have no case, the first of a name counts, and what is not understood is ignored."""
    given: dict[str, str] = {}
    for header in request.headers.getall("Prefer", ()):
        for preference in re.findall(r'(?:[^,"]|"[^"]*")+', header):
            name, _, value = preference.partition(";")[0].partition("=")
            given.setdefault(name.strip().lower(), value.strip().strip('"'))
    wait = _seconds(given["wait"]) if "wait" in given else math.nan
    return Preferences(min(wait, MAX_WAIT) if wait >= 0 else None, "respond-async" in given)


def _seconds(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
