"""The HTTP server: the API and the console on one port, around a running gateway."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from gateway.api import cors
from gateway.api.inputs import MAX_BODY
from gateway.api.listener import Listener, listening
from gateway.api.middleware import Middleware
from gateway.api.openapi.pages import page_routes
from gateway.api.routes import Route, redirect
from gateway.api.table import NO_ROUTE, ROUTES, for_every_method
from gateway.console.app import Console
from gateway.console.notices import compose
from gateway.console.visit import HOME
from gateway.open_files import share_open_files
from gateway.plugins import Plugin
from gateway.service import Gateway, running
from gateway.settings import Settings


@dataclass(frozen=True, slots=True)
class Server:
    """A gateway that is listening at `url`, its console, and what lets calls in."""

    gateway: Gateway
    console: Console
    url: str
    listener: Listener
    middleware: Middleware


def _handlers(gateway: Gateway, console: Console, middleware: Middleware) -> list[tuple[Route, Handler]]:
    settings = gateway.settings
    pages = [*page_routes(ROUTES, settings), redirect("/", HOME)]
    api = cors.shared(ROUTES) if settings.allowed_origins else for_every_method(ROUTES)
    routes = [*api, *for_every_method(pages), *console.routes()]
    # A proxy may strip its path or pass it on, and the console's links must also work without the proxy.
    if prefix := settings.public_path:
        routes += [replace(route, path=prefix + route.path) for route in routes]
        routes += for_every_method([redirect(prefix, HOME)])
    return [(route, middleware.handler(route)) for route in (*routes, NO_ROUTE)]


async def _runner(handlers: list[tuple[Route, Handler]], shutdown_timeout: float) -> web.AppRunner:
    """aiohttp's server. A plain POST to a fixed path skips its router, which is a twentieth of a query's cost."""
    app = web.Application(client_max_size=MAX_BODY)
    for route, handler in handlers:
        app.router.add_route(route.method, route.path, handler)
    runner = web.AppRunner(app, shutdown_timeout=shutdown_timeout)
    await runner.setup()
    assert runner.server is not None
    routed = runner.server.request_handler
    fixed = {
        route.path: handler for route, handler in handlers if route.method == "POST" and "{" not in route.path
    }

    def dispatch(request: Any) -> Awaitable[web.StreamResponse]:
        is_plain = request.method == "POST" and "Expect" not in request.headers
        return (fixed.get(request.raw_path, routed) if is_plain else routed)(request)

    runner.server.request_handler = dispatch
    return runner


@asynccontextmanager
async def serving(settings: Settings, plugins: Mapping[str, Plugin] | None = None) -> AsyncIterator[Server]:
    """Run a gateway and serve it.

    On the way out it drains commands in flight, stops listening, and answers the calls under way.
    """
    files = share_open_files(settings)
    async with running(settings, compose, plugins) as gateway:
        gateway.platform.most_stops = files.stops
        timing = settings.commands
        console, middleware = Console(gateway), Middleware(gateway)
        runner = await _runner(_handlers(gateway, console, middleware), timing.wait + 1)
        assert runner.server is not None
        try:
            async with listening(runner.server, settings, files.callers, gateway.metrics) as listener:
                host = settings.listen.rpartition(":")[0]
                url = f"{'https' if settings.tls else 'http'}://{host}:{listener.port}"
                yield Server(gateway, console, url, listener, middleware)
                # It still listens, so that a stop gets in for as long as a command can take effect.
                with suppress(TimeoutError):
                    await asyncio.wait_for(gateway.commands.drain(), timing.reply_timeout)
        finally:
            gateway.closing.set()
            await runner.cleanup()
