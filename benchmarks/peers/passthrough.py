"""The baseline: aiohttp on uvloop, passing bytes on and doing nothing else."""

import sys

import aiohttp
import uvloop
from aiohttp import web


async def application(upstream: str) -> web.Application:
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def forward(request: web.Request) -> web.Response:
        async with session.post(upstream + request.path, data=await request.read()) as reply:
            return web.Response(body=await reply.read(), status=reply.status, content_type="application/json")

    app = web.Application()
    app.router.add_post("/{path:.*}", forward)
    return app


if __name__ == "__main__":
    port, upstream = sys.argv[1:]
    web.run_app(
        application(upstream), host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop()
    )
