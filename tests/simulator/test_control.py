import asyncio
import signal
import sys
from pathlib import Path

import aiohttp
import pytest

from gateway.simulator import Options
from gateway.simulator.station import ACTIONS


async def test_a_hold_can_be_ordered_watched_and_released_over_http(api):
    await api.data("time")
    [fault] = await api.control("POST", "/faults", {"kind": "hold", "path": "issue"})
    call = asyncio.create_task(api.issue())
    assert (await api.control("GET", "/arrived?path=issue"))["acted"] is False
    assert await api.control("POST", "/release", fault) == {"released": 1}
    code = await call
    [record] = await api.control("GET", "/log?after=1")
    assert (record["seq"], record["made"], record["fields"]) == (2, code, {"taskCode": "TM-001"})


async def test_pending_faults_can_be_listed_and_withdrawn(api):
    await api.control("POST", "/faults", [{"kind": "refuse"}, {"kind": "garbled"}])
    assert [fault["kind"] for fault in await api.control("GET", "/faults")] == ["refuse", "garbled"]
    await api.control("DELETE", "/faults")
    assert await api.issue()


async def test_other_actors_and_switches_work_over_http(api, clock):
    await api.control("POST", "/options", {"patrol_seconds": "inf"})
    [code] = (await api.control("POST", "/actions/issue", {"task_code": "TM-001"}))["result"]
    clock.now += 1000
    await api.control("POST", "/actions/finish", {"code": code})
    [run] = await api.control("GET", "/patrols?task_code=TM-001")
    assert (run["status"], run["issuedBy"], run["endTime"]) == ("1", "other", "2026-03-02 10:16:40")


async def test_the_description_has_addresses_and_no_secrets(api, sim):
    description = await api.control("GET", "")
    assert description["onvif_urls"]["CAM-002"] == sim.onvif_url("CAM-002")
    assert "sim-secret" not in str(description)


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/faults", {"kind": "explode"}, "kind"),
        ("/faults", {"kind": "refuse", "path": "isue"}, "isue"),
        ("/faults", {"kind": "refuse", "second": 1}, "second"),
        ("/options", {"null_issue_data": True, "page_order": "sideways"}, "page_order"),
        ("/options", {"robots": 9}, "robots"),
        ("/options", {"speed": 9}, "speed"),
        ("/actions/finish", {"code": "nothing"}, "nothing"),
        ("/actions/seed_history", {"count": "many"}, "count"),
        ("/actions/robot", {}, "seed_history"),
    ],
)
async def test_bad_control_input_is_named_and_changes_nothing(api, sim, path, body, named):
    assert named in (await api.control("POST", path, body, status=400))["error"]
    assert (sim.pending_faults, sim.options.null_issue_data) == ([], False)


def test_the_manual_names_every_option_and_action():
    manual = (Path(__file__).parents[2] / "docs/simulator.md").read_text()
    assert [name for name in [*Options.model_fields, *ACTIONS] if f"`{name}" not in manual] == []


async def simulate(*arguments):
    pipe = asyncio.subprocess.PIPE
    command = [sys.executable, "-m", "gateway.simulator", *map(str, arguments)]
    return await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe)


async def test_the_command_prints_its_url_and_ends_on_sigterm(tmp_path):
    options = tmp_path / "options.toml"
    options.write_text('robots = 7\naccess_token = "overridden"\r\n', encoding="utf-8-sig")
    process = await simulate("--port", 0, "--token", "mine", "--options", options)
    try:
        url = (await process.stdout.readline()).decode().strip()
        async with (
            aiohttp.ClientSession(headers={"X-Access-Token": "mine"}) as session,
            session.post(f"{url}/remoteApi/dogPage", json={}) as response,
        ):
            assert (await response.json())["data"]["total"] == 7
    finally:
        process.send_signal(signal.SIGTERM)
        _, errors = await process.communicate()
    assert (process.returncode, errors) == (0, b"")


async def test_a_port_in_use_stops_the_command_with_one_line(sim):
    process = await simulate("--port", sim.port)
    _, errors = await process.communicate()
    [line] = errors.decode().splitlines()
    assert (process.returncode, "--port" in line) == (2, True)
