"""Placing a lockout: whatever its caller, the platform or the ledger does meanwhile, it holds and its stops go."""

import asyncio
import subprocess
import time

import pytest
from sqlalchemy import text

from gateway.store.backup import back_up
from policies.rights import Role
from tests.rules.support import FAR, activity, standby_of
from tests.rules.test_lockouts import OTHERS_ISSUE, events, in_force, lock, release
from tests.site import FORWARD, ISSUE, eventually

KEY = {"Idempotency-Key": "k"}
BODY = {"robot": "DOG-001", "reason": "Door open"}


async def test_each_call_places_its_own_unless_it_is_a_retry_or_a_guards(site):
    await site.add_token("door", Role.GUARD)
    for caller, headers, count in (("other", {}, 2), ("service", KEY, 1), ("door", {}, 1)):
        placed = [await site.post("/v1/lockouts", BODY, caller=caller, headers=headers) for _ in range(2)]
        assert len({reply.json["id"] for reply in placed}) == count, caller


async def test_a_retry_behind_a_slow_release_holds(site, monkeypatch):
    first = (await site.post("/v1/lockouts", BODY, caller="other", headers=KEY)).json
    commit, go = site.gateway.writer._commit, asyncio.Event()

    async def slowly(batch):
        await go.wait()
        await commit(batch)

    monkeypatch.setattr(site.gateway.writer, "_commit", slowly)
    releasing = asyncio.create_task(release(site, first))
    await asyncio.sleep(1)
    placing = asyncio.create_task(site.post("/v1/lockouts", BODY, caller="other", headers=KEY))
    await asyncio.sleep(1)
    go.set()
    assert (await releasing, (await placing).status, (await site.call(*FORWARD)).code) == (
        204,
        201,
        "LOCKED_OUT",
    )


@pytest.mark.parametrize("typed", ["DOG-001", "North yard", "DOG-01"])
async def test_one_whose_robot_could_not_be_checked_holds_all_until_it_is(site, typed):
    site.fault("502_before", "dogPage", count=2)
    lockout = await lock(site, typed)
    assert (lockout["isListed"], "no robot gets a command" in lockout["warnings"][0]) == (None, True)
    assert (await site.call(*OTHERS_ISSUE, key="k")).code == "NOT_SENT"
    assert (await site.call(*OTHERS_ISSUE, key="k")).code == ("LOCKED_OUT" if typed == "DOG-01" else 200)
    await site.restart()
    assert (await site.call(*FORWARD)).code == "LOCKED_OUT"
    now = (await site.get(f"/v1/lockouts/{lockout['id']}")).json
    assert (now["robot"], now["isListed"]) == (("DOG-01", False) if typed == "DOG-01" else ("DOG-001", True))


async def test_it_survives_an_older_copy_in_the_ledgers_place(site, tmp_path):
    await back_up(site.gateway.database, tmp_path / "backup.db")
    await release(site, await lock(site, "DOG-002"))
    lockout = await lock(site)
    if file := site.gateway.database.file:
        await site.stop()
        await asyncio.to_thread(subprocess.run, ["cp", tmp_path / "backup.db", file], check=True)
    else:  # What an older dump does to PostgreSQL.
        await site.gateway.writer.write([(text("DELETE FROM lockouts"), {})])
    await site.restart()
    await site.post("/v1/restore/acknowledge")
    assert ((await site.call(*FORWARD)).code, await in_force(site)) == ("LOCKED_OUT", [lockout["id"]])


async def test_its_stop_waits_for_one_read_at_most_and_for_no_rate_limit(start_site):
    site = await start_site(limits={"rate": 1})
    await site.call(*FAR, caller="other")
    site.fault("hold", "*", seconds=0.2, count=None)
    asked_at = time.time()
    await lock(site, stop=True, reason="Bay 3\n" + "x" * 300)
    assert site.sim.arrivals("controlDog")[0].time - asked_at < 0.25


async def test_the_site_is_stopped_as_far_as_it_is_known_and_then_the_rest(site):
    await site.call(*FAR)
    site.sim.station.robots["DOG-002"].go_to(900_000, 0)
    site.fault("502_before", "dogPage", count=3)
    await lock(site, None, stop=True)
    assert (activity(site), site.sim.station.robots["DOG-002"].activity) == ("rest", "point")
    await eventually(lambda: site.sim.station.robots["DOG-002"].activity == "rest", 30)


async def test_one_that_is_released_pauses_no_later_run(site):
    site.fault("hold", "taskPage", seconds=4)
    await release(site, await lock(site, stop=True))
    run = (await site.call(*ISSUE)).data
    await asyncio.sleep(10)
    assert site.sim.station.execution(run).status.name == "RUNNING"


async def test_a_run_that_is_resumed_just_after_its_pause_raises_an_alert(site):
    run = (await site.call(*ISSUE)).data
    await asyncio.sleep(3)
    await lock(site, stop=True)
    site.sim.station.patrols.resume(site.sim.station.execution(run))
    await asyncio.sleep(70)
    assert len(await events(site, "lockout.breached")) == 1


@pytest.mark.real_polling
@pytest.mark.parametrize(("ahead", "pause"), [(0, 0.05), (5, 3)])
async def test_a_try_at_a_standby_does_not_fire_on_release(site, ahead, pause):
    lockout = await lock(site)
    async with standby_of(site) as standby:
        standby.gateway.clock.catch_up(standby.gateway.clock.now() + ahead)
        assert (await standby.call(*FAR, key="k")).status == 503
        await asyncio.sleep(pause)
        await release(site, lockout)
        assert (await site.call(*FAR, key="k")).code == "LOCKED_OUT"


async def test_a_run_that_came_and_went_just_before_the_release_raises_its_alert(site):
    lockout, station = await lock(site), site.sim.station
    await asyncio.sleep(7)
    station.patrols.finish(station.scheduler.issue(station.templates.get("TM-001"), "caller")[0])
    await release(site, lockout)
    assert len(await events(site, "lockout.breached")) == 1


async def test_a_run_that_begins_while_the_first_look_hangs_raises_its_alert(site):
    for path in ("time", "taskPage"):
        site.fault("hold", path, seconds=4.5)
    await lock(site)
    station = site.sim.station
    station.scheduler.issue(station.templates.get("TM-001"), "caller")
    await asyncio.sleep(70)
    assert len(await events(site, "lockout.breached")) == 1


async def test_a_blank_reason_is_refused_as_blank(site):
    refused = await site.post("/v1/lockouts", {"robot": "DOG-001", "reason": " \u3000"})
    assert refused.json["errors"] == [{"field": "reason", "message": "must not be blank"}]
