import hashlib

import aiohttp
import pytest

from gateway.simulator import Fault


@pytest.mark.parametrize(
    ("offset", "text"),
    [(0, "2026-03-02T10:00"), (42, "2026-03-02T10:00:42"), (0.25, "2026-03-02T10:00:00.250")],
)
async def test_time_is_local_and_in_javas_form(api, sim, offset, text):
    sim.options.clock_offset_seconds = offset
    assert await api.data("time") == text


async def test_the_inventory_hangs_together(api):
    [robot] = (await api.data("dogPage", dogName="north"))["records"]
    mine = {"dogCode": robot["dogCode"]}
    nodes = {node["nodeCode"] for node in await api.data("nodeList", **mine)}
    edges = {edge["edgeCode"]: edge for edge in await api.data("roadMapList", **mine)}
    docks = {dock["dockCode"]: dock for dock in await api.data("dockList", **mine)}
    points = (await api.data("pointPage", **mine))["records"]
    [area] = (await api.data("maintainAreaPage", **mine))["records"]
    [chart] = await api.data("mapList", **mine)

    assert {edges[docks[point["dockCode"]]["edgeCode"]]["edgeEndNode"] for point in points} == nodes
    assert area["pointCodes"] in {point["pointCode"] for point in points}
    assert len(await api.download(chart["mapFileName"], type=1)) == 200_000


async def test_streams_come_in_a_short_page_with_their_passwords(api):
    page = await api.data("streamPage", bindDeviceCode="DOG-002")
    [stream] = page["records"]
    assert set(page) == {"records", "total"}
    assert f"operator:{stream['password']}@" in stream["streamUrl"]


@pytest.mark.parametrize(("switch", "success"), [("failure", False), ("null", True)])
async def test_the_not_found_answer_is_a_switch(api, sim, switch, success):
    sim.options.not_found = switch
    envelope = await api.envelope("taskModelByCode", taskCode="nothing")
    assert (envelope["success"], envelope["data"]) == (success, None)
    assert "does not exist" in await api.refusal("issue", taskCode="nothing")


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        ("issue", {"taskCode": " "}, "taskCode"),
        ("issue", {"taskCode": ["TM-001"]}, "taskCode"),
        ("taskPage", {"pageNo": "x"}, "pageNo"),
        ("taskPage", {"patrolStartTime": "2026-03-02 10:00:00"}, "patrolStartTime"),
        ("batchCancelTask", {"taskExecuteCodeList": "a,b"}, "taskExecuteCodeList"),
        ("setPosToDog", {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "x": "NaN", "y": "0"}, "x"),
    ],
)
async def test_a_bad_field_is_named(api, path, fields, named):
    assert (await api.refusal(path, **fields)).startswith(named)


async def test_calls_that_are_no_operation_are_logged_too(api, sim):
    for path, body, status in [("sign", "{}", 404), ("issue", "[", 400)]:
        url, headers = f"{sim.url}/remoteApi/{path}", {"Content-Type": "application/json"}
        async with api.session.post(url, data=body, headers=headers) as response:
            assert response.status == status
    assert [(arrival.path, arrival.acted) for arrival in sim.log] == [("sign", False), ("issue", False)]


@pytest.mark.parametrize("framing", ["length", "chunked", "close"])
@pytest.mark.parametrize("size", [0, 1, 65_536, 3_000_001])
async def test_a_file_arrives_whole(api, sim, framing, size):
    sim.options.download_framing = framing
    sim.station.add_file("big.bin", size)
    content = await api.download("big.bin")
    assert (len(content), hashlib.sha256(content).hexdigest()) == (size, sim.station.file("big.bin").sha256())


async def test_a_huge_file_starts_at_once_and_can_be_abandoned(api, sim):
    sim.station.add_file("huge.bin", 2**40)
    async with api.post("result/resource", filePath="huge.bin", type=2) as response:
        assert response.content_length == 2**40
        assert await response.content.readexactly(65_536) == next(sim.station.file("huge.bin").chunks())
    assert await api.data("time")


@pytest.mark.parametrize("framing", ["length", "chunked"])
async def test_a_download_can_be_cut_and_then_changed(api, sim, framing):
    sim.options.download_framing = framing
    sim.station.add_file("a.bin", 300_000)
    sim.order(Fault("cut_download", after_bytes=1000))
    sim.order(Fault("changed_download"))
    with pytest.raises(aiohttp.ClientPayloadError):
        await api.download("a.bin")
    changed, original = await api.download("a.bin"), await api.download("a.bin")
    assert original == sim.station.file("a.bin").read()
    assert len(changed) == len(original)
    assert changed[:100] != original[:100]


async def test_a_cut_download_without_framing_looks_whole(api, sim):
    sim.options.download_framing = "close"
    sim.order(Fault("cut_download", after_bytes=70_000))
    assert await api.download("map/DOG-001.bin", 1) == sim.station.file("map/DOG-001.bin", 1).read()[:70_000]
