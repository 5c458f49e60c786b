"""An issue is confirmed by a run that was not there before."""

from datetime import UTC, datetime

import pytest

from tests.confirmers.losses import (
    BOTH_LOSSES,
    NEVER_ARRIVED,
    OPEN,
    PERSON,
    REPLY_LOST,
    judged,
    last_look,
    outcome,
    told,
)
from tests.site import DISABLE, ISSUE, eventually

SCHEDULE = ("issue", {"taskCode": "TM-PERIODIC"})
both_losses = pytest.mark.parametrize(("loss", "state"), BOTH_LOSSES)


def ours(site, template="TM-001"):
    return [run.code for run in site.sim.patrols(template) if run.issued_by == "caller"]


def assert_right(site, entry, state):
    assert entry["state"] == state, entry["history"]
    assert [entry["result"]] == (ours(site) or [None])


async def result_of(site, entry_id):
    async def result():
        return (await site.entry(entry_id))["result"]

    return await eventually(result)


@both_losses
@pytest.mark.parametrize("patrol_seconds", [0, float("inf")], ids=["already finished", "running"])
async def test_a_run_is_found_whatever_its_status(start_site, patrol_seconds, loss, state):
    site = await start_site({"patrol_seconds": patrol_seconds})
    assert_right(site, await outcome(site, loss, *ISSUE), state)


@both_losses
async def test_a_queued_run_is_found_although_the_list_hides_it_by_default(site, loss, state):
    site.sim.station.issue("TM-001")
    assert_right(site, await outcome(site, loss, *ISSUE), state)
    assert [run.status for run in site.sim.patrols("TM-001")][1:] == ["5"] * len(ours(site))


@both_losses
async def test_a_run_with_a_similar_name_is_not_taken(site, loss, state):
    assert_right(site, await outcome(site, loss, *ISSUE, lambda: site.sim.station.issue("TM-SIMILAR")), state)


@both_losses
@pytest.mark.parametrize("order", ["newest_first", "oldest_first"])
async def test_every_page_is_read(start_site, order, loss, state):
    site = await start_site({"page_order": order})
    site.sim.station.seed_history(250, days=0.5, task_code="TM-001")
    assert_right(site, await outcome(site, loss, *ISSUE), state)


@both_losses
async def test_one_shuffled_page_is_complete(start_site, loss, state):
    site = await start_site({"page_order": "shuffled"})
    site.sim.station.seed_history(50, days=0.5, task_code="TM-001")
    assert_right(site, await outcome(site, loss, *ISSUE), state)


@both_losses
async def test_rows_that_move_between_pages_are_no_evidence(site, loss, state):
    site.sim.station.seed_history(250, days=0.5, task_code="TM-001")
    entry = await outcome(site, loss, *ISSUE, lambda: setattr(site.sim.options, "page_order", "shuffled"))
    assert entry["state"] == OPEN
    assert "changed while it was read" in last_look(entry)["detail"]

    site.sim.options.page_order = "newest_first"
    assert_right(site, await judged(site, entry["id"]), state)


@both_losses
@pytest.mark.parametrize("end_day_included", [True, False])
@pytest.mark.parametrize("zone", [-12, 14])
async def test_the_platforms_midnight_hides_no_run(start_site, zone, end_day_included, loss, state):
    """The platform's day is years from the gateway's, and ends between the baseline and the send."""
    now = [datetime(2031, 3, 1, 23, 59, 59, tzinfo=UTC).timestamp() - zone * 3600]
    options = {"utc_offset_hours": zone, "end_day_included": end_day_included, "clock": lambda: now[0]}
    site = await start_site(options)
    site.sim.station.issue("TM-001")
    fault = site.fault(loss, "issue", hold="before")
    reply = await site.call(*ISSUE, headers={"Prefer": "respond-async"})
    await site.sim.arrived("issue", 1)
    now[0] += 2
    site.sim.release(fault)
    assert_right(site, await site.decided(reply.id), state)


async def test_another_clients_run_beside_ours_goes_to_a_person(site):
    entry = await outcome(site, REPLY_LOST, *ISSUE, lambda: site.sim.station.issue("TM-001"))
    assert told(entry, "several new runs")
    assert entry["result"] is None


@pytest.mark.parametrize(("rows", "state"), [("one", "applied"), ("per_robot", PERSON)])
async def test_a_joint_patrol(start_site, rows, state):
    site = await start_site({"joint_rows": rows})
    assert (await outcome(site, REPLY_LOST, "issue", {"taskCode": "TM-JOINT"}))["state"] == state


@both_losses
async def test_an_earlier_issue_that_the_baseline_missed_keeps_its_run(site, loss, state):
    lag = site.fault("lagging_reads", "issue", reply="answer")
    first = (await site.call(*ISSUE, key="first")).data
    entry_id = await site.lose(loss, *ISSUE, key="second")
    site.sim.release(lag)
    entry = await judged(site, entry_id)
    assert entry["state"] == state
    assert [first, entry["result"]] == [*ours(site), None][:2]


async def test_the_run_of_an_earlier_issue_without_a_code_is_not_taken(start_site):
    site = await start_site({"null_issue_data": True})
    lag = site.fault("lagging_reads", "issue", reply="answer")
    first = await site.call(*ISSUE, key="first")
    site.fault(NEVER_ARRIVED, "issue", hold="before")
    second = await site.call(*ISSUE, key="second", headers={"Prefer": "respond-async"})
    await site.sim.arrived("issue", 2)
    site.sim.release(lag)
    site.sim.release()
    entry = await site.decided(second.id)  # The first is quiet sooner, and its run is then known.
    assert (entry["state"], [(await site.entry(first.id))["result"]]) == ("not_applied", ours(site))


async def test_a_failed_dispatch_with_a_lost_reply_is_never_cleared(site):
    site.fault("dispatch_fails", "issue", reply="drop")
    reply = await site.call(*ISSUE, headers={"Prefer": "respond-async"})
    assert told(await site.decided(reply.id), "failed to dispatch")
    assert len(await site.alerts(reply.id)) == 1


@pytest.mark.parametrize("null_data", [False, True])
async def test_a_dispatch_that_fails_after_a_success_raises_an_alert(start_site, null_data):
    site = await start_site({"null_issue_data": null_data})
    site.sim.station.set_offline("DOG-001")
    reply = await site.call(*ISSUE)
    await eventually(lambda: site.alerts(reply.id))
    assert_right(site, await site.entry(reply.id), "succeeded")


@pytest.mark.parametrize("queued", [False, True])
async def test_a_success_without_a_code_gets_one(start_site, queued):
    site = await start_site({"null_issue_data": True})
    if queued:
        site.sim.station.issue("TM-001")
    reply = await site.call(*ISSUE)
    assert reply.data is None
    assert [await result_of(site, reply.id)] == ours(site)
    assert not await site.alerts(reply.id)


@pytest.mark.parametrize("remover", ["our cancel", "our disable", "their disable", "their delete"])
@pytest.mark.parametrize("rows", ["terminated", "vanish"])
async def test_a_queued_run_that_was_removed_is_never_taken_for_no_run(start_site, rows, remover):
    site = await start_site({"cancelled_rows": rows})
    site.sim.station.issue("TM-001")
    remove = {
        "our cancel": lambda: site.call("batchCancelTask", {"taskExecuteCodeList": ours(site)}),
        "our disable": lambda: site.call(*DISABLE),
        "their disable": lambda: site.sim.station.enable_template("TM-001", False),
        "their delete": lambda: site.sim.station.delete_template("TM-001"),
    }[remover]
    entry = await outcome(site, REPLY_LOST, *ISSUE, remove)
    if rows == "vanish":
        assert told(entry, "may have removed it")
    else:
        assert_right(site, entry, "applied")


async def test_a_stop_of_another_templates_run_leaves_no_doubt(site):
    [other] = site.sim.station.issue("TM-002")
    stop = {"taskExecuteCode": other, "command": "4"}
    entry = await outcome(site, NEVER_ARRIVED, *ISSUE, lambda: site.call("taskCtrl", stop))
    assert entry["state"] == "not_applied"


async def test_a_live_run_that_the_date_filter_misses_is_not_taken_for_no_run(site):
    def plan_it_for_next_week():
        site.sim.options.clock_offset_seconds = 7 * 86400
        site.sim.station.issue("TM-001")

    assert told(await outcome(site, NEVER_ARRIVED, *ISSUE, plan_it_for_next_week), "search by date missed")


@pytest.mark.parametrize("loss", [REPLY_LOST, NEVER_ARRIVED])
async def test_without_a_baseline_a_person_decides(site, loss):
    site.fault("502_before", "taskPage")
    assert told(await outcome(site, loss, *ISSUE), "could not be read beforehand")


async def test_failed_reads_settle_nothing(site):
    entry = await outcome(site, NEVER_ARRIVED, *ISSUE, lambda: site.fault("refuse", "taskPage", count=None))
    assert entry["state"] == OPEN


@pytest.mark.parametrize(
    ("rows", "loss", "state"),
    [
        ("ahead", REPLY_LOST, "applied"),
        ("ahead", NEVER_ARRIVED, PERSON),
        ("when_due", REPLY_LOST, PERSON),
        ("when_due", NEVER_ARRIVED, PERSON),
    ],
)
async def test_a_new_schedule_is_confirmed_only_by_a_waiting_run(start_site, rows, loss, state):
    site = await start_site({"scheduled_rows": rows})
    assert (await outcome(site, loss, *SCHEDULE))["state"] == state


@pytest.mark.parametrize("loss", [REPLY_LOST, NEVER_ARRIVED])
@pytest.mark.parametrize("rows", ["ahead", "when_due"])
async def test_the_schedulers_own_run_proves_nothing(start_site, rows, loss):
    site = await start_site({"scheduled_rows": rows})
    site.sim.station.issue("TM-PERIODIC")
    assert (await outcome(site, loss, *SCHEDULE, site.sim.station.run_scheduler))["state"] == PERSON


async def test_an_effect_that_comes_after_the_verdict_corrects_it(site):
    entry_id = await site.lose("act_late", *ISSUE)
    await site.reaches(entry_id, "not_applied")
    site.sim.release()
    assert_right(site, await site.reaches(entry_id, "applied"), "applied")
    assert await site.alerts(entry_id)
