"""A lockout refuses every command but a stop for its robot, and nothing fires when it is released."""

import asyncio

import pytest

from gateway.store.backup import back_up
from gateway.store.database import Database
from gateway.store.restore import restore
from tests.rules.support import (
    CANCEL_CHARGE,
    CHARGE,
    CREATE,
    FAR,
    RESET,
    activity,
    control,
    ledger_away,
    not_sent,
    on_run,
    patrols,
    sent,
    standby_of,
)
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, PAN, PAN_STOP, eventually

OTHERS_ISSUE = ("issue", {"taskCode": "TM-002"})


async def lock(site, robot="DOG-001", caller="other", reason="Work in bay 3", **more):
    reply = await site.post("/v1/lockouts", {"robot": robot, "reason": reason, **more}, caller=caller)
    assert reply.status == 201, reply.body
    return reply.json


async def release(site, lockout, caller="other"):
    return (await site.request("DELETE", f"/v1/lockouts/{lockout['id']}", caller=caller)).status


async def in_force(site):
    return [each["id"] for each in (await site.get("/v1/lockouts", caller="reader")).json["items"]]


async def events(site, kind):
    return [each["data"] for each in (await site.get("/v1/events", params={"type": kind})).json["items"]]


def commands(site):
    return [each.path for each in site.sim.log if each.changed]


@pytest.mark.parametrize("robot", ["DOG-001", None])
async def test_every_command_for_the_robot_is_refused_and_its_stops_and_queries_pass(site, robot):
    run = (await site.call(*ISSUE)).data
    await site.call(*on_run(run, 2))
    await lock(site, robot)
    before = commands(site)
    joint, deletion = {"taskCode": "TM-JOINT"}, {"taskCodes": ["TM-002", "TM-001"]}
    for command in (
        *(FORWARD, FAR, CHARGE, control(15), control(6, 1, "1"), control(99), PAN, RESET, on_run(run, 3)),
        *(ISSUE, ENABLE, CREATE, ("issue", joint), ("removeTaskModelByCodes", deletion)),
        ("controlDog", FORWARD[1] | {"dogCode": "dog-001"}),
    ):
        reply = await site.call(*command)
        assert (reply.status, reply.code, reply.outcome) == (409, "LOCKED_OUT", "not_sent"), command
        assert f"other has locked out {robot or 'the site'} (Work in bay 3)" in reply.json["detail"]
    assert commands(site) == before
    for stop in (HALT, CANCEL_CHARGE, PAN_STOP, DISABLE, on_run(run, 4)):
        assert (await site.call(*stop)).outcome == "succeeded"
    assert (await site.call("dogPos", {"dogCode": "DOG-001"})).data
    assert (await site.call(*OTHERS_ISSUE)).status == (200 if robot else 409)


async def test_a_command_whose_robot_cannot_be_told_is_refused_and_keeps_its_key(site):
    await lock(site)
    assert (await site.call(*on_run("TE-NONE", 3))).code == "LOCKED_OUT"
    site.fault("502_before", "taskModelByCode")
    refused = await site.call(*OTHERS_ISSUE, key="round")
    assert (refused.code, patrols(site, "TM-002")) == ("LOCKED_OUT", [])
    assert "did not tell which robot" in refused.json["detail"]
    assert (await site.call(*OTHERS_ISSUE, key="round")).outcome == "succeeded"


async def test_lockouts_stack_and_only_their_owner_or_an_operator_releases_one(site):
    first, second = await lock(site), await lock(site, caller="service")
    assert [await release(site, first, who) for who in ("service", "reader", "other", "other")] == [
        *(403, 403, 204, 204)
    ]
    await asyncio.sleep(600)
    assert (await in_force(site), (await site.call(*FORWARD)).code) == ([second["id"]], "LOCKED_OUT")
    assert await release(site, second, "operator") == 204
    assert (await site.call(*FORWARD)).outcome == "succeeded"
    record = (await site.get("/v1/lockouts?released=true")).json["items"]
    assert [(each["placedBy"], each["releasedBy"]) for each in record] == [
        *(("service", "operator"), ("other", "other"))
    ]
    assert [len(await events(site, kind)) for kind in ("lockout.placed", "lockout.released")] == [2, 2]


@pytest.mark.parametrize("restarts", [False, True])
async def test_nothing_fires_on_release(site, restarts):
    await not_sent(site, ISSUE, key="before")
    await not_sent(site, OTHERS_ISSUE, key="another robot's")
    lockout = await lock(site)
    assert (await site.call(*CHARGE, key="during")).code == "LOCKED_OUT"
    await asyncio.sleep(5)
    await release(site, lockout)
    if restarts:
        await site.restart()
    unseen = await site.call(*FAR, key="unseen", headers={"First-Try-Age": "4"})
    retries = [await site.call(*ISSUE, key="before"), await site.call(*CHARGE, key="during"), unseen]
    assert [reply.code for reply in retries] == ["LOCKED_OUT"] * 3
    assert all("other had locked out" in reply.json["detail"] for reply in retries)
    assert commands(site) == []
    site.fault("502_before", "taskModelByCode")
    assert (await site.call(*OTHERS_ISSUE, key="another robot's")).code == "NOT_SENT"
    assert (await site.call(*OTHERS_ISSUE, key="another robot's")).outcome == "succeeded"
    assert (await site.call(*ISSUE, key="after")).outcome == "succeeded"


async def test_a_command_that_waits_for_its_turn_is_refused_at_once(site):
    site.fault("hold", "setPosToDog", seconds=5)
    first = asyncio.create_task(site.call(*FAR))
    await asyncio.sleep(0.5)
    waiting = asyncio.create_task(site.call(*CHARGE))
    await asyncio.sleep(0.5)
    lockout = await lock(site)
    assert (await asyncio.wait_for(waiting, 1)).code == "LOCKED_OUT"
    assert [(each["action"], each["state"]) for each in lockout["notHeld"]["commands"]] == [
        ("go_to", "sending")
    ]
    await first


@pytest.mark.parametrize(("command", "code"), [(FAR, "LOCKED_OUT"), (ISSUE, "NOT_SENT")])
async def test_a_command_that_is_connecting_is_held_back(site, monkeypatch, command, code):
    send, connecting, placed = site.gateway.platform.send, asyncio.Event(), asyncio.Event()

    async def slowly(*arguments, **options):
        connecting.set()
        await placed.wait()
        return await send(*arguments, **options)

    monkeypatch.setattr(site.gateway.platform, "send", slowly)
    call = asyncio.create_task(site.call(*command, key="k"))
    await connecting.wait()
    await lock(site)
    placed.set()
    assert ((await call).code, (await site.call(*command, key="k")).code) == (code, "LOCKED_OUT")
    assert sent(site, command) == 0


async def test_a_retry_is_still_told_what_its_first_try_did(site):
    run = (await site.call(*ISSUE, key="k")).data
    await lock(site)
    assert (await site.call(*ISSUE, key="k")).data == run


async def test_it_survives_a_takeover_and_a_restore_of_an_older_backup(site, tmp_path):
    released = await lock(site, "DOG-002")
    await back_up(site.gateway.database, tmp_path / "backup.db")
    await release(site, released)
    lockout = await lock(site)
    async with standby_of(site) as standby:
        assert await in_force(standby) == [lockout["id"]]
        await site.stop()
        await eventually(lambda: not standby.gateway.instance.is_standby)
        assert (await standby.call(*FORWARD)).code == "LOCKED_OUT"
    database = Database(site.settings.database)
    await eventually(lambda: restore(database, tmp_path / "backup.db"))
    await database.close()
    await site.start()
    await site.post("/v1/restore/acknowledge")
    assert (await in_force(site), (await site.call(*FORWARD)).code) == ([lockout["id"]], "LOCKED_OUT")


async def test_the_answer_says_what_it_cannot_hold(site):
    running, queued = [(await site.call(*ISSUE, key=key)).data for key in "ab"]
    await site.call(*OTHERS_ISSUE)
    lost = await site.lose("drop_before", *PAN)
    await site.lose("drop_before", "cameraCtrl", PAN[1] | {"cameraCode": "CAM-002"})
    await site.call("switchTaskModelStatus", {"taskCode": "TM-PERIODIC", "isEnable": 1})
    lockout = await lock(site)
    found = lockout["notHeld"]
    assert [each["id"] for each in found["commands"]] == [lost]
    assert {(running, "running"), (queued, "queued")} <= {(e["code"], e["status"]) for e in found["runs"]}
    assert {robot for each in found["runs"] for robot in each["robots"]} == {"DOG-001"}
    assert (found["incomplete"], activity(site)) == (False, "patrol")
    assert any("no physical lockout" in each for each in lockout["warnings"])
    whole_site = (await lock(site, None))["notHeld"]
    assert "TM-PERIODIC" in [each["code"] for each in whole_site["plans"]]
    assert "TM-001" not in [each["code"] for each in whole_site["plans"]]


@pytest.mark.parametrize("robot", ["DOG-001", None])
async def test_stop_pauses_the_run_and_cancels_motion_and_terminates_nothing(site, robot):
    run = (await site.call(*ISSUE)).data
    other = (await site.call(*OTHERS_ISSUE)).data
    lockout = await lock(site, robot, stop=True)
    statuses = [site.sim.station.execution(code).status.name for code in (run, other)]
    assert statuses == ["PAUSED", "RUNNING" if robot else "PAUSED"]
    assert (activity(site), sent(site, HALT)) == ("rest", 1)
    assert {(each["action"], each["state"]) for each in lockout["stops"]} == {
        *(("pause", "succeeded"), ("cancel_motion", "succeeded"))
    }
    assert any("may itself move the robot" in each for each in lockout["warnings"])
    assert not any("Not every stop" in each for each in lockout["warnings"])
    await asyncio.sleep(70)
    assert await events(site, "lockout.breached") == []


async def test_during_an_outage_it_holds_and_its_stops_follow(site):
    await site.call(*ISSUE)
    site.fault("outage")
    await asyncio.sleep(0.01)
    lockout = await lock(site, stop=True)
    assert lockout["notHeld"]["incomplete"]
    assert [each[:14] for each in lockout["warnings"][:2]] == ["Not every stop", "The platform c"]
    await asyncio.sleep(20)
    site.sim.end_outage()
    await eventually(lambda: activity(site) == "rest" and sent(site, HALT), 20)


async def test_without_the_ledger_it_is_refused_and_its_stops_go(site):
    await site.call(*FAR)
    async with ledger_away(site):
        reply = await site.post("/v1/lockouts", {"robot": "DOG-001", "reason": "Fire", "stop": True})
        assert (reply.code, activity(site)) == ("LEDGER_UNAVAILABLE", "rest")
        assert "may not hold" in reply.json["detail"]


@pytest.mark.parametrize("how", ["begins", "is resumed", "comes and goes during a restart"])
async def test_a_run_of_a_locked_robot_raises_one_alert(site, how):
    station = site.sim.station

    def issue(template="TM-001"):
        return station.scheduler.issue(station.templates.get(template), "caller")[0]

    if how == "is resumed":
        station.patrols.pause(run := issue())
    await asyncio.sleep(2)
    lockout = await lock(site)
    await asyncio.sleep(12)
    issue("TM-002")
    if how == "is resumed":
        station.patrols.resume(run)
    elif how == "begins":
        run = issue()
    else:
        await site.stop()
        station.patrols.finish(run := issue())
        await site.start()
    await asyncio.sleep(6)
    assert [(each["id"], each["run"]) for each in await events(site, "lockout.breached")] == [
        (lockout["id"], run.code)
    ]
    await site.restart()
    await asyncio.sleep(70)
    assert len(await events(site, "lockout.breached")) == 1
    assert (await site.get(f"/v1/lockouts/{lockout['id']}")).json["breaches"] == [run.code]


async def test_a_robot_is_taken_as_people_name_it_and_a_misspelt_one_is_refused(site):
    name = site.sim.station.robots["DOG-001"].yard.name
    for typed in (" dog-001 ", name.upper()):
        assert (await lock(site, typed))["robot"] == "DOG-001"
    for typed in ("DOG-01", "", " "):
        reply = await site.post("/v1/lockouts", {"robot": typed, "reason": "Work"})
        assert (reply.status, reply.json["errors"][0]["field"]) == (400, "robot")
    assert len(await in_force(site)) == 2


async def test_each_of_its_stops_has_a_request_id_of_its_own(site):
    await site.call(*ISSUE)
    body, headers = {"reason": "Fire", "stop": True}, {"X-Request-Id": "alarm"}
    await site.post("/v1/lockouts", body, headers=headers)
    names = [each.request_id for path in ("taskCtrl", "controlDog") for each in site.sim.arrivals(path)]
    assert len(set(names)) == len(names) > 2
    assert all(name.startswith("alarm+") for name in names)


async def test_a_refused_key_stays_refused_and_needs_no_read(site):
    lockout = await lock(site)
    refused = await site.call(*ISSUE, key="k")
    await release(site, lockout)
    site.fault("502_before", "taskModelByCode")
    again = await site.call(*ISSUE, key="k")
    assert (again.code, again.id) == ("LOCKED_OUT", refused.id)


async def test_a_run_that_was_under_way_already_is_no_breach(site):
    await site.call(*ISSUE)
    await asyncio.sleep(2)
    await lock(site)
    await asyncio.sleep(12)
    assert (activity(site), await events(site, "lockout.breached")) == ("patrol", [])


async def test_another_robots_command_that_has_no_time_left_to_be_checked_may_be_retried(site, monkeypatch):
    await lock(site)
    recall = site.gateway.commands._recall

    async def slowly(call):
        await recall(call)
        await asyncio.sleep(site.settings.commands.wait)

    monkeypatch.setattr(site.gateway.commands, "_recall", slowly)
    assert (await site.call(*OTHERS_ISSUE, key="round")).code == "NOT_SENT"
