"""The private attributes of aiohttp that `Connection` reads. Run this before raising the bound on its version."""

import asyncio
import re
import tomllib
from importlib.metadata import version

from aiohttp import web
from packaging.requirements import Requirement
from packaging.version import Version

from tests.operations.support import server
from tests.processes import ROOT

BORROWED = {"_task_handler", "_upgraded", "_messages", "_request_in_progress", "_current_request"}


def test_only_these_are_used_and_the_next_minor_version_is_excluded():
    source = (ROOT / "gateway/api/connections.py").read_text()
    assert {
        name for name in re.findall(r"self\.(_\w+)", source) if hasattr(web.RequestHandler, name)
    } == BORROWED
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    [allowed] = [need.specifier for need in needs if need.name == "aiohttp"]
    tested = Version(version("aiohttp"))
    assert tested in allowed and f"{tested.major}.{tested.minor + 1}" not in allowed


async def test_they_mean_what_the_gateway_takes_them_to():
    seen, protocols = [], []

    async def answer(request):
        protocols.append(own := request.protocol)
        if request.path == "/socket":
            await (response := web.WebSocketResponse()).prepare(request)
        else:
            response = web.Response()
        seen.append(
            (own._current_request is request, own._request_in_progress, len(own._messages), own._upgraded)
        )
        return response

    upgrade = b"Upgrade: websocket\r\nConnection: upgrade\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: "
    async with server(answer) as url:
        reader, writer = await asyncio.open_connection("127.0.0.1", int(url.rpartition(":")[2]))
        writer.write(b"GET / HTTP/1.1\r\nHost: a\r\n\r\n" * 2)
        for _ in range(2):
            await reader.readuntil(b"\r\n\r\n")
        idle, task = protocols[0], protocols[0]._task_handler
        assert (idle._current_request, idle._request_in_progress, task.done()) == (None, False, False)
        writer.write(b"GET /socket HTTP/1.1\r\nHost: a\r\n" + upgrade + b"A" * 22 + b"==\r\n\r\n")
        await reader.readuntil(b"\r\n\r\n")
        writer.close()
        await asyncio.wait([task])
    assert seen == [(True, True, 1, False), (True, True, 0, False), (True, True, 0, True)]
