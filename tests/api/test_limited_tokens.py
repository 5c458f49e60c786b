"""Tokens that are limited to robots and operations, through the API."""

import asyncio

import pytest

from gateway.simulator.commands import COMMANDS
from policies.rights import Role
from policies.timing import STOP_PATIENCE
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP, eventually
from tests.virtual_time import Stopwatch

SDK = {"User-Agent": "station-openapi-java/1.0"}
DELETE = ("removeTaskModelByCodes", {"taskCodes": ["TM-001"]})


@pytest.fixture
async def site(start_site):
    site = await start_site()
    await site.add_token("north", robots=("dog-001",))
    await site.add_token("south", robots=("DOG-002",))
    return site


def sent(site):
    return [arrival.path for arrival in site.sim.log if arrival.path in COMMANDS]


def control(run, command):
    return "taskCtrl", {"taskExecuteCode": run, "command": command}


def cancel(*runs):
    return "batchCancelTask", {"taskExecuteCodeList": [*runs]}


async def test_every_command_passes_for_the_tokens_robot_and_for_no_other(site):
    run = (await site.call(*ISSUE)).data
    commands = [
        *(control(run, command) for command in (2, 3, 4)),
        *(cancel(run), DISABLE, ENABLE, ISSUE, FORWARD, HALT, PAN, PAN_STOP),
        ("ptzReset", {"cameraCode": "CAM-001"}),
        ("chargeCtrl", {"dogCode": "DOG-001", "command": 1}),
        ("setPosToDog", {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "x": 1, "y": 0}),
        ("onlySaveTaskModel", {"taskName": "New", "pointCodes": "P-001-1,P-001-2"}),
        DELETE,
    ]
    assert {operation for operation, _ in commands} == set(COMMANDS)
    for number, command in enumerate(commands):
        before = sent(site)
        refused = await site.call(*command, caller="south")
        assert (refused.status, refused.code, sent(site)) == (403, "FORBIDDEN", before), command
        assert "limited to the robots DOG-002, and this is for DOG-001" in refused.json["detail"]
        assert (await site.call(*command, caller="north", key=f"key-{number}")).status == 200, command
        assert sent(site) == [*before, command[0]]
    assert await site.entries(caller="south") == []
    assert (await site.call("getDogStateData", {"dogCode": "DOG-001"}, caller="south")).data
    assert 'forbidden_total{operation="taskCtrl"} 3.0' in (await site.get("/metrics")).body.decode()


async def test_a_batch_or_a_joint_patrol_is_all_or_nothing_and_an_unknown_target_is_refused(site):
    runs = [(await site.call("issue", {"taskCode": code})).data for code in ("TM-001", "TM-002")]
    for command in [
        cancel(*runs),
        cancel(runs[0], "TE-NONE"),
        control("TE-NONE", 4),
        ("removeTaskModelByCodes", {"taskCodes": ["TM-001", "TM-002"]}),
        ("issue", {"taskCode": "TM-JOINT"}),
        ("issue", {"taskCode": "TM-NONE"}),
        ("onlySaveTaskModel", {"taskName": "Both", "pointCodes": "P-001-1,P-002-1"}),
        ("ptzReset", {"cameraCode": "CAM-NONE"}),
    ]:
        assert (await site.call(*command, caller="north")).status == 403, command
    assert sent(site) == ["issue", "issue"]


async def test_operations_are_limited_without_asking_the_platform(site):
    await site.add_token("planner", operations=("issue",))
    for command in (FORWARD, HALT, PAN_STOP, DELETE):
        reply = await site.call(*command, caller="planner")
        assert f"limited to the operations issue, and this is {command[0]}" in reply.json["detail"]
    for_sdk = await site.call(*FORWARD, caller="planner", headers=SDK)
    assert (for_sdk.status, for_sdk.json["success"], for_sdk.code) == (200, False, 403)
    assert {arrival.path for arrival in site.sim.log} == {"time"}
    assert (await site.call(*ISSUE, caller="planner")).data


async def test_a_harmless_stop_waits_little_and_goes_unless_it_is_known_to_be_anothers(site):
    assert (await site.call(*PAN_STOP, caller="south")).status == 403
    site.fault("hang_before", "streamPage", count=None)
    unknown = ("cameraCtrl", PAN_STOP[1] | {"cameraCode": "CAM-003"})
    for command, caller, status, longest in [
        (PAN_STOP, "north", 200, 0.05),
        (PAN_STOP, "south", 403, STOP_PATIENCE + 0.05),
        (unknown, "south", 200, STOP_PATIENCE + 0.05),
    ]:
        with Stopwatch() as took:
            assert (await site.call(*command, caller=caller)).status == status
        assert took.seconds < longest
    assert (await site.call(*PAN, caller="north")).code == "NOT_SENT"
    assert sent(site) == ["cameraCtrl", "cameraCtrl"]


async def test_a_stop_that_waited_for_the_platform_still_knows_its_key(site):
    site.fault("slow_reply", "taskModelByCode", seconds=1, count=None)
    first = await site.call(*DISABLE, caller="north", key="once")
    await site.stop()
    await asyncio.sleep(3600)  # So that the key must be read from the database.
    await site.start()
    await eventually(lambda: not site.gateway.instance.is_standby)
    assert site.gateway.commands.ledger.current(first.id) is None
    again = await site.call(*DISABLE, caller="north", key="once")
    assert (again.id, again.headers["Idempotent-Replayed"], len(sent(site))) == (first.id, "true", 1)


async def test_a_standby_holds_stops_to_their_limits(site, start_site):
    standby = await start_site(beside=site)
    standby.tokens |= site.tokens
    assert standby.gateway.instance.is_standby
    assert (await standby.call(*PAN_STOP, caller="south", key="no")).status == 403
    assert (await standby.call(*PAN_STOP, caller="north")).json["success"]
    assert (await standby.call(*control("TE-NONE", 4), caller="north")).code == "LEDGER_UNAVAILABLE"
    assert sent(site) == ["cameraCtrl"]


@pytest.mark.parametrize("key", ["once", None])
async def test_the_retry_of_a_lost_delete_learns_that_it_worked(site, key):
    site.fault("drop_after", DELETE[0])
    lost = await site.call(*DELETE, caller="north", key=key, wait=0)
    await site.reaches(lost.id, "applied")
    retry = await site.call(*DELETE, caller="north", key=key)
    assert (retry.json["success"], retry.id, sent(site)) == (True, lost.id, [DELETE[0]])


async def test_a_twin_without_a_key_is_not_told_that_a_delete_was_forbidden(site):
    done = await site.call(*DELETE, caller="north")
    twin = await site.call(*DELETE, caller="north")
    assert (twin.status, twin.json["resultUnknown"], twin.id) == (503, True, done.id)
    await asyncio.sleep(site.settings.commands.repeat_window + 1)
    assert (await site.call(*DELETE, caller="north")).status == 403
    assert sent(site) == [DELETE[0]]


async def test_the_retry_of_a_cancel_whose_run_has_vanished_gets_its_answer(start_site):
    site = await start_site(sim={"cancelled_rows": "vanish"})
    await site.add_token("north", robots=("DOG-001",))
    await site.call(*ISSUE, key="first")
    queued = cancel((await site.call(*ISSUE, key="second")).data)
    done = await site.call(*queued, caller="north", key="once")
    await site.restart()
    retry = await site.call(*queued, caller="north", key="once")
    assert (retry.json["success"], retry.id) == (True, done.id)
    assert (await site.call(*queued, caller="north", key="new")).status == 403
    assert sent(site).count("batchCancelTask") == 1


async def test_an_outage_is_no_definite_refusal_and_costs_a_retry_no_age(site):
    site.fault("outage")
    assert (await site.call(*ISSUE, caller="north", key="stopped")).code == "NOT_SENT"
    assert (await site.call(*PAN, caller="north", key="pan")).code == "NOT_SENT"
    site.sim.end_outage()
    await site.call(*DISABLE)
    assert (await site.until_definite(*ISSUE, caller="north", key="stopped")).code == "SUPERSEDED"
    assert (await site.until_definite(*PAN, caller="north", key="pan")).json["success"]
    assert sent(site) == [DISABLE[0], "cameraCtrl"]


async def test_a_platform_that_refuses_every_call_is_no_definite_refusal(site):
    site.fault("refuse", "*", count=None)
    assert (await site.call(*ISSUE, caller="north")).code == "NOT_SENT"


async def test_a_retry_is_checked_afresh_and_not_refused_for_good_while_its_earlier_try_is_watched(site):
    lost = await site.lose("drop_before", *ISSUE, caller="north", key="once")
    await site.reaches(lost, "not_applied", within=200)
    site.sim.station.templates.get("TM-001").deleted = True
    assert (await site.call(*ISSUE, caller="north", key="once")).code == "NOT_SENT"
    assert sent(site) == ["issue"]


async def test_no_repeat_gets_around_a_limit(site):
    await site.add_token("shift", Role.OPERATOR, robots=("DOG-002",))
    site.fault("outage")
    unsent = [(await site.call(*command)).id for command in (FORWARD, HALT)]
    site.sim.end_outage()
    for entry_id in unsent:
        assert (await site.post(f"/v1/ledger/{entry_id}/repeat", caller="shift")).status == 403
    assert (await site.call(*FORWARD, caller="shift", headers={"Repeat-Of": unsent[0]})).status == 403
    assert sent(site) == []
