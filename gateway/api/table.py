"""The table of the API's routes, and the answers to a request that matches none."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

from aiohttp import web

from gateway.api import alerts, drives, events, health, ledger, lockouts, messages, remote, runs, webhooks
from gateway.api.answers import problem_answer
from gateway.api.routes import Exchange, Route
from policies.problems import Problem

ROUTES = [
    route
    for part in (remote, ledger, alerts, runs, lockouts, drives, events, messages, webhooks, health)
    for route in part.ROUTES
]
"""Every route of the OpenAPI document."""

Refuse = Callable[[Exchange, str], Awaitable[web.StreamResponse]]
"""Answers a wrong method, given those that are allowed."""


async def _no_route(exchange: Exchange) -> web.StreamResponse:
    asked = f"{exchange.request.method} {exchange.request.path[:100]}"
    nearest = get_close_matches(asked, [f"{route.method} {route.path}" for route in ROUTES], n=1)
    hint = f"The nearest is {nearest[0]}." if nearest else f"{exchange.link('/docs')} lists them."
    raise Problem("NOT_FOUND", f"There is no such route, and nothing was forwarded. {hint}")


NO_ROUTE = Route(
    method="*", path="/{path:(?s:.*)}", handler=_no_route, role=None, operation_id="none", summary="", tag=""
)
"""Matches any request, so it is registered last."""


async def _wrong_method(exchange: Exchange, allowed: str) -> web.StreamResponse:
    detail = f"This path takes {allowed}, and nothing was forwarded."
    return problem_answer(exchange, Problem("METHOD_NOT_ALLOWED", detail))


async def _with_allow(refuse: Refuse, allowed: str, exchange: Exchange) -> web.StreamResponse:
    response = await refuse(exchange, allowed)
    response.headers["Allow"] = allowed
    return response


def for_every_method(routes: Iterable[Route], refuse: Refuse = _wrong_method) -> Iterator[Route]:
    """The routes, with a HEAD for each GET, and for each path a 405 to the other methods."""
    paths: dict[str, dict[str, Route]] = {}
    for route in routes:
        methods = paths.setdefault(route.path, {})
        methods[route.method] = route
        if route.method == "GET":
            methods["HEAD"] = replace(route, method="HEAD")
    for path, methods in paths.items():
        yield from methods.values()
        if "*" not in methods:
            handler = partial(_with_allow, refuse, ", ".join(sorted(methods)))
            yield replace(NO_ROUTE, path=path, handler=handler)
