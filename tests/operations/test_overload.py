"""A gateway that is short of connections or memory says so, and blames nothing on the platform."""

import asyncio
import errno
import json

import pytest
from aiohttp import web

from gateway.platform import memory
from gateway.platform.errors import ConnectTimedOut
from gateway.settings import MIB
from tests.operations.support import dropped, envelope, metric, server
from tests.processes import CLI, Deployment
from tests.site import ENABLE, HALT, ISSUE, eventually

FILE = {"filePath": "map/DOG-001.bin", "type": 1}
ROWS = envelope([{"code": "x"}] * 20_000)


def statuses(site):
    """The platform's changes of status from now on."""
    seen = []
    site.gateway.links["platform"].listeners.append(lambda link: seen.append(link.status))
    return seen


@pytest.mark.parametrize(
    ("limit", "path", "body"),
    [("query_connections", "dogPage", {}), ("download_connections", "result/resource", FILE)],
)
async def test_a_full_pool_is_a_503_after_one_wait_and_no_outage(start_site, limit, path, body):
    site = await start_site(limits={limit: 1})
    seen = statuses(site)
    site.fault("hold", path)
    first = asyncio.create_task(site.call(path, body))
    await site.sim.arrived(path, 1)
    refused = await site.call(path, body)
    assert (refused.status, refused.code, refused.headers["Retry-After"]) == (503, "OVERLOADED", "1")
    assert await metric(site, "attempts_total", result="overloaded") == 1
    health = await site.get("/health")
    assert (health.status, health.json["platform"]["detail"][:10]) == (200, "Overloaded")
    site.sim.release()
    assert ((await first).status, seen) == (200, [])


async def test_a_command_that_finds_the_pool_full_is_not_sent_for_that_reason(start_site):
    site = await start_site(limits={"command_connections": 1})
    seen = statuses(site)
    site.fault("hold", "issue")
    first = asyncio.create_task(site.call(*ISSUE))
    await site.sim.arrived("issue", 1)
    refused = await site.call(*ENABLE[:1], {"taskCode": "TM-002", "isEnable": 1})
    assert (refused.code, (await site.entry(refused.id))["code"]) == ("NOT_SENT", "OVERLOADED")
    site.sim.release()
    assert ((await first).outcome, site.sim.arrivals(ENABLE[0]), seen) == ("succeeded", [], [])


async def test_a_lack_of_open_files_is_no_outage(site, monkeypatch):
    async def no_socket(*_, **__):
        raise OSError(errno.EMFILE, "Too many open files")

    seen = statuses(site)
    await site.call("time")  # The caller's own connection stands.
    monkeypatch.setattr("aiohappyeyeballs.start_connection", no_socket)
    assert ((await site.call("result/resource", FILE)).code, seen) == ("OVERLOADED", [])


async def test_timeouts_are_an_outage_only_once_nothing_else_is_answered(site):
    seen = statuses(site)
    site.fault("hang_before", "time", count=None)
    for _ in range(40):
        await site.call("dogPage")
        site.gateway.platform.on_attempt(ConnectTimedOut())
        await asyncio.sleep(1)
    assert (len(site.sim.arrivals("time")) > 3, seen) == (True, [])
    await eventually(lambda: seen == ["reconnecting"])


@pytest.fixture
async def rows_site(start_site):
    bodies = {"taskPage": ROWS, "streamPage": ROWS, "ptzReset": ROWS, "alarmPage": b"\xef\xbb\xbf" + ROWS}
    bodies["modelPage"] = ROWS.replace(b"true", b"false")

    async def answer(call):
        return web.Response(body=bodies.get(call.path.rpartition("/")[2]) or envelope(1))

    async with server(answer) as url:
        yield await start_site(platform={"url": url}, limits={"buffer_bytes": MIB}, plugins={})


@pytest.mark.parametrize(("room", "relayed"), [(0, 503), (MIB, 200)])
async def test_a_reply_is_refused_if_it_or_what_is_made_of_it_does_not_fit(
    rows_site, monkeypatch, room, relayed
):
    site, seen = rows_site, statuses(rows_site)
    monkeypatch.setattr(memory, "room", lambda: room)
    assert (await site.call("taskPage")).status == relayed
    for taken_apart in ("streamPage", "alarmPage", "modelPage"):
        assert (await site.call(taken_apart)).code == "OVERLOADED"
    assert (await site.call("ptzReset", {"cameraCode": "CAM-001"}, wait=1)).code == "RESULT_UNKNOWN"
    assert [(await site.call(*call)).outcome for call in (HALT, ENABLE)] == ["succeeded"] * 2
    assert seen == []


async def test_a_large_answer_counts_once_however_many_share_it(rows_site):
    await rows_site.call("taskPage")
    calls = (rows_site.call("taskPage", headers={"Cache-Control": "max-age=9"}) for _ in range(6))
    assert [(reply.body, reply.headers["Age"]) for reply in await asyncio.gather(*calls)] == [(ROWS, "0")] * 6
    assert not await dropped(rows_site, "memory")


def test_the_caps_of_a_control_group_and_its_parents_are_found(tmp_path):
    files = {"memory.max": 3, "a/memory.max": "max", "a/b/memory.max": 1, "memory/memory.limit_in_bytes": 2}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    caps = memory.cgroup_caps("0::/a/b\n4:memory:/docker/1\n3:cpu:/a\n", tmp_path)
    assert [cap.most for cap in caps] == [1, 3, 2]


@pytest.mark.real_time
async def test_replies_of_8_mb_do_not_end_a_gateway_with_256_mib(tmp_path):
    row = json.dumps({"taskName": "北区", "status": 3}, ensure_ascii=False).encode()
    large = b'{"success":true,"code":200,"data":[%s]}' % b",".join([row] * (7_900_000 // (len(row) + 1)))

    async def answer(call):
        return web.Response(body=large if call.path.endswith("Page") else envelope(1))

    database = f"sqlite:///{tmp_path}/ledger.db"
    async with server(answer) as url, Deployment(tmp_path, database, platform={"url": url}) as site:
        gateway = site.gateway()
        await gateway.start(("prlimit", f"--data={256 * MIB}", *CLI))
        assert (await gateway.call("taskPage")).body == large
        flood = (
            gateway.call(path, {"pageNo": n + 1}) for path in ("taskPage", "streamPage") for n in range(8)
        )
        *replies, stop, command = await asyncio.gather(*flood, gateway.call(*HALT), gateway.call(*ENABLE))
        assert {200 if reply.body == large else reply.code for reply in replies} <= {200, "OVERLOADED"}
        assert (stop.status, command.status) == (200, 200)
        assert (await gateway.call("taskPage")).body == large
