"""Clients that others' tools make or configure, against a real gateway. `run` builds them and starts this."""

import asyncio
import json
import os
from asyncio.subprocess import PIPE
from datetime import datetime
from pathlib import Path

import pytest
from aiohttp import web

from gateway.api.openapi.examples import REQUESTS
from gateway.api.table import ROUTES
from tests.site import eventually

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".cache/clients"
JAVA = ("java", "-XX:TieredStopAtLevel=1", "-cp", f"{CACHE}/java/classes:{CACHE}/java/dependency/*")
TAGS = {route.operation_id: route.tag for route in ROUTES}

pytestmark = pytest.mark.real_time  # The clients are other processes.


@pytest.fixture(params=["python", "java"])
def drive(request, tmp_path):
    program = {
        "python": (CACHE / "venv/bin/python", HERE / "drive.py"),
        "java": (*JAVA, f"-Djava.io.tmpdir={tmp_path}", "Drive"),
    }[request.param]

    async def run(site, *calls):
        """Each call is an operation id, a body and parameters."""
        listed = [json.dumps([[TAGS[call[0]], *call] for call in calls])] if calls else []
        env = os.environ | {"PYTHONPATH": str(CACHE / "python")}
        child = await asyncio.create_subprocess_exec(
            *program, site.url, site.tokens["operator"], *listed, stdout=PIPE, stderr=PIPE, env=env
        )
        output, errors = await child.communicate()
        assert child.returncode == 0, errors.decode()
        return json.loads(output)

    return run


def told(value):
    """Without the differences that carry no meaning: null, empty or missing, and how a time is spelt."""
    if isinstance(value, dict):
        kept = value.keys() - {"searchCount", "optimizeCountSql"}  # Page internals that are not documented.
        if "taskExecuteCode" in value:  # Without a broker, each read has a time of its own.
            kept.discard("publishedAt")
        return {name: told(value[name]) for name in kept if value[name] not in (None, [], {})}
    if isinstance(value, list):
        return [told(item) for item in value]
    if isinstance(value, str) and value[10:11] == "T":
        return datetime.fromisoformat(value)
    return value


async def test_a_query_a_download_a_healed_command_and_a_verdict(site, drive):
    site.fault("drop_after", "issue")
    site.fault("drop_after", "controlDog")
    robots = (await site.call("dogPage", {"pageSize": 2})).data["records"]

    read = await drive(site)

    [patrol] = site.sim.patrols("TM-001")
    assert read == {
        "robots": [robot["dogCode"] for robot in robots],
        "sha256": site.sim.station.file("map/DOG-001.bin", 1).sha256(),
        "patrol": [patrol.code, "applied"],
        "problem": [504, "RESULT_UNKNOWN", True],
        "verdict": ["applied", "现场已确认"],
    }
    assert [len(site.sim.arrivals(path)) for path in ("issue", "controlDog")] == [1, 1]


async def test_every_query_and_the_ledger_are_read_without_loss(start_site, drive):
    site = await start_site(sim={"charge_seconds": 0})  # No robot moves between the two readings.
    site.fault("drop_after", "issue")
    healed = await site.call("issue", {"taskCode": "TM-001"})
    site.sim.station.finish(healed.data)
    site.sim.station.raise_alarm("DOG-001", "A-1", "电量低")
    await site.call("issue", {"taskCode": "none such"})
    site.sim.station.freeze_position("DOG-001")
    drive_id = (await site.post("/v1/drives", {"robot": "DOG-002"})).json["id"]
    await site.call("issue", {"taskCode": "TM-002"})
    lockout = (await site.post("/v1/lockouts", {"reason": "检修", "stop": True})).json["id"]
    bodies = REQUESTS | {"pageTaskPointResults": {"taskExecuteCode": healed.data}, "pageDogAlarms": None}
    queries = [
        route for route in ROUTES if route.tag == "queries" and route.name not in ("time", "result/resource")
    ]
    gets = {
        "listEntries": ("/v1/ledger", {}),
        "getEntry": (f"/v1/ledger/{healed.id}", {"id": healed.id}),
        "listEvents": ("/v1/events", {}),
        "getRun": (f"/v1/runs/{healed.data}", {"code": healed.data}),
        "listResults": (f"/v1/results?taskExecuteCode={healed.data}", {"taskExecuteCode": healed.data}),
        "listLockouts": ("/v1/lockouts", {}),
        "getLockout": (f"/v1/lockouts/{lockout}", {"id": lockout}),
        "getDrive": (f"/v1/drives/{drive_id}", {"id": drive_id}),
        "getHealth": ("/health", {}),
    }

    read = await drive(
        site,
        *[(route.operation_id, bodies[route.operation_id], {}) for route in queries],
        *[(operation_id, None, parameters) for operation_id, (_, parameters) in gets.items()],
    )

    real = [await site.call(route.name, bodies[route.operation_id]) for route in queries]
    real += [await site.get(path) for path, _ in gets.values()]
    for answer, reply in zip(read, real, strict=True):
        assert told(answer) == told(reply.json)


async def test_every_command_is_sent_and_its_envelope_read(site, drive):
    commands = [route for route in ROUTES if route.tag == "commands"]
    read = await drive(site, *[(route.operation_id, REQUESTS[route.operation_id], {}) for route in commands])
    assert [answer["success"] for answer in read] == [
        site.sim.arrivals(route.name)[0].accepted for route in commands
    ]
    assert {answer["success"] for answer in read} == {True, False}


async def test_a_command_can_be_left_to_run(site, drive):
    site.fault("hold", "issue")
    [answer] = await drive(site, ("issueTask", REQUESTS["issueTask"], {"prefer": "respond-async"}))
    assert not answer.get("success")  # Python reads the entry; Java, an empty envelope.
    assert (await site.sim.arrived("issue")).fields == REQUESTS["issueTask"]


LOOSE = {
    "dogPage": {
        "success": "true",
        "code": "200",
        "traceId": "not in the document",
        "data": {
            "total": "1",
            "pages": "",
            "orders": [],
            "records": [{"dogCode": 7, "port": 9100, "ip": None}],
        },
    },
    "roadMapList": {"success": True, "code": 200, "data": [{"moveDisable": 1}, {"moveDisable": None}, {}]},
    "taskPage": {"success": True, "code": 200, "data": {"records": None}},
    "taskModelByCode": {"success": False, "code": 50000, "msg": None, "data": None},
    "ptzReset": {"success": True, "code": 200, "data": {"accepted": True}},
}


async def test_nulls_unknown_fields_and_the_platforms_loose_types_are_read(start_site, drive):
    async def answer(request):
        return web.json_response(LOOSE.get(request.match_info["path"], {}))

    app = web.Application()
    app.router.add_post("/remoteApi/{path}", answer)
    platform = web.AppRunner(app)
    await platform.setup()
    try:
        await web.TCPSite(platform, "127.0.0.1", 0).start()
        site = await start_site(platform={"url": f"http://127.0.0.1:{platform.addresses[0][1]}"})
        names = ("pageDogs", "listRoadMaps", "pageTasks", "getTemplate", "resetPtz")
        robots, edges, tasks, template, reset = await drive(
            site, *[(name, REQUESTS[name], {}) for name in names]
        )
    finally:
        await platform.cleanup()

    # Java converts each value to its declared type, and Python hands it on as it came.
    [robot] = robots["data"]["records"]
    seen = [robots["success"], robots["code"], robots["data"]["total"], robot["dogCode"], robot["port"]]
    assert [str(value).lower() for value in seen] == ["true", "200", "1", "7", "9100"]
    assert [edge.get("moveDisable") for edge in edges["data"]] == [True, None, None]
    assert not tasks["data"].get("records")
    assert told(template) == {"success": False, "code": 50000}
    assert reset["data"] == {"accepted": True}


async def test_okhttp_as_the_vendor_sets_it_sees_an_unknown_result_as_its_own_timeout(start_site, logs):
    site = await start_site(commands={"wait": 5, "reply_timeout": 60})
    child = await asyncio.create_subprocess_exec(
        *JAVA, "LikeVendorSdk", site.url, site.tokens["service"], stdin=PIPE, stdout=PIPE
    )

    async def call(path, body):
        child.stdin.write(f"{path} {json.dumps(body)}\n".encode())
        return json.loads(await child.stdout.readline())

    try:
        # This leaves a connection in the pool, which is where OkHttp is likeliest to send again unasked.
        refused = await call("issue", {"taskCod": "TM-001"})
        assert (refused["status"], refused["envelope"]["success"], refused["envelope"]["code"]) == (
            200,
            False,
            400,
        )

        site.fault("slow_reply", "issue")
        site.fault("502_before", "taskPage", count=None)
        assert await call("issue", {"taskCode": "TM-001"}) == {"exception": "SocketTimeoutException"}
        await eventually(lambda: b"RESULT_UNKNOWN" in logs.getvalue())
        assert (await call("time", {}))["envelope"]["success"] is True
        calls = [line for line in map(json.loads, logs.getvalue().splitlines()) if line["event"] == "call"]
        assert [line["code"] for line in calls if line["operation"] == "issue"] == [
            "INVALID_REQUEST",
            "RESULT_UNKNOWN",
        ]

        site.sim.release()
        await eventually(lambda: site.entries(state="succeeded"))
        retried = await call("issue", {"taskCode": "TM-001"})
        assert [run.code for run in site.sim.patrols("TM-001")] == [retried["envelope"]["data"]]
        assert len(site.sim.arrivals("issue")) == 1

        site.fault("drop_before", "dogPage")
        assert await call("dogPage", {}) == {"exception": "SocketException"}
    finally:
        child.stdin.close()
        await child.wait()
