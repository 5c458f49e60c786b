"""Reading a request: its body and query. Anything wrong is a 400 that names it."""

import asyncio
import json
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, get_origin

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import BaseModel

from gateway.api.headers import misread
from gateway.api.routes import Exchange, Route
from gateway.settings import MIB
from gateway.tasks import giving_way
from policies.fields import BLANK
from policies.problems import Problem
from policies.validation import MAX_FAULTS, Fault, Invalid, printable, read_object, validate

Model = TypeVar("Model", bound=BaseModel)
T = TypeVar("T")

MAX_BODY = MIB
_LARGE = 64 * 1024
_THREAD = ThreadPoolExecutor(1, "large-bodies")


async def body_of(exchange: Exchange, model: type[Model]) -> Model:
    """The body as `model`. It is read as JSON, whatever its content type."""
    return await read_body(exchange, lambda raw: validate(model, object_in(exchange.request, raw)))


async def read_body(exchange: Exchange, read: Callable[[bytes], T]) -> T:
    """What `read` makes of the body. A large one can take a tenth of a second, so a thread reads it."""
    raw = await _bytes_of(exchange)
    if len(raw) <= _LARGE:
        return read(raw)
    return await asyncio.get_running_loop().run_in_executor(_THREAD, giving_way, read, raw)


async def _bytes_of(exchange: Exchange) -> bytes:
    request = exchange.request
    try:
        if (request.content_length or 0) > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
        if request.content_length and request.content.is_eof():  # The usual case: all here, and not too long.
            return request.content.read_nowait()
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
    declared = request.charset if ";" in request.headers.get("Content-Type", "") else None
    try:
        text = raw.decode(declared or json.detect_encoding(raw))
    except (ValueError, LookupError):
        raise Invalid(
            Fault("body", "is not in UTF-8, or in the charset that Content-Type declares")
        ) from None
    return read_object(text)


def query_of(exchange: Exchange, model: type[Model]) -> Model:
    """The query string as `model`.

    An empty parameter is one not given. A list is a repeated parameter, with or without `[]`, or has commas.
    """
    lists = {field.alias for field in model.model_fields.values() if get_origin(field.annotation) is list}
    fields: dict[str, Any] = {}
    for name, typed in exchange.request.query.items():
        if not (value := typed.strip(BLANK)):
            continue
        if (listed := re.sub(r"\[\d*\]$", "", name)) in lists:
            fields.setdefault(listed, []).extend(filter(None, map(str.strip, re.split("[,，]", value))))
        elif fields.setdefault(name, value) != value:
            raise Invalid(Fault(name[:80], "is given twice, with different values"))
    return validate(model, fields)


def refuse_unread(exchange: Exchange, route: Route) -> None:
    """Refuse the headers and parameters that this route would ignore. A stop goes without them."""
    request = exchange.request
    faults = [*misread(request, route)]
    if request.query_string and not route.query and route.tag != "health":
        cause = "is not read: this call takes no query string" + (", only a JSON body" if route.body else "")
        faults += [Fault(f"?{printable(name)}", cause) for name in dict.fromkeys(request.query)]
    if faults and not route.may_stop:
        raise Invalid(*faults[:MAX_FAULTS])
    exchange.flaws += faults[:MAX_FAULTS]
