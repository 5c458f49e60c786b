"""`/openapi.yaml`, and Swagger UI at `/docs`. They need no token, and load nothing from another host."""

import asyncio
from collections.abc import Callable, Sequence
from importlib.metadata import distribution
from pathlib import Path

from aiohttp import web

from gateway.api.openapi.document import as_yaml
from gateway.api.routes import Exchange, Route, redirect
from gateway.settings import Settings
from gateway.tasks import giving_way

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Station Gateway API</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="docs/swagger-ui.css">
<style>.swagger-ui .info li, .swagger-ui .info p { line-height: 2 }</style>
<div id="docs"></div>
<script src="docs/swagger-ui-bundle.js"></script>
<script src="docs/start.js"></script>
</html>
"""
_START = """SwaggerUIBundle({
  url: "openapi.yaml", dom_id: "#docs", validatorUrl: null,
  deepLinking: true, displayOperationId: true, showExtensions: true, defaultModelsExpandDepth: 0,
});
"""
_POLICY = "default-src 'self'; img-src 'self' data:; style-src 'self' 'unsafe-inline'; frame-ancestors 'none'"


def page_routes(documented: Sequence[Route], settings: Settings) -> list[Route]:
    servers = list(dict.fromkeys(filter(None, [settings.public_url, settings.public_path or "/"])))
    return [
        _file("/openapi.yaml", "application/yaml", lambda: as_yaml(documented, servers)),
        _file("/docs", "text/html", lambda: _PAGE),
        redirect("/docs/", "/docs"),
        _file("/docs/start.js", "text/javascript", lambda: _START),
        _file("/docs/swagger-ui-bundle.js", "text/javascript", lambda: _swagger_ui("swagger-ui-bundle.js")),
        _file("/docs/swagger-ui.css", "text/css", lambda: _swagger_ui("swagger-ui.css")),
    ]


def _swagger_ui(name: str) -> str:
    file = distribution("swagger-ui-py").locate_file(f"swagger_ui/static/{name}")
    return Path(str(file)).read_text("utf-8")


def _file(path: str, media_type: str, make: Callable[[], str]) -> Route:
    """Made once, at its first request, and in a thread so that no command waits for it."""
    making: asyncio.Task[bytes] | None = None

    async def serve(_: Exchange) -> web.Response:
        nonlocal making
        making = making or asyncio.create_task(asyncio.to_thread(giving_way, lambda: make().encode()))
        headers = {"Content-Security-Policy": _POLICY}
        return web.Response(
            body=await asyncio.shield(making), content_type=media_type, charset="utf-8", headers=headers
        )

    return Route(
        method="GET", path=path, handler=serve, role=None, operation_id="docs", summary="", tag="docs"
    )
