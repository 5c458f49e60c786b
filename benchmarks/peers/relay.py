"""The baseline for downloads: aiohttp on uvloop, passing a file on as it arrives."""

import sys

import aiohttp
import uvloop
from aiohttp import web


async def application(upstream: str) -> web.Application:
    session = aiohttp.ClientSession()

    async def forward(request: web.Request) -> web.StreamResponse:
        async with session.post(upstream + request.path, data=await request.read()) as reply:
            response = web.StreamResponse()
            response.content_length = reply.content_length
            await response.prepare(request)
            async for piece in reply.content.iter_any():
                await response.write(piece)
            return response

    app = web.Application()
    app.router.add_post("/{path:.*}", forward)
    return app


if __name__ == "__main__":
    port, upstream = sys.argv[1:]
    web.run_app(
        application(upstream), host="127.0.0.1", port=int(port), access_log=None, loop=uvloop.new_event_loop()
    )
