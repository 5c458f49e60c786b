"""The measured times and the advice, against a simulator whose delays are known."""

import asyncio

import pytest

from tests.report.support import account_of
from tests.site import ISSUE, eventually


async def test_a_slow_reply_is_timed_and_raises_reply_timeout_alone(site):
    site.fault("slow_reply", "issue", seconds=42)
    await site.reaches((await site.call(*ISSUE)).id, "succeeded")
    account = await account_of(site)
    assert account.times.replies["issue"].longest == pytest.approx(42, abs=0.1)
    assert [(each.course, each.seconds) for each in account.advice.values()] == [
        ("raise", 85),
        ("too_few", 30),
    ]
    assert {by: (each.took.count, each.overturned) for by, each in account.settlers.items()} == {
        "confirmer": (1, 0)
    }


@pytest.mark.parametrize(("kind", "delay"), [("act_late", 2), ("act_late", 20), ("lagging_reads", 40)])
async def test_a_lost_commands_effect_is_bounded_from_above(site, kind, delay):
    site.fault(kind, "issue", seconds=delay)
    entry_id = (await site.call(*ISSUE, wait=0)).id
    await site.reaches(entry_id, "applied")
    account = await account_of(site)
    assert delay <= account.times.effects_without_reply.longest <= 4 * delay
    settle = account.advice["settle"]
    assert settle.case.entry_id == entry_id and settle.seconds >= 2 * delay
    assert settle.course == ("raise" if delay > 15 else "too_few")


async def test_the_advice_after_a_late_effect_would_have_kept_it_from_being_cleared(site):
    site.fault("act_late", "issue", seconds=130)
    entry_id = (await site.call(*ISSUE, wait=0)).id
    await site.reaches(entry_id, "not_applied", within=120)
    cleared_at = site.gateway.clock.now()
    await site.reaches(entry_id, "applied", within=200)
    for account in (await account_of(site), await account_of(site, since=cleared_at)):
        assert (account.times.late_effects, account.alert_counts) == (1, {"late_effect": 1})
        assert account.advice["settle"].course == "raise" and 260 <= account.advice["settle"].seconds <= 420
    assert (await account_of(site)).settlers["confirmer"].overturned == 1


@pytest.mark.parametrize(("lag", "course"), [(5, "too_few"), (45, "raise")])
async def test_queries_that_lag_behind_a_reply_for_longer_than_settle_raise_it(site, lag, course):
    site.fault("lagging_reads", "issue", seconds=lag, reply="answer")
    entry_id = (await site.call(*ISSUE)).id
    await eventually(lambda: site.gateway.commands.ledger.current(entry_id).version > 2)
    account = await account_of(site)
    assert account.advice["settle"].course == course and account.advice["settle"].seconds > lag
    assert course == "raise" or lag <= account.times.effects_after_reply.longest <= 4 * lag


async def test_a_wait_in_the_robots_queue_raises_nothing(start_site):
    site = await start_site(sim={"patrol_seconds": 100})
    await site.call(*ISSUE, key="first")
    queued = (await site.call(*ISSUE, key="second")).id
    await eventually(lambda: site.gateway.commands.ledger.current(queued).version > 2, 300)
    account = await account_of(site)
    assert account.times.effects_after_reply.longest > 90 and account.advice["settle"].course == "too_few"


@pytest.mark.parametrize("away", ["platform", "gateway"])
async def test_an_outage_is_not_the_platforms_slowness(site, away):
    site.fault("act_late", "issue", seconds=3)
    entry_id = (await site.call(*ISSUE, wait=1)).id
    if away == "platform":
        site.fault("outage", seconds=80)
    else:
        await site.stop()
        await asyncio.sleep(80)
        await site.start()
    await site.reaches(entry_id, "applied", within=200)
    account = await account_of(site)
    assert (account.times.untimed_effects, account.advice["settle"].course) == (1, "too_few")


async def test_replies_that_never_come_are_counted_as_longer_than_the_timeout(site):
    site.fault("slow_reply", "ptzReset", seconds=500, count=3)
    await asyncio.gather(*(site.call("ptzReset", {"cameraCode": f"CAM-00{n}"}, wait=0) for n in (1, 2, 3)))
    await asyncio.sleep(61)
    account = await account_of(site)
    assert (account.times.replies["ptzReset"].count, account.times.replies["ptzReset"].beyond) == (0, 3)
    assert (
        account.advice["reply_timeout"].course == "raise" and account.advice["reply_timeout"].seconds >= 120
    )
