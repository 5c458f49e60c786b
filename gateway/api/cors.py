"""CORS, for browser pages of other origins: https://fetch.spec.whatwg.org/#http-cors-protocol

A page sends its token in a header. Credentials are never allowed, so no page can use the console's cookies.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from aiohttp import web

from gateway.api.openapi.headers import ANSWER_HEADERS, REQUEST_HEADERS
from gateway.api.routes import Exchange, Route
from gateway.api.table import NO_ROUTE, for_every_method
from policies.problems import Problem

_ALLOWED = ("Authorization", "X-Access-Token", "Content-Type", *REQUEST_HEADERS)
_EXPOSED = ", ".join(ANSWER_HEADERS)
_MAX_AGE = "7200"
"""Seconds for which a browser may skip the preflight. Chromium takes no more."""


def shared(routes: Iterable[Route]) -> Iterator[Route]:
    """What `for_every_method` gives, open to the allowed origins, and with a preflight for each path."""
    paths: dict[str, list[Route]] = {}
    for route in routes:
        paths.setdefault(route.path, []).append(route)
    for path, own in paths.items():
        preflight = replace(
            NO_ROUTE,
            method="OPTIONS",
            path=path,
            handler=partial(_preflight, ", ".join(route.method for route in own)),
            operation_id="preflight",
            may_stop=any(route.may_stop for route in own),  # A stop waits for it.
        )
        yield from (replace(route, is_shared=True) for route in for_every_method([*own, preflight]))


def headers_for(exchange: Exchange) -> dict[str, str]:
    """What every answer of a shared route carries."""
    if not _is_allowed(exchange):
        return {"Vary": "Origin"}
    return {
        "Vary": "Origin",
        "Access-Control-Allow-Origin": exchange.request.headers["Origin"],
        "Access-Control-Expose-Headers": _EXPOSED,
    }


def _is_allowed(exchange: Exchange) -> bool:
    return exchange.request.headers.get("Origin") in exchange.gateway.settings.allowed_origins


async def _preflight(methods: str, exchange: Exchange) -> web.Response:
    """Answer a preflight. It allows any header asked for, or a stray one would keep a stop in the browser."""
    if not _is_allowed(exchange):
        raise Problem("FORBIDDEN", "This request's Origin is not in the gateway's setting allowed_origins.")
    exchange.routine = True
    asked = exchange.request.headers.get("Access-Control-Request-Headers", "")
    allowed = [*_ALLOWED, asked] if asked and asked.isascii() and asked.isprintable() else _ALLOWED
    return web.Response(
        status=204,
        headers={
            "Access-Control-Allow-Methods": methods,
            "Access-Control-Allow-Headers": ", ".join(allowed),
            "Access-Control-Max-Age": _MAX_AGE,
        },
    )
