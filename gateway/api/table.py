"""The table of the API's routes, and the answer to a request that matches none."""

from difflib import get_close_matches

from aiohttp import web

from gateway.api import events, health, ledger, remote, results, webhooks
from gateway.api.routes import Exchange, Route
from policies.problems import Problem

ROUTES = [*remote.ROUTES, *ledger.ROUTES, *events.ROUTES, *results.ROUTES, *webhooks.ROUTES, *health.ROUTES]
"""Every route of the OpenAPI document."""


async def _no_route(exchange: Exchange) -> web.StreamResponse:
    asked = f"{exchange.request.method} {exchange.request.path[:100]}"
    nearest = get_close_matches(asked, [f"{route.method} {route.path}" for route in ROUTES], n=1)
    hint = f"The nearest is {nearest[0]}." if nearest else "/docs lists them."
    raise Problem("NOT_FOUND", f"There is no such route, and nothing was forwarded. {hint}")


NO_ROUTE = Route(
    method="*", path="/{path:(?s:.*)}", handler=_no_route, role=None, operation_id="none", summary="", tag=""
)
"""Matches any request, so it is registered last."""
