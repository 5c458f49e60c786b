"""Retries, twins and scopes."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

from gateway.commands.ports import LedgerUnavailable
from tests.site import DISABLE, ENABLE, FORWARD, HALT, ISSUE, eventually
from tests.virtual_time import Stopwatch

BACK = ("controlDog", {**FORWARD[1], "command": 2})


def in_seconds(seconds):
    return datetime.fromtimestamp(time.time() + seconds, UTC).isoformat()


async def test_a_key_is_replayed_quoted_or_bare_and_across_a_restart(site):
    first = await site.call(*ISSUE, key='"round 1"')
    await site.restart()
    again = await site.call("issue", {"taskCode": " TM-001 "}, key="round 1")
    assert (again.json, again.id, again.headers["Idempotent-Replayed"]) == (first.json, first.id, "true")
    assert len(site.sim.arrivals("issue")) == 1


async def test_a_key_belongs_to_its_caller_and_its_body(site):
    await site.call(*ISSUE, key="k")
    reused = await site.call("issue", {"taskCode": "TM-002"}, key="k")
    assert (reused.status, reused.code) == (422, "IDEMPOTENCY_KEY_REUSED")
    assert (await site.call("issue", {"taskCode": "TM-002"}, key="k", caller="other")).outcome == "succeeded"


async def test_one_key_raced_with_two_bodies_sends_one(site):
    calls = (site.call("issue", {"taskCode": code}, key="k") for code in ("TM-001", "TM-002"))
    assert sorted(reply.status for reply in await asyncio.gather(*calls)) == [200, 422]
    assert len(site.sim.arrivals("issue")) == 1


async def test_a_refusal_is_replayed_until_the_caller_insists(site):
    site.fault("refuse", "issue", count=2)
    refused = await site.call(*ISSUE, key="k")
    assert (await site.call(*ISSUE, key="k")).json == refused.json
    assert (await site.call(*ISSUE, key="k", headers={"Repeat-Of": refused.id})).code == "BLOCKED"
    await asyncio.sleep(site.settings.commands.settle)  # A refused issue may yet show a run.
    for _ in range(2):  # The second is a blind retry of the first.
        second = await site.call(*ISSUE, key="k", headers={"Repeat-Of": refused.id})
    assert (second.outcome, len(site.sim.arrivals("issue"))) == ("rejected", 2)
    await asyncio.sleep(site.settings.commands.settle)
    assert (await site.call(*ISSUE, key="k", headers={"Repeat-Of": second.id})).outcome == "succeeded"


async def test_an_http_refusal_is_not_definite_and_its_retry_goes_once_it_is_cleared(site):
    site.fault("502_before", "issue", status=401)
    first = await site.call(*ISSUE, key="k")
    assert (first.code, first.outcome) == ("RESULT_UNKNOWN", "unknown")
    await site.reaches(first.id, "not_applied")
    assert (await site.gateway.commands.ledger.get(first.id)).platform_status == 401
    second = await site.call(*ISSUE, key="k")
    assert (second.outcome, (await site.entry(second.id))["repeatOf"]) == ("succeeded", first.id)


async def test_an_unresolved_entry_blocks_its_scope_alone_and_records_who_waits(site):
    lost = await site.lose("drop_after", *FORWARD, key="k")
    twin = await site.call(*FORWARD, key="new", headers={"Repeat-Of": lost})
    other = await site.call(*BACK, caller="other")
    assert [(r.code, r.id, r.json["resultUnknown"]) for r in (twin, other)] == [
        ("BLOCKED", lost, True),
        ("BLOCKED", lost, False),
    ]
    assert (await site.call("controlDog", {**FORWARD[1], "dogCode": "DOG-002"})).outcome == "succeeded"
    assert (await site.call("chargeCtrl", {"dogCode": "DOG-001", "command": 1})).outcome == "succeeded"
    assert [waiter["caller"] for waiter in (await site.entry(lost))["waiting"]] == ["other", "service"]

    await site.restart()
    assert (await site.call(*BACK, key="b")).code == "BLOCKED"


async def test_a_batch_takes_all_of_its_scopes_or_none(start_site):
    site = await start_site(plugins={})
    await site.lose("drop_after", *ISSUE)
    assert (await site.call("removeTaskModelByCodes", {"taskCodes": ["TM-002", "TM-001"]})).code == "BLOCKED"
    assert (await site.call("issue", {"taskCode": "TM-002"})).outcome == "succeeded"


async def test_a_command_waits_its_turn_behind_one_that_is_being_sent(site):
    site.fault("hold", "issue")
    first = asyncio.create_task(site.call(*ISSUE, key="a"))
    await site.sim.arrived("issue", 1)
    second = asyncio.create_task(site.call(*ENABLE, key="b"))
    assert (await site.call(*ENABLE, key="c", wait=0)).code == "BLOCKED"
    assert not site.sim.arrivals(ENABLE[0])
    site.sim.release()
    assert [(await call).outcome for call in (first, second)] == ["succeeded", "succeeded"]


async def test_a_manual_move_does_not_queue_for_long(site):
    site.fault("hold", "controlDog")
    first = asyncio.create_task(site.call(*FORWARD, key="a"))
    await site.sim.arrived("controlDog", 1)
    with Stopwatch() as queued:
        assert (await site.call(*BACK, key="b")).code == "BLOCKED"
    assert queued.seconds < 1
    site.sim.release()
    await first


async def test_answered_moves_without_a_key_are_each_sent(site):
    assert [(await site.call(*FORWARD)).outcome for _ in range(3)] == ["succeeded"] * 3
    assert len(site.sim.arrivals("controlDog")) == 3


async def test_a_second_issue_without_a_key_needs_repeat_of_or_a_stop(site):
    first = await site.call(*ISSUE)
    await site.restart()
    refused = await site.call(*ISSUE)
    assert (refused.code, refused.id, refused.json["result"]) == ("ALREADY_APPLIED", first.id, first.data)

    second = await site.call(*ISSUE, headers={"Repeat-Of": first.id})
    assert (await site.call(*ISSUE, headers={"Repeat-Of": first.id})).id == second.id  # A blind retry of it.
    await site.call("batchCancelTask", {"taskExecuteCodeList": [second.data, first.data]})
    assert (await site.call(*ISSUE)).outcome == "succeeded"
    assert len(site.sim.patrols("TM-001")) == 3


async def test_a_new_key_is_a_new_patrol_once_the_last_was_answered(site):
    assert (await site.call(*ISSUE, key="a")).data != (await site.call(*ISSUE, key="b")).data


async def test_twins_are_strangers_after_the_repeat_window(site):
    first = await site.call(*ISSUE)
    await asyncio.sleep(site.settings.commands.repeat_window + 1)
    assert (await site.call(*ISSUE)).data != first.data


async def test_a_move_whose_caller_never_heard_is_replayed_by_its_key_and_new_under_another(site):
    site.fault("drop_after", "controlDog")
    lost = await site.call(*FORWARD, key="a", wait=0)
    await site.reaches(lost.id, "needs_review")
    await site.verdict(lost.id, "applied")
    assert (await site.call(*FORWARD, key="b")).outcome == "succeeded"
    assert (await site.call(*FORWARD, key="a")).outcome == "applied"
    assert len(site.sim.arrivals("controlDog")) == 2


async def test_repeat_of_must_name_a_twin(site):
    other = await site.call(*HALT)
    for named in (other.id, "nothing"):
        assert (await site.call(*ISSUE, headers={"Repeat-Of": named})).json["errors"][0][
            "field"
        ] == "Repeat-Of"


async def test_a_retry_meets_the_repeat_that_another_caller_made(site):
    lost = await site.lose("drop_before", *ISSUE, key="k")
    await site.reaches(lost, "not_applied")
    theirs = await site.call(*ISSUE, key="theirs", caller="operator", headers={"Repeat-Of": lost})
    assert (await site.call(*ISSUE, key="k")).data == theirs.data
    assert len(site.sim.patrols("TM-001")) == 1


async def test_the_last_look_before_a_repeat_finds_a_late_effect(site):
    lost = await site.lose("act_late", *ISSUE, key="k")
    await site.reaches(lost, "not_applied")
    site.sim.release()
    [run] = await eventually(lambda: site.sim.patrols("TM-001"))
    assert (await site.call(*ISSUE, key="k")).data == run.code
    assert (len(site.sim.arrivals("issue")), await site.alerts(lost)) == (1, ["late_effect"])


async def test_without_that_look_nothing_is_sent(site):
    await site.reaches(await site.lose("drop_before", *ISSUE, key="k"), "not_applied")
    site.fault("502_before", "taskPage", count=None)
    for key in ("k", "another"):
        assert (await site.call(*ISSUE, key=key)).code == "NOT_SENT"
    assert len(site.sim.arrivals("issue")) == 1


async def test_an_effect_that_comes_after_the_repeat_is_reported(site):
    lost = await site.lose("act_late", *ISSUE, key="k")
    await site.reaches(lost, "not_applied")
    repeat = await site.call(*ISSUE, key="k")
    site.sim.release()
    corrected = await site.reaches(lost, "applied")
    assert {corrected["result"], repeat.data} == {run.code for run in site.sim.patrols("TM-001")}
    assert await site.alerts(lost) == ["late_effect"]


async def test_not_after_holds_a_command_back_but_not_its_replay(site):
    assert (await site.call(*ISSUE, key="a", headers={"Not-After": in_seconds(-1)})).code == "EXPIRED"
    assert not site.sim.arrivals("issue")
    first = await site.call(*ISSUE, key="b", headers={"Not-After": in_seconds(60)})
    assert (await site.call(*ISSUE, key="b", headers={"Not-After": in_seconds(-1)})).data == first.data


async def test_an_operators_repeat_honours_the_callers_not_after(site):
    lost = await site.lose("drop_before", *ISSUE, headers={"Not-After": in_seconds(2)})
    await site.reaches(lost, "not_applied")
    assert (await site.post(f"/v1/ledger/{lost}/repeat")).code == "EXPIRED"


async def test_respond_async_answers_once_committed_and_the_command_then_goes(site):
    site.fault("hold", "issue")
    accepted = await site.call(*ISSUE, key="k", headers={"Prefer": "Respond-Async"})
    assert (accepted.status, accepted.headers["Preference-Applied"]) == (202, "respond-async")
    await site.sim.arrived("issue", 1)
    polling = asyncio.create_task(site.get(accepted.headers["Location"], headers={"Prefer": "wait=30"}))
    site.sim.release()
    assert (await polling).json["result"] == site.sim.patrols("TM-001")[0].code


@pytest.mark.parametrize("prefer", ["respond-async, wait=20", "wait=9999", "wait=soon, return=minimal"])
async def test_an_outcome_within_the_wait_is_given_at_once(site, prefer):
    assert (await site.call(*ISSUE, headers={"Prefer": prefer})).outcome == "succeeded"


async def test_a_failed_batch_is_relayed_and_then_judged_item_by_item(site):
    first, last = (site.sim.station.issue(template)[0] for template in ("TM-001", "TM-002"))
    site.sim.station.finish(done := site.sim.station.issue("TM-003")[0])
    body = {"taskExecuteCodeList": [first, done, last]}
    reply = await site.call("batchCancelTask", body)
    assert (reply.status, reply.json["success"], reply.outcome) == (200, False, "unknown")
    entry = await site.reaches(reply.id, "partial")
    assert entry["items"] == {first: "applied", done: "moot", last: "not_applied"}


async def test_a_partial_delete_is_not_sent_again(site):
    body = {"taskCodes": ["TM-001", "nothing", "TM-002"]}
    await site.reaches((await site.call("removeTaskModelByCodes", body, key="k")).id, "partial")
    assert (await site.call("removeTaskModelByCodes", body, key="k")).code == "PARTLY_APPLIED"


async def test_a_run_that_appears_after_the_watch_goes_to_a_person_and_stops_the_repeat(site):
    lost = await site.lose("drop_before", *ISSUE, key="k")
    await site.reaches(lost, "not_applied")
    await asyncio.sleep(site.settings.commands.watch_for + 90)  # The last look of the watch may be late.
    site.sim.station.issue("TM-001")
    reply = await site.call(*ISSUE, key="k", wait=2)
    assert (reply.code, reply.outcome, len(site.sim.arrivals("issue"))) == (
        "RESULT_UNKNOWN",
        "needs_review",
        1,
    )


async def test_news_at_the_last_look_reopens_what_a_person_cleared_but_only_once(start_site):
    site = await start_site(commands={"auto_clear": False})
    site.sim.station.set_offline("DOG-001")
    lost = await site.lose("act_late", *ISSUE, key="k")
    await site.clear(lost)
    site.sim.release()
    await eventually(lambda: site.sim.patrols("TM-001"))
    assert (await site.call(*ISSUE, key="k", wait=2)).outcome == "needs_review"
    await site.clear(lost)
    assert (await site.call(*ISSUE, key="k")).outcome == "succeeded"


async def test_an_operator_cannot_repeat_what_its_caller_has_redone(site):
    lost = await site.lose("drop_before", *ISSUE, key="a")
    await site.reaches(lost, "not_applied")
    redone = await site.call(*ISSUE, key="b")
    refused = await site.post(f"/v1/ledger/{lost}/repeat")
    assert (refused.code, refused.id) == ("ALREADY_APPLIED", redone.id)


async def succeeds_unheard(site, operation, body):
    site.fault("hold", operation)
    reply = await site.call(operation, body, wait=1)
    assert reply.status == 504
    site.sim.release()
    await site.reaches(reply.id, "succeeded")


async def test_a_twin_without_a_key_is_not_told_success_after_its_reversal(site):
    await succeeds_unheard(site, *ENABLE)
    await site.call(*DISABLE)
    assert (await site.call(*ENABLE)).code == "SUPERSEDED"
    assert (await site.call(*ENABLE)).outcome == "succeeded"


async def test_tries_that_are_turned_away_keep_a_retry_alive_and_its_result_unknown(start_site, monkeypatch):
    site = await start_site(commands={"repeat_window": 10})
    await succeeds_unheard(site, *ISSUE)

    async def fail(*_):
        raise LedgerUnavailable("it is down")

    with monkeypatch.context() as outage:
        outage.setattr(site.gateway.writer, "begin_epoch", fail)
        site.gateway.writer.end_epoch("it is down")
        await eventually(lambda: not site.gateway.commands.ledger.is_open.is_set())
        for _ in range(10):
            refused = await site.call(*ISSUE)
            assert (refused.code, refused.json["resultUnknown"]) == ("LEDGER_UNAVAILABLE", True)
            await asyncio.sleep(3)
    assert [(await site.until_definite(*ISSUE)).data] == [run.code for run in site.sim.patrols("TM-001")]


async def test_a_joint_run_with_a_row_for_each_robot_is_not_taken_for_another_issue(start_site):
    site = await start_site(sim={"joint_rows": "per_robot"})
    joint = ("issue", {"taskCode": "TM-JOINT"})
    lost = await site.lose("drop_before", *joint, key="k")
    await site.reaches(lost, "not_applied")
    assert (await site.call(*joint, key="k")).outcome == "succeeded"
    assert (await site.post(f"/v1/ledger/{lost}/confirm")).json["state"] == "not_applied"
