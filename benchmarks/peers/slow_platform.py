"""A platform with 8 workers and 100 ms a call. An answer's `data` is the time at which its worker took it up."""

import asyncio
import sys
import time

import uvloop
from aiohttp import web

_WORKERS, _SECONDS = 8, 0.1


async def application() -> web.Application:
    workers, calls = asyncio.Semaphore(_WORKERS), 0

    async def answer(_: web.Request) -> web.Response:
        nonlocal calls
        async with workers:
            read_at = time.monotonic()
            await asyncio.sleep(_SECONDS)
        calls += 1
        return web.json_response({"success": True, "code": 200, "msg": "OK", "data": read_at})

    async def count(_: web.Request) -> web.Response:
        return web.json_response(calls)

    app = web.Application()
    app.add_routes([web.post("/remoteApi/{path}", answer), web.get("/calls", count)])
    return app


if __name__ == "__main__":
    port, loop = int(sys.argv[1]), uvloop.new_event_loop()
    web.run_app(application(), host="127.0.0.1", port=port, backlog=1024, access_log=None, loop=loop)
