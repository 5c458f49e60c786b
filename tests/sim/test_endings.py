"""Rare endings that campaigns have found, written out so that they stay when the seeds' draws change."""

import asyncio
from unittest import mock

import pytest

from tests.proof.evidence import Evidence
from tests.sim.loop import now
from tests.sim.scripts import HALT, ISSUE, PAN, attempt, go_to, intend, pan, play, stories, switch

_LIE, _STAND = (
    (action, "controlDog", HALT[2] | {"command": command}, HALT[3])
    for action, command in (("lie_down", 15), ("stand_up", 16))
)
_STEP = ("move", "controlDog", HALT[2] | {"command": 1, "value": "0.3"}, HALT[3])
_CHARGE = ("charge", "chargeCtrl", {"dogCode": "DOG-002", "command": "1"}, HALT[3])
_ZOOM = pan(ctrlType=4, command=1)


def _states(round_, request_id):
    return [step.state for step in Evidence(round_).claim[request_id].moves]


async def _verdict(run, entry_id, verdict):
    answer = await run.operator.call(
        "POST", f"/v1/ledger/{entry_id}/verdict", {"verdict": verdict, "note": "Seen"}
    )
    assert answer.status == 200


def test_a_posture_that_was_seen_is_not_cleared_when_a_late_command_reverses_it():
    async def script(run):
        await attempt(run, intend(run, _STAND), "act_late", seconds=140)
        await asyncio.sleep(100)
        await attempt(
            run,
            intend(run, ("mode", "controlDog", HALT[2] | {"type": 1, "command": 6, "value": "1"}, HALT[3])),
        )
        await attempt(run, intend(run, _LIE), "act_late", seconds=5)
        await asyncio.sleep(12)
        await run.operator.call("POST", "/v1/ledger/confirm")

    round_ = play(script)
    assert _states(round_, "2.0") == ["sending", "unknown", "needs_review"]
    assert stories(round_) == []


def test_a_twin_gets_no_success_after_a_rival_that_may_have_moved_the_robot_despite_its_refusal():
    async def script(run):
        lost = await attempt(run, step := intend(run, _STEP, key=None), "drop_after")
        await run.network.order(kind="502_before", path="dogPos", count=4)
        assert not (await attempt(run, intend(run, go_to(2000)), "fail_after")).success
        await _verdict(run, lost.entry_id, "applied")
        assert (await attempt(run, step)).code == "SUPERSEDED"

    play(script)


def test_a_try_that_a_standby_remembers_ends_with_the_active_instances_refusal():
    async def script(run):
        active = run.world.active
        [standby] = (machine for machine in run.world.machines if machine is not active.machine)

        async def call(machine, command, **wishes):
            with mock.patch.object(run.network, "_choose", return_value=machine):
                return await attempt(run, intend(run, command, **wishes))

        first = await call(active.machine, ISSUE)
        assert (await call(standby, ISSUE, key=None)).code == "LEDGER_UNAVAILABLE"
        assert (await call(active.machine, ISSUE, key=None)).code == "ALREADY_APPLIED"
        for command in (switch("disable", 0), switch("enable", 1)):
            assert (await call(active.machine, command)).success
        stop = ("stop", "taskCtrl", {"taskExecuteCode": first.data, "command": "4"}, [first.data])
        assert (await call(active.machine, stop)).success
        await asyncio.sleep(5)
        active.kill()
        await asyncio.sleep(20)
        assert (await call(standby, ISSUE, key=None)).success

    assert stories(play(script, machines=2, patrol_seconds=600)) == []


@pytest.mark.parametrize("seconds", [35, 50, 65])
def test_a_timed_stop_that_is_refused_comes_often_while_its_start_may_yet_act(seconds):
    async def script(run):
        await attempt(run, intend(run, _ZOOM, stop_after=1), "act_late", seconds=seconds)

    round_ = play(script, repeated_command="refuse")
    start, stop = (arrival for arrival in round_.arrivals if arrival.changed)
    assert 0 < stop.acted_at - start.acted_at < 6


def test_a_person_who_waives_a_lost_timed_stop_does_not_leave_a_late_start_turning():
    async def script(run):
        await run.network.order(kind="drop_before", path="cameraCtrl", match={"value": 0}, count=5)
        await attempt(run, intend(run, PAN, stop_after=0.5), "act_late", seconds=50)
        [own] = await run.operator.entries("unknown", limit=1)
        assert own["action"] == "camera_stop"
        await _verdict(run, own["id"], "moot")

    assert stories(play(script)) == []


def test_a_newer_pan_that_a_waiting_stop_has_halted_withholds_no_follow_up():
    async def script(run):
        held = asyncio.create_task(attempt(run, intend(run, pan(command=1)), "hold", seconds=2))
        await asyncio.sleep(0.5)
        assert (await attempt(run, intend(run, pan(command=1, value=0)))).success
        waiting = asyncio.create_task(attempt(run, intend(run, pan(value=0))))
        await asyncio.sleep(0.05)
        assert (await attempt(run, intend(run, pan(command=2)))).success
        await asyncio.gather(held, waiting)

    round_ = play(script)
    assert [arrival.fields["value"] for arrival in round_.arrivals] == [1, 0, 1, 0, 0]
    assert stories(round_) == []


def test_a_pan_that_passed_for_applied_on_an_older_ones_motion_is_followed_up():
    async def script(run):
        await attempt(run, intend(run, PAN), "act_late", seconds=130)
        assert (await attempt(run, intend(run, pan(value=0)))).success
        await asyncio.sleep(140)
        assert (await attempt(run, intend(run, PAN), "act_late", seconds=8)).success
        assert (await attempt(run, intend(run, pan(value=0)))).success

    round_ = play(script)
    acts = sorted(
        (arrival.acted_at, arrival.fields["value"]) for arrival in round_.arrivals if arrival.changed
    )
    assert [value for _, value in acts] == [1, 0, 1, 0]
    assert stories(round_) == []


def test_a_lost_try_of_an_owed_stop_needs_nobody_once_a_later_try_is_answered():
    async def script(run):
        await run.network.order(kind="drop_after", path="cameraCtrl", match={"value": 0})
        assert (await attempt(run, intend(run, _ZOOM, stop_after=1))).success

    round_ = play(script, repeated_command="refuse")
    assert _states(round_, round_.arrivals[1].request_id) == ["sending", "unknown", "moot"]
    assert stories(round_) == []


@pytest.mark.parametrize(
    ("lost", "later"), [(go_to(2000), _CHARGE), (_CHARGE, go_to(2000)), (go_to(2000), _STEP)]
)
def test_a_lost_journey_needs_nobody_once_the_robot_has_been_sent_elsewhere(lost, later):
    async def script(run):
        assert (await attempt(run, intend(run, go_to(300)))).success
        await asyncio.sleep(30)
        await attempt(run, intend(run, lost), "drop_before")
        await asyncio.sleep(100)
        assert (await attempt(run, intend(run, later))).success

    round_ = play(script)
    assert _states(round_, "1.0") == ["sending", "unknown", "moot"]
    assert stories(round_) == []


def test_a_twin_gets_no_success_after_an_older_stop_that_left_later():
    async def script(run):
        held = asyncio.create_task(attempt(run, intend(run, go_to(2000)), "hold", seconds=1))
        await asyncio.sleep(0.2)
        waiting = asyncio.create_task(attempt(run, intend(run, HALT)))
        await asyncio.sleep(0.05)
        step = intend(run, _STEP, key=None)
        await run.network.order(kind="slow_reply", match={"command": 1}, seconds=0.5)
        await run.callers.send(step, step.new_try(now()), {}, run.world.dice("script"), patience=0.3)
        await asyncio.sleep(0.4)
        assert (await attempt(run, step)).code == "SUPERSEDED"
        await asyncio.gather(held, waiting)

    assert stories(play(script)) == []


def test_a_lost_stop_goes_to_a_person_while_the_robot_is_seen_to_walk_on():
    async def script(run):
        assert (await attempt(run, intend(run, go_to(900_000)))).success
        await attempt(run, stop := intend(run, HALT), "drop_before")
        await attempt(run, stop, "refuse")

    assert _states(play(script), "1.0") == ["sending", "unknown", "needs_review"]


def test_a_stop_that_left_before_a_pan_and_is_still_unanswered_has_not_undone_it():
    async def script(run):
        hanging = asyncio.create_task(attempt(run, intend(run, pan(value=0)), "slow_reply", seconds=5))
        await asyncio.sleep(1)
        start = intend(run, PAN, key=None)
        await run.network.order(kind="slow_reply", match={"value": 1}, seconds=0.5)
        await run.callers.send(start, start.new_try(now()), {}, run.world.dice("script"), patience=0.3)
        await asyncio.sleep(1)
        assert (await attempt(run, start)).success
        await hanging

    assert stories(play(script)) == []


def test_a_run_that_was_removed_before_it_began_withholds_no_follow_up():
    async def script(run):
        trip = (
            "go_to",
            "setPosToDog",
            go_to(2000)[2] | {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1"},
            ["DOG-001"],
        )
        await attempt(run, intend(run, trip), "act_late", seconds=25)
        assert (
            await attempt(run, intend(run, (*HALT[:2], HALT[2] | {"dogCode": "DOG-001"}, ["DOG-001"])))
        ).success
        assert (await attempt(run, intend(run, ISSUE), "dispatch_fails")).success
        assert (await attempt(run, intend(run, switch("disable", 0)))).success

    assert stories(play(script, walk_speed=10)) == []


def test_a_late_run_is_reported_though_a_run_that_vanished_could_make_the_count_add_up():
    async def script(run):
        await attempt(run, intend(run, ISSUE), "act_late", seconds=140)
        await asyncio.sleep(100)
        await run.network.order(kind="lagging_reads", path="issue", seconds=20, reply="answer")
        await run.network.order(kind="dispatch_fails", path="issue")
        for command in (ISSUE, ISSUE, switch("disable", 0), switch("enable", 1)):
            assert (await attempt(run, intend(run, command))).success

    round_ = play(script, null_issue_data=True, cancelled_rows="vanish", patrol_seconds=600)
    assert Evidence(round_).claim["0.0"].alerts


def test_a_twin_gets_no_success_after_a_disable_that_worked_despite_its_refusal():
    async def script(run):
        enable = intend(run, switch("enable", 1), key=None)
        await run.network.order(kind="slow_reply", match={"isEnable": 1}, seconds=1)
        await run.callers.send(enable, enable.new_try(now()), {}, run.world.dice("script"), patience=0.5)
        await asyncio.sleep(2)
        assert not (await attempt(run, intend(run, switch("disable", 0)), "fail_after")).success
        assert (await attempt(run, enable)).code == "SUPERSEDED"

    assert stories(play(script)) == []
