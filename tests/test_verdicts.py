"""What operators and confirmers may conclude, and when."""

import asyncio

import pytest

from confirmers import Finding, Judgement
from gateway.plugins import Plugin
from tests.site import DISABLE, ENABLE, FORWARD, ISSUE, eventually


def always(finding, action="enable"):
    class Stubborn:
        covers = (action,)
        looks = 0

        async def baseline(self, command, site):
            return None

        async def judge(self, case, site):
            self.looks += 1
            return Judgement(finding=finding, summary="As ever.")

    confirmer = Stubborn()
    return confirmer, {action: Plugin("stubborn", confirmer, built_in=True)}


async def test_a_verdict_needs_a_note_and_an_operator(site):
    lost = await site.lose("drop_after", *FORWARD)
    assert (await site.verdict(lost, "applied", note=" ")).json["errors"][0]["field"] == "note"
    body = {"verdict": "applied", "note": "Saw it"}
    assert (await site.post(f"/v1/ledger/{lost}/verdict", body, caller="service")).status == 403
    step = (await site.post(f"/v1/ledger/{lost}/verdict", body)).json["history"][-1]
    assert (step["state"], step["by"], step["detail"]) == ("applied", "operator:operator", "Saw it")


async def test_of_racing_verdicts_one_wins(site):
    lost = await site.lose("drop_after", *FORWARD)
    replies = await asyncio.gather(*(site.verdict(lost, verdict) for verdict in ["applied", "moot"] * 4))
    assert sorted(reply.status for reply in replies) == [200] + [409] * 7


@pytest.mark.parametrize("fault", ["hang_before", "drop_before"])
async def test_nobody_says_not_applied_before_the_connection_ends_and_settle_passes(start_site, fault):
    confirmer, plugins = always(Finding.NOT_APPLIED)
    site = await start_site(plugins=plugins)
    lost = await site.lose(fault, *ENABLE)
    # The connection that hangs is still open after `settle`. The one that was dropped is not yet quiet.
    await asyncio.sleep(site.settings.commands.settle + (5 if fault == "hang_before" else -5))
    await eventually(lambda: confirmer.looks >= 3)
    refused = await site.verdict(lost, "not_applied")
    assert (refused.code, refused.outcome) == ("VERDICT_REFUSED", "unknown")


async def test_a_confirmer_needs_two_reads_after_settle(start_site):
    site = await start_site(plugins=always(Finding.NOT_APPLIED)[1])
    entry = await site.reaches(await site.lose("drop_before", *ENABLE), "not_applied")
    assert "second read" in entry["history"][-2]["reason"]


async def test_time_alone_sends_an_entry_to_a_person_and_never_settles_it(start_site):
    confirmer, plugins = always(Finding.NOT_YET)
    site = await start_site(plugins=plugins)
    lost = await site.lose("drop_before", *ENABLE)
    await asyncio.sleep(site.settings.commands.review_after)
    await site.reaches(lost, "needs_review")
    looks = confirmer.looks
    await eventually(lambda: confirmer.looks > looks + 2, 300)
    assert (await site.entry(lost))["state"] == "needs_review"


async def test_without_auto_clear_only_a_person_says_not_applied(start_site):
    site = await start_site(commands={"auto_clear": False})
    lost = await site.lose("drop_before", *ISSUE)
    assert (await site.decided(lost))["state"] == "needs_review"
    assert (await site.verdict(lost, "not_applied")).json["state"] == "not_applied"


async def test_a_state_that_matches_is_no_evidence_just_after_another_command(site):
    site.fault("lagging_reads", DISABLE[0], reply="answer", seconds=site.settings.commands.settle / 2)
    await site.call(*DISABLE)
    lost = await site.lose("drop_before", *ENABLE)
    assert (await site.decided(lost))["state"] == "not_applied"


async def test_a_later_command_makes_a_lost_one_moot(site):
    run = site.sim.station.issue("TM-001")[0]
    site.fault("502_before", "taskPage", count=None)
    lost = await site.lose("drop_after", "taskCtrl", {"taskExecuteCode": run, "command": 2})
    await site.call("taskCtrl", {"taskExecuteCode": run, "command": 3})
    assert (await site.decided(lost))["state"] == "moot"


async def test_a_late_reply_overrides_a_verdict_and_raises_an_alert(site):
    site.fault("refuse", "controlDog", hold="before")
    slow = await site.call(*FORWARD)
    await site.reaches(slow.id, "needs_review")
    await site.verdict(slow.id, "applied")
    site.sim.release()
    await site.reaches(slow.id, "rejected")
    assert await site.alerts(slow.id) == ["reply_differs"]


async def test_an_operators_repeat_is_the_callers_retry_and_goes_once(site):
    lost = await site.lose("drop_before", *FORWARD, key="k")
    assert (await site.post(f"/v1/ledger/{lost}/repeat")).code == "VERDICT_REFUSED"
    await site.clear(lost)
    repeats = await asyncio.gather(*(site.post(f"/v1/ledger/{lost}/repeat") for _ in range(3)))
    assert {reply.id for reply in repeats} == {(await site.call(*FORWARD, key="k")).id}
    entry = await site.entry(repeats[0].id)
    assert (entry["caller"], entry["idempotencyKey"], entry["repeatOf"]) == ("service", "k", lost)
    assert entry["history"][0]["by"] == "operator:operator"
    assert len(site.sim.arrivals("controlDog")) == 2


async def test_a_recovered_code_reaches_the_retry_and_belongs_to_one_entry(start_site):
    site = await start_site(plugins={})
    taken = (await site.call(*ISSUE, key="earlier")).data
    lost = await site.lose("drop_after", *ISSUE, key="k")
    assert "belongs to another" in (await site.verdict(lost, "applied", result=taken)).json["detail"]
    own = site.sim.patrols("TM-001")[-1].code
    await site.verdict(lost, "applied", result=own)
    assert (await site.call(*ISSUE, key="k")).data == own


async def test_a_run_that_an_issue_cannot_have_made_is_refused_with_the_cause(site):
    older, anothers = (site.sim.station.issue(template)[0] for template in ("TM-001", "TM-002"))
    lost = await site.lose("drop_before", *ISSUE)
    for code, cause in (("TE-7", "lists no run"), (older, "there before"), (anothers, "another template")):
        reply = await site.verdict(lost, "applied", result=code)
        assert reply.code == "VERDICT_REFUSED" and cause in reply.json["detail"]
    site.fault("502_before", "taskPage", count=None)
    assert "cannot be checked" in (await site.verdict(lost, "applied", result="TE-7")).json["detail"]
    assert (await site.verdict(lost, "applied")).json["state"] == "applied"


async def test_a_template_that_a_create_cannot_have_made_is_refused_with_the_cause(start_site):
    site = await start_site(plugins={})
    lost = await site.lose("drop_before", "onlySaveTaskModel", {"taskName": "Bay", "pointCodes": "P-001-1"})
    for code, cause in (("TM-404", "lists no template"), ("TM-001", "another name")):
        assert cause in (await site.verdict(lost, "applied", result=code)).json["detail"]
    own = site.sim.station.add_template("Bay")
    assert (await site.verdict(lost, "applied", result=own)).json["result"] == own


async def test_look_now_settles_what_the_watch_has_given_up(start_site):
    site = await start_site(commands={"look_for": 300})
    site.fault("502_before", "taskPage", skip=1, count=None)
    lost = await site.lose("drop_after", *ISSUE)
    await asyncio.sleep(site.settings.commands.look_for + 90)  # The last look may be late.
    await site.reaches(lost, "needs_review")
    site.sim.clear_faults()
    assert (await site.post(f"/v1/ledger/{lost}/confirm")).json["state"] == "applied"


async def test_an_unlisted_command_is_sent_and_left_to_a_person(site):
    lost = await site.lose("drop_after", "controlDog", {"dogCode": "DOG-001", "type": 2, "command": 9})
    assert (await site.decided(lost))["state"] == "needs_review"
    assert site.sim.arrivals("controlDog")[0].fields["command"] == 9


async def test_the_code_of_an_issue_that_gave_none_is_found_afterwards(start_site):
    site = await start_site(sim={"null_issue_data": True})
    reply = await site.call(*ISSUE, key="k")
    assert reply.data is None

    async def result():
        return (await site.entry(reply.id))["result"]

    assert await eventually(result) == site.sim.patrols("TM-001")[0].code


async def test_a_dispatch_that_fails_quietly_raises_an_alert(site):
    site.fault("dispatch_fails", "issue")
    reply = await site.call(*ISSUE)
    assert (reply.outcome, await eventually(lambda: site.alerts(reply.id))) == ("succeeded", ["confirmer"])


async def test_a_reply_after_a_persons_moot_raises_an_alert(site):
    site.fault("hold", "issue")
    slow = await site.call(*ISSUE, wait=1)
    await site.verdict(slow.id, "moot")
    site.sim.release()
    await site.reaches(slow.id, "succeeded")
    assert await site.alerts(slow.id) == ["reply_differs"]


async def test_an_operators_repeat_is_not_sent_when_the_last_look_finds_the_effect(site):
    lost = await site.lose("act_late", *ISSUE)
    await site.reaches(lost, "not_applied")
    await asyncio.sleep(60)  # The looks are far apart by now.
    site.sim.release()
    reply = await site.post(f"/v1/ledger/{lost}/repeat")
    assert (reply.id, [reply.data]) == (lost, [run.code for run in site.sim.patrols("TM-001")])
