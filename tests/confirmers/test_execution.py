"""Pause, resume, stop and batch cancel are confirmed by the run's status."""

import pytest

from tests.confirmers.losses import BOTH_LOSSES, NEVER_ARRIVED, PERSON, REPLY_LOST, judged, outcome, told

COMMANDS = {"pause": "2", "resume": "3", "stop": "4"}
both_losses = pytest.mark.parametrize(("loss", "state"), BOTH_LOSSES)
each_action = pytest.mark.parametrize("action", COMMANDS)


def control(action, code):
    return "taskCtrl", {"taskExecuteCode": code, "command": COMMANDS[action]}


def cancel(*codes):
    return "batchCancelTask", {"taskExecuteCodeList": list(codes)}


def ready_for(site, action, template="TM-001"):
    """A run that `action` applies to."""
    [code] = site.sim.station.issue(template)
    if action == "resume":
        site.sim.station.pause(code)
    return code


def queued(site):
    site.sim.station.issue("TM-001")
    return site.sim.station.issue("TM-001")[0]


@both_losses
@each_action
@pytest.mark.parametrize("order", ["newest_first", "oldest_first"])
async def test_the_status_decides(start_site, order, action, loss, state):
    site = await start_site({"page_order": order})
    site.sim.station.seed_history(250, days=0.5)
    assert (await outcome(site, loss, *control(action, ready_for(site, action))))["state"] == state


@each_action
async def test_a_run_that_ends_by_itself_is_moot(site, action):
    code = ready_for(site, action)
    entry = await outcome(site, NEVER_ARRIVED, *control(action, code), lambda: site.sim.station.finish(code))
    assert entry["state"] == "moot"


@pytest.mark.parametrize("action", ["pause", "resume"])
async def test_a_run_that_another_terminates_is_moot(site, action):
    code = ready_for(site, action)
    entry = await outcome(site, REPLY_LOST, *control(action, code), lambda: site.sim.station.stop(code))
    assert entry["state"] == "moot"


@pytest.mark.parametrize("wrong_state", ["refuse", "accept"])
async def test_pausing_a_waiting_run_has_no_effect(start_site, wrong_state):
    site = await start_site({"wrong_state": wrong_state})
    assert (await outcome(site, REPLY_LOST, *control("pause", queued(site))))["state"] == "not_applied"


@pytest.mark.parametrize(
    ("rows", "loss", "state"),
    [
        ("terminated", REPLY_LOST, "applied"),
        ("terminated", NEVER_ARRIVED, "not_applied"),
        ("vanish", REPLY_LOST, PERSON),
        ("vanish", NEVER_ARRIVED, "not_applied"),
    ],
)
async def test_stopping_a_waiting_run(start_site, rows, loss, state):
    site = await start_site({"cancelled_rows": rows})
    assert (await outcome(site, loss, *control("stop", queued(site))))["state"] == state


@both_losses
@pytest.mark.parametrize("days", [-10, 10])
async def test_a_run_planned_far_from_today_is_found(site, days, loss, state):
    site.sim.options.clock_offset_seconds = days * 86400
    code = queued(site)
    site.sim.options.clock_offset_seconds = 0
    assert (await outcome(site, loss, *control("stop", code)))["state"] == state


@each_action
async def test_an_overdue_or_unknown_run_goes_to_a_person(site, action):
    code = queued(site)
    site.sim.station.mark_overdue(code)
    assert told(await outcome(site, NEVER_ARRIVED, *control(action, code)), "overdue")
    assert told(await outcome(site, NEVER_ARRIVED, *control(action, "TE-NONE")), "no known status")


async def test_a_resume_is_not_cleared_to_undo_another_persons_pause(start_site):
    now = [1.8e9]
    site = await start_site({"patrol_seconds": 60, "clock": lambda: now[0]})
    code = ready_for(site, "resume")

    def run_on_and_pause():
        now[0] += 20
        site.sim.station.pause(code)

    assert told(await outcome(site, REPLY_LOST, *control("resume", code), run_on_and_pause), "paused again")


async def test_a_pause_that_a_lost_resume_undid_is_not_called_not_applied(site):
    code = ready_for(site, "pause")
    site.fault("502_before", "taskPage", count=None)
    pause = await site.lose(REPLY_LOST, *control("pause", code))
    resume = await site.lose(REPLY_LOST, *control("resume", code))
    site.sim.clear_faults()
    assert (await judged(site, resume))["state"] == "applied"
    entry = await judged(site, pause)
    assert entry["state"] == "moot"
    assert "not_applied" not in [step["state"] for step in entry["history"]]


@both_losses
async def test_a_whole_batch(site, loss, state):
    codes = [ready_for(site, "stop", template) for template in ("TM-001", "TM-002", "TM-002")]
    assert (await outcome(site, loss, *cancel(*reversed(codes))))["state"] == state


@pytest.mark.parametrize("reply", ["lost", "a failure"])
async def test_a_batch_that_halts_halfway_is_partial_item_by_item(site, reply):
    first, done, last = (ready_for(site, "stop", template) for template in ("TM-001", "TM-002", "TM-003"))
    site.sim.station.finish(done)
    if reply == "lost":
        entry = await outcome(site, REPLY_LOST, *cancel(first, done, last))
    else:
        entry = await judged(site, (await site.call(*cancel(first, done, last))).id)
    assert (entry["state"], entry["items"]) == (
        "partial",
        {first: "applied", done: "moot", last: "not_applied"},
    )


async def test_a_batch_with_a_vanished_run_goes_to_a_person(start_site):
    site = await start_site({"cancelled_rows": "vanish"})
    entry = await outcome(site, REPLY_LOST, *cancel(queued(site), ready_for(site, "stop", "TM-002")))
    assert told(entry, "not in the task list")
