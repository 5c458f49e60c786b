"""Large replies are taken apart in another process, by the same rules as small ones."""

import asyncio
import json
import signal
import sys

import pytest
from aiohttp import web

from gateway.platform import envelopes, memory
from gateway.platform.errors import NoMemory, Unreadable
from gateway.platform.worker import QUICK, Worker
from tests.operations.support import envelope, server
from tests.site import HALT, eventually

TOKEN = "hush7Q-token"
CAMERA = {"code": "CAM-001", "password": "hunter2", "streamUrl": "rtsp://me:hunter2@cam/live?channel=1&k=abc"}
PUBLIC = {"code": "CAM-001", "streamUrl": "rtsp://cam/live?channel=1"}
ROWS = 4000
LARGE = envelope("x" * QUICK)


@pytest.fixture
async def large_site(start_site):
    bodies = {
        "streamPage": envelope([CAMERA] * ROWS),
        "taskPage": LARGE,
        "dogPage": envelope("x" * 200_000),
        "alarmPage": envelope([f"{'x' * 99} {TOKEN}"] * ROWS).decode().encode("utf-16"),
        "modelPage": LARGE[:-1],
        "ptzReset": json.dumps({"success": False, "code": 5, "msg": f"{TOKEN} {'x' * QUICK}"}).encode(),
    }

    async def answer(call):
        return web.Response(body=bodies.get(call.path.rpartition("/")[2]) or envelope(1))

    async with server(answer) as url:
        yield await start_site(platform={"url": url, "access_token": TOKEN}, plugins={})


@pytest.mark.real_time
async def test_large_replies_lose_their_secrets_and_a_stop_does_not_wait_for_them(large_site):
    site, worker = large_site, large_site.gateway.platform.worker
    assert (await site.call("dogPage")).status == 200 and worker.process is None
    assert (await site.call("taskPage")).body == LARGE

    worker.process.send_signal(signal.SIGSTOP)
    cameras = asyncio.create_task(site.call("streamPage"))
    await eventually(lambda: site.gateway.platform.callers_waiting)
    assert (await site.call(*HALT)).outcome == "succeeded" and not cameras.done()
    worker.process.send_signal(signal.SIGCONT)
    assert (await cameras).json["data"] == [PUBLIC] * ROWS

    assert (await site.call("alarmPage")).json["data"] == [f"{'x' * 99} <redacted>"] * ROWS
    assert (await site.call("modelPage")).code == "PLATFORM_ERROR"
    refused = await site.call("ptzReset", {"cameraCode": "CAM-001"})
    assert (await site.entry(refused.id))["reply"]["msg"].startswith("<redacted> xxx")
    assert await next(iter(site.gateway.sites.values())).query("streamPage") == [PUBLIC] * ROWS


@pytest.mark.real_time
async def test_the_process_outlives_sigterm_is_replaced_if_it_dies_and_ends_with_its_input(monkeypatch):
    monkeypatch.setattr(memory, "_caps", lambda: [memory.Cap(2**40, memory._RESIDENT)])
    worker = Worker()
    try:
        with pytest.raises(Unreadable):
            await worker.take_apart(envelopes.parse, LARGE[:-1])
        first = worker.process
        first.terminate()
        assert await worker.scan(len, LARGE) == len(LARGE) and worker.process is first

        with_it = memory.room()
        with monkeypatch.context() as patch:
            patch.setattr(memory, "children", set())
            assert memory.room() > with_it + 10**7

        with pytest.raises(NoMemory):
            await worker.scan(sys.exit, LARGE)

        assert await worker.scan(len, LARGE) == len(LARGE)
        worker.process.stdin.close()
        await asyncio.to_thread(worker.process.wait)
    finally:
        worker.close()
    assert not memory.children
