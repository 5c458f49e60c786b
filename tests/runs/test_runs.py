"""`GET /v1/runs/{code}`: how a run stands, and waiting for its end."""

import asyncio

import pytest

from gateway.store.tokens import revoke_tokens
from tests.events.support import STATUS, message, subscribed
from tests.runs.support import answer_with, ask, issued, now, rows_with, standing
from tests.site import ISSUE


async def waiting(site, code, wait=100, **options):
    """A wait that has had the poll's first answer."""
    task = asyncio.create_task(standing(site, code, wait, **options))
    await asyncio.sleep(2.2)
    assert not task.done()
    return task


async def test_a_wait_ends_with_the_run_and_tells_its_template_robot_and_progress(start_site):
    site = await start_site(sim={"patrol_seconds": 8})
    code, began = await issued(site), now()
    assert await standing(site, code) == ("running", False)

    reply = await ask(site, code, wait=60)
    assert 7 < now() - began < 10
    assert reply.headers["Preference-Applied"] == "wait=60"
    truth = site.sim.station.executions[code].record()
    assert reply.json == {
        "code": code,
        "status": "finished",
        "ended": True,
        "platformStatus": "1",
        "template": "TM-001",
        "name": "North yard round",
        "robot": "DOG-001",
        "progress": "4/4",
        "points": 4,
        "alarms": truth["alarmCount"],
        "missed": 0,
        **{name: truth[name] for name in ("planStartTime", "startTime", "endTime")},
    }


async def test_every_status_is_a_word_and_a_wait_that_runs_out_gives_the_present_one(site):
    station = site.sim.station
    first, second = (station.issue("TM-001")[0] for _ in range(2))
    assert await standing(site, second) == ("queued", False)
    station.mark_overdue(second)
    assert await standing(site, second, 60) == ("overdue", True)

    began, wait = now(), await waiting(site, first, 5)
    station.pause(first)
    assert (await wait, round(now() - began)) == (("paused", False), 5)
    station.stop(first)
    assert await standing(site, first) == ("terminated", True)


async def test_a_failed_dispatch_ends_the_wait_and_a_cancel_outranks_it(site):
    site.fault("dispatch_fails", "issue")
    code, began = await issued(site), now()
    assert await standing(site, code, 100) == ("dispatch_failed", True)
    assert now() - began < 1
    site.sim.station.stop(code)
    assert await standing(site, code) == ("terminated", True)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"status": 7}, ("unknown", False)),
        ({"status": None}, ("unknown", False)),
        ({"status": 7, "endTime": "2026-03-02 08:00:00"}, ("unknown", True)),
        ({"status": 2, "sendStatus": "2"}, ("running", False)),
        ({"status": "6", "sendStatus": 2}, ("dispatch_failed", True)),
    ],
)
async def test_a_status_that_the_simulator_does_not_make(site, monkeypatch, fields, expected):
    answer_with(monkeypatch, "taskPage", rows_with(**fields))
    assert await standing(site, site.sim.station.issue("TM-001")[0]) == expected


async def test_a_code_that_names_no_run_is_a_404_at_once_and_a_bad_one_a_400(site):
    code, began = await issued(site), now()
    for other in (code[:-1], f"{code},{code}", "TM-001", "%25", "a%2Fb"):
        assert (await ask(site, other, 100)).code == "NOT_FOUND"
    assert now() - began < 5
    for pasted in (f"%20{code}%0A", f'"{code}"', f"{code}\u200b"):
        assert await standing(site, pasted) == ("running", False)
    for bad in ("%20", '""', "x" * 256, "a%00b"):
        assert (await ask(site, bad)).code == "INVALID_REQUEST"


async def test_a_run_that_reads_do_not_show_yet_is_unlisted_on_every_instance(site, start_site):
    standby = await start_site(beside=site)
    standby.tokens |= site.tokens
    site.fault("lagging_reads", "issue", seconds=8, reply="answer")
    code = await issued(site)
    for instance in (site, standby):
        found = (await ask(instance, code)).json
        assert (found["status"], found["ended"], found["template"]) == ("unlisted", False, "TM-001")
    wait = await waiting(standby, code)
    site.sim.station.finish(code)
    assert await wait == ("finished", True)


async def test_a_run_that_is_never_listed_neither_ends_nor_is_awaited_for_ever(start_site):
    site = await start_site(sim={"hidden_runs": True}, commands={"reply_timeout": 4, "settle": 2})
    code, began = await issued(site), now()
    reply = await ask(site, code, 100)
    assert (reply.code, 5 < now() - began < 10) == ("NOT_FOUND", True)
    assert "running unseen" in reply.json["detail"]


async def test_messages_tell_of_a_run_that_is_never_listed(start_site):
    site = await start_site(sim={"hidden_runs": True})
    published = subscribed(site)
    [code] = site.sim.station.issue("TM-001")
    await site.gateway.intake.receive(published)
    assert await standing(site, code) == ("running", False)
    site.sim.station.finish(code)
    await site.gateway.intake.receive(published)
    assert await standing(site, code) == ("finished", True)


async def test_an_old_message_does_not_keep_a_run_running_for_ever(start_site, monkeypatch):
    site = await start_site(sim={"hidden_runs": True})
    await site.gateway.intake.receive([message(STATUS, {"taskExecuteCode": "TE-GONE", "status": 2})])
    assert await standing(site, "TE-GONE") == ("running", False)
    monkeypatch.setattr("policies.runs._BELIEVED_FOR", 10)
    reply = await ask(site, "TE-GONE", 100)
    assert (reply.code, "running unseen" in reply.json["detail"]) == ("NOT_FOUND", True)


async def test_a_run_that_left_the_lists_is_not_removed_if_a_later_message_has_it_running(site, monkeypatch):
    _, code = (site.sim.station.issue("TM-001")[0] for _ in range(2))
    wait = await waiting(site, code, 45)
    answer_with(monkeypatch, "taskPage", lambda page: {"records": [], "total": 0})
    await asyncio.sleep(2)
    await site.gateway.intake.receive([message(STATUS, {"taskExecuteCode": code, "status": 2})])
    assert await wait == ("running", False)


async def test_a_queued_run_that_vanishes_while_it_is_awaited_is_removed(start_site):
    site = await start_site(sim={"cancelled_rows": "vanish"})
    _, code = (site.sim.station.issue("TM-001")[0] for _ in range(2))
    wait = await waiting(site, code)
    site.sim.station.stop(code)
    assert await standing(site, code) == ("unlisted", False)
    assert await wait == await standing(site, code) == ("removed", True)


async def test_a_list_that_is_empty_for_a_while_ends_no_run(site, monkeypatch):
    wait = await waiting(site, await issued(site), 16)
    with monkeypatch.context() as patch:
        answer_with(patch, "taskPage", lambda page: {"records": [], "total": 0})
        await asyncio.sleep(10)
    assert await wait == ("running", False)


async def test_a_list_that_does_not_add_up_proves_no_absence_and_harms_no_other_run(site, monkeypatch):
    code = await issued(site)
    answer_with(monkeypatch, "taskPage", lambda page: page | {"total": 10**6})
    missing, present = await asyncio.gather(ask(site, "TE-NONE"), standing(site, code))
    assert (missing.code, present) == ("PLATFORM_ERROR", ("running", False))


async def test_a_run_is_found_among_hundreds_whose_rows_move_between_pages(start_site):
    site = await start_site(sim={"page_order": "shuffled"})
    site.sim.station.seed_history(250, days=0.5, task_code="TM-001")
    for run in site.sim.patrols("TM-001")[:12]:
        assert await standing(site, run.code) == ("finished", True)


async def test_old_runs_are_found_by_the_day_of_their_results_without_a_scan_of_history(site):
    site.sim.station.seed_history(30, days=300, task_code="TM-001")
    codes = [run.code for run in site.sim.patrols("TM-001")[:12]]
    found = await asyncio.gather(*(standing(site, code) for code in codes))
    assert found == [("finished", True)] * 12
    searches = [arrival.fields for arrival in site.sim.arrivals("taskPage")]
    assert all(fields.keys() & {"status", "statusArr", "patrolStartTime"} for fields in searches)


async def test_a_run_that_was_not_planned_for_the_day_of_its_issue_is_found_by_its_results(start_site):
    site = await start_site(commands={"reply_timeout": 2, "settle": 2})
    site.sim.options.clock_offset_seconds = 5 * 24 * 3600
    code = await issued(site)
    site.sim.station.finish(code)
    site.sim.options.clock_offset_seconds = 10 * 24 * 3600
    assert await standing(site, code, 100) == ("finished", True)


async def test_a_run_that_was_planned_days_ago_is_followed_to_its_end(site):
    site.sim.options.clock_offset_seconds = -5 * 24 * 3600
    [code] = site.sim.station.issue("TM-001")
    site.sim.options.clock_offset_seconds = 0
    wait = await waiting(site, code)
    site.sim.station.stop(code)
    assert await wait == ("terminated", True)


@pytest.mark.parametrize(
    ("kind", "problem"),
    [("drop_before", "PLATFORM_UNREACHABLE"), ("502_before", "PLATFORM_ERROR"), ("refuse", "PLATFORM_ERROR")],
)
async def test_a_platform_that_fails_is_a_problem_and_a_wait_sits_it_out(site, kind, problem):
    code = await issued(site)
    long = await waiting(site, code)
    site.fault(kind, "taskPage", count=None)
    replies = await asyncio.gather(ask(site, code), ask(site, code, 3), ask(site, "TE-NONE"))
    assert [reply.code for reply in replies] == [problem] * 3
    site.sim.station.finish(code)
    site.sim.clear_faults()
    assert await long == ("finished", True)


async def test_an_answer_is_never_from_a_read_that_began_before_its_question(site):
    code = site.sim.station.issue("TM-001")[0]
    site.fault("hold", "taskPage", hold="after")
    early = asyncio.create_task(standing(site, code))
    await site.sim.arrived("taskPage")
    await asyncio.sleep(0.1)
    site.sim.station.pause(code)
    late = asyncio.create_task(standing(site, code))
    await asyncio.sleep(0.1)
    site.sim.release()
    assert (await early, await late) == (("running", False), ("paused", False))


async def test_waiters_on_many_runs_share_one_poll_which_ends_with_the_last_of_them(start_site):
    site = await start_site(sim={"robots": 20})
    codes = [site.sim.station.issue(f"TM-{number:03}")[0] for number in range(1, 21)]
    waits = asyncio.gather(*(standing(site, code, 100) for code in codes * 3))
    await asyncio.sleep(2)
    before = len(site.sim.arrivals("taskPage"))
    await asyncio.sleep(10)
    assert 9 <= len(site.sim.arrivals("taskPage")) - before <= 11

    for code in codes:
        site.sim.station.finish(code)
    assert await waits == [("finished", True)] * 60
    before = len(site.sim.arrivals("taskPage"))
    await asyncio.sleep(5)
    assert len(site.sim.arrivals("taskPage")) == before


async def test_a_flood_of_unknown_codes_is_paced_and_keeps_no_waiter_from_its_end(site):
    code = site.sim.station.issue("TM-001")[0]
    wait, began, before = await waiting(site, code), now(), len(site.sim.log)
    flood = asyncio.gather(*(ask(site, f"TE-{number}") for number in range(40)))
    await asyncio.sleep(1)
    site.sim.station.finish(code)
    assert (await wait, flood.done()) == (("finished", True), False)
    assert {reply.code for reply in await flood} == {"NOT_FOUND"}
    assert len(site.sim.log) - before < 20 * (now() - began + 1)


async def test_hundreds_of_unknown_codes_do_not_pile_up_or_hold_up_a_run_that_has_ended(site):
    [code] = site.sim.station.issue("TM-001")
    site.sim.station.finish(code)
    assert await standing(site, code) == ("finished", True)
    began = now()
    flood = asyncio.gather(*(ask(site, f"TE-{number}", 3) for number in range(200)))
    await asyncio.sleep(1)
    assert await standing(site, code) == ("finished", True)
    assert now() - began < 3
    replies = await flood
    assert now() - began < 10
    assert {(reply.code, reply.headers.get("Retry-After")) for reply in replies} == {
        ("NOT_FOUND", None),
        ("OVERLOADED", "5"),
    }


async def test_a_message_brings_the_poll_forward_and_does_not_replace_it(site, monkeypatch):
    monkeypatch.setattr("gateway.runs.poll.INTERVAL", 50)
    code = site.sim.station.issue("TM-001")[0]
    wait = await waiting(site, code)
    await site.gateway.intake.receive([message(STATUS, {"taskExecuteCode": code, "status": 6}, ms=-(10**12))])
    await asyncio.sleep(2)
    assert not wait.done()

    published, began = subscribed(site), now()
    site.sim.station.finish(code)
    await site.gateway.intake.receive(published)
    assert (await wait, now() - began < 1) == (("finished", True), True)


async def test_a_waiter_that_leaves_is_polled_for_no_longer(site):
    (await waiting(site, site.sim.station.issue("TM-001")[0])).cancel()
    await asyncio.sleep(2)
    before = len(site.sim.arrivals("taskPage"))
    await asyncio.sleep(5)
    assert len(site.sim.arrivals("taskPage")) == before


async def test_a_shutdown_answers_those_who_wait_and_ends_no_run(site):
    wait, began = await waiting(site, await issued(site)), now()
    await site.stop()
    assert (await wait, now() - began < 5) == (("running", False), True)


async def test_a_token_that_is_revoked_while_it_waits_gets_no_answer(site):
    wait = asyncio.create_task(ask(site, await issued(site), 100))
    await asyncio.sleep(2)
    await revoke_tokens(site.gateway.database, "reader")
    await site.gateway.tokens.refresh()
    assert (await asyncio.wait_for(wait, 2)).code == "TOKEN_INVALID"


async def test_a_wait_is_one_call_to_the_rate_limit_and_a_tokens_robots_limit_no_read(start_site):
    site = await start_site(sim={"patrol_seconds": 8}, limits={"rate": 1})
    await site.add_token("south", robots=("DOG-002",))
    code = (await site.call(*ISSUE)).data
    assert await standing(site, code, 60, caller="south") == ("finished", True)
    replies = await asyncio.gather(*(ask(site, code, caller="south") for _ in range(20)))
    assert {reply.status for reply in replies} == {200, 429}
