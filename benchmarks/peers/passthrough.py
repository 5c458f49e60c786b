"""The baseline: aiohttp on uvloop, passing bytes on and doing nothing else."""

import sys

import aiohttp
import uvloop
from aiohttp import web


async def application(upstream: str, streams: bool) -> web.Application:
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def forward(request: web.Request) -> web.Response:
        async with session.post(upstream + request.path, data=await request.read()) as reply:
            return web.Response(body=await reply.read(), status=reply.status, content_type="application/json")

    async def stream(request: web.Request) -> web.StreamResponse:
        async with session.post(upstream + request.path, data=await request.read()) as reply:
            response = web.StreamResponse()
            response.content_length = reply.content_length
            await response.prepare(request)
            async for piece in reply.content.iter_any():
                await response.write(piece)
            return response

    app = web.Application()
    app.router.add_post("/{path:.*}", stream if streams else forward)
    return app


if __name__ == "__main__":
    port, upstream, mode = sys.argv[1:]
    web.run_app(
        application(upstream, mode == "stream"),
        host="127.0.0.1",
        port=int(port),
        access_log=None,
        loop=uvloop.new_event_loop(),
    )
