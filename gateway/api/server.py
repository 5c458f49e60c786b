"""The HTTP server around a running gateway."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from difflib import get_close_matches

from aiohttp import web

from gateway.api import events, health, ledger, remote, results, webhooks
from gateway.api.inputs import MAX_BODY
from gateway.api.listener import listening
from gateway.api.middleware import Middleware
from gateway.api.openapi.pages import page_routes
from gateway.api.routes import Exchange, Route
from gateway.console.app import Console
from gateway.plugins import Plugin
from gateway.service import Gateway, running
from gateway.settings import Settings
from policies.problems import Problem

ROUTES = [*remote.ROUTES, *ledger.ROUTES, *events.ROUTES, *results.ROUTES, *webhooks.ROUTES, *health.ROUTES]
"""Every route of the OpenAPI document."""


@dataclass(frozen=True, slots=True)
class Server:
    gateway: Gateway
    url: str


async def _no_route(exchange: Exchange) -> web.StreamResponse:
    asked = f"{exchange.request.method} {exchange.request.path[:100]}"
    nearest = get_close_matches(asked, [f"{route.method} {route.path}" for route in ROUTES], n=1)
    hint = f"The nearest is {nearest[0]}." if nearest else "/docs lists them."
    raise Problem("NOT_FOUND", f"There is no such route, and nothing was forwarded. {hint}")


_NO_ROUTE = Route(
    method="*", path="/{path:(?s:.*)}", handler=_no_route, role=None, operation_id="none", summary="", tag=""
)


def application(gateway: Gateway) -> web.Application:
    app = web.Application(client_max_size=MAX_BODY)
    middleware = Middleware(gateway)
    console = Console(gateway)
    app.on_cleanup.append(console.close)
    for route in (*ROUTES, *page_routes(ROUTES), *console.routes(), _NO_ROUTE):
        app.router.add_route(route.method, route.path, middleware.handler(route))
    return app


@asynccontextmanager
async def serving(settings: Settings, plugins: Mapping[str, Plugin] | None = None) -> AsyncIterator[Server]:
    """On the way out it drains commands in flight, stops listening, and answers the calls under way."""
    async with running(settings, plugins) as gateway:
        timing = settings.commands
        runner = web.AppRunner(application(gateway), shutdown_timeout=timing.wait + 1)
        await runner.setup()
        assert runner.server is not None
        try:
            async with listening(runner.server, settings, gateway.metrics) as port:
                host = settings.listen.rpartition(":")[0]
                yield Server(gateway, f"{'https' if settings.tls else 'http'}://{host}:{port}")
                # It still listens, so that a stop gets in for as long as a command can take effect.
                with suppress(TimeoutError):
                    await asyncio.wait_for(gateway.desk.drain(), timing.reply_timeout)
        finally:
            gateway.closing.set()
            await runner.cleanup()
