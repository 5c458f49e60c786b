"""A one-step DBOS workflow that makes the call, with the caller's key as its workflow id."""

import sys

import aiohttp
import uvloop
from aiohttp import web
from dbos import DBOS, SetWorkflowID


async def application(upstream: str, database: str, retries: bool) -> web.Application:
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), timeout=aiohttp.ClientTimeout(total=10)
    )
    DBOS(config={"name": "benchmark", "system_database_url": database, "log_level": "CRITICAL"})

    @DBOS.step(retries_allowed=retries)
    async def call(path: str, body: bytes, token: str) -> object:
        headers = {"X-Access-Token": token, "Content-Type": "application/json"}
        try:
            async with session.post(
                upstream + path, data=body, headers=headers, raise_for_status=True
            ) as reply:
                return await reply.json(content_type=None)
        except aiohttp.ClientError as error:
            raise OSError(
                type(error).__name__
            ) from None  # DBOS stores the error, and aiohttp's do not pickle.

    @DBOS.workflow()
    async def command(path: str, body: bytes, token: str) -> object:
        return await call(path, body, token)

    async def handle(request: web.Request) -> web.Response:
        body = await request.read()
        try:
            with SetWorkflowID(request.headers["Idempotency-Key"]):
                return web.json_response(await command(request.path, body, request.headers["X-Access-Token"]))
        except Exception:
            return web.Response(status=502)

    DBOS.launch()
    app = web.Application()
    app.router.add_post("/{path:.*}", handle)
    return app


if __name__ == "__main__":
    port, upstream, database, retries = sys.argv[1:]
    app = application(upstream, database, retries == "retries")
    web.run_app(app, host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop())
