"""The queue, and what the console says when something around it is down."""

import asyncio

import pytest
from sqlalchemy import text

from gateway.console import urgency
from gateway.console.pages import queue
from tests.console.support import CHARGE, MARKUP, NIGHTLY, RESET, add_history, in_doubt
from tests.site import FORWARD, HALT, ISSUE, PAN_STOP, Site, eventually


async def test_moving_comes_first_then_blocking_then_the_oldest(site, console):
    oldest, newer = await in_doubt(site, NIGHTLY), await in_doubt(site, RESET)
    blocking = await in_doubt(site, ("ptzReset", {"cameraCode": "CAM-002"}))
    assert (await site.call("ptzReset", {"cameraCode": "CAM-002"}, caller="other")).code == "BLOCKED"
    moving = await in_doubt(site, CHARGE)
    await site.call(*ISSUE)

    await eventually(lambda: site.gateway.entries.waiting([blocking]))
    page = await console.get()
    assert page.ids == [moving, blocking, oldest, newer]
    assert "Send North yard to charge" in page.text and "Waiting: other" in page.text


@pytest.mark.parametrize("start", [10**9, 2 * 10**9], ids=["after them", "before them"])
async def test_a_lost_stop_is_on_top_of_a_full_queue_whose_count_is_true(site, console, start):
    stop = await in_doubt(site, PAN_STOP)
    await add_history(site.gateway.database, range(start, start + 1200), state="needs_review")
    page = await console.get()
    assert (len(page.ids), page.ids[0]) == (100, stop)
    assert "Queue 1201" in page.text and "100 most urgent" in page.text


async def test_several_are_marked_moot_and_one_already_settled_names_who_did(site, console):
    first, second, left = [await in_doubt(site, command) for command in (FORWARD, RESET, CHARGE)]
    await site.verdict(second, "applied")

    refused = await console.post("/moot", entry=[first], note=" ")
    assert "Write what you checked" in refused.text and first in refused.ids
    page = await console.post("/moot", entry=[first, second], note="Shift is over")
    assert (
        "Entries marked moot: 1." in page.text
        and "operator operator had settled it as “Applied”" in page.text
    )
    assert [(await site.entry(id_))["state"] for id_ in (first, second, left)] == [
        "moot",
        "applied",
        "needs_review",
    ]


async def test_looking_again_at_all_finds_an_effect_that_the_gateway_had_stopped_looking_for(
    start_site, visit
):
    site = await start_site(sim={"charge_seconds": 0}, commands={"review_after": 0, "look_for": 0.01})
    entry_id, left = await in_doubt(site, CHARGE), await in_doubt(site, RESET)
    site.sim.station.send_to_charge("DOG-001")
    page = await (await visit(site)).post("/look")
    assert page.ids == [left] and "looked at: 2. Of those, now settled: 1." in page.text
    assert (await site.entry(entry_id))["state"] == "applied"


async def test_looking_again_at_all_says_what_it_could_not_read_or_wait_for(site, console, monkeypatch):
    monkeypatch.setattr(queue, "_LOOKS_AWAITED", 1)
    await in_doubt(site, CHARGE)
    await in_doubt(site, NIGHTLY)
    site.fault("502_before", "*", count=None)
    told = (await console.post("/look")).text
    assert (
        "nothing could be read: 1." in told and "background: 1." in told and "Entries looked at" not in told
    )

    monkeypatch.setattr(site.gateway.commands.confirmation, "look_now", lambda _: asyncio.Future())
    told = (await console.post("/look")).text
    assert "background: 2." in told and "Entries looked at" not in told


@pytest.mark.parametrize(("key", "prefer"), [("k", "wait=1"), ("k", "respond-async"), (None, "wait=1")])
async def test_a_caller_that_retries_is_waiting_and_one_that_asked_once_is_not(site, console, key, prefer):
    once = await in_doubt(site, RESET)
    site.fault("drop_before", "issue")
    [retried] = {(await site.call(*NIGHTLY, key=key, headers={"Prefer": prefer})).id for _ in range(3)}
    await asyncio.sleep(180)
    page = await console.get()
    assert page.ids == [retried, once] and "Keeping a caller waiting 1" in page.text
    assert "Waiting: service · last tried 3 minutes ago" in page.text
    assert (await site.entry(once))["waiting"] == []

    await site.verdict(retried, "applied")
    await site.call(*NIGHTLY, key=key)
    assert [(w["caller"], w["tries"]) for w in (await site.entry(retried))["waiting"]] == [("service", 2)]


async def test_next_in_the_queue_goes_on_from_an_entrys_place_and_ends_at_the_last(site):
    older = await in_doubt(site, NIGHTLY)
    middle, last = await in_doubt(site, RESET), await in_doubt(site, ("ptzReset", {"cameraCode": "CAM-002"}))
    moving, stop = (
        await in_doubt(site, CHARGE),
        await in_doubt(site, ("controlDog", HALT[1] | {"dogCode": "DOG-002"})),
    )
    order = [stop, moving, older, middle, last, None]
    assert [await urgency.following(site.gateway, each) for each in order[:-1]] == order[1:]

    await site.clear(middle)
    repeat = await site.post(f"/v1/ledger/{middle}/repeat")
    unrelated = await site.call(*ISSUE)
    after = [await urgency.following(site.gateway, each) for each in (older, middle, repeat.id, unrelated.id)]
    assert after == [last, last, last, None]


async def test_a_platform_that_answers_with_errors_is_not_called_silent(site, console):
    site.fault("refuse", "*", count=None)
    await eventually(lambda: site.gateway.links["platform"].status == "error")
    told = (await console.get()).text
    assert "answers with errors" in told and "Check the credentials" in told and "does not answer" not in told


async def test_an_alert_on_a_settled_entry_is_on_the_queue_page(site, console):
    site.fault("dispatch_fails", "issue")
    reply = await site.call(*ISSUE)
    await eventually(lambda: site.alerts(reply.id))
    page = await console.get()
    assert (
        page.ids == [reply.id]
        and "failed to dispatch" in page.text
        and "No entry needs a verdict" in page.text
    )


async def test_names_outlast_an_outage_and_codes_stand_in_for_the_rest(site, console):
    await in_doubt(site, CHARGE)
    assert "Send North yard to charge" in (await console.get()).text
    template = site.sim.station.add_template(MARKUP)
    entry_id = await in_doubt(site, ("issue", {"taskCode": template}))
    site.fault("outage")
    await site.call("time")

    page = await console.get()
    assert "The platform does not answer" in page.text and "Platform unreachable" in page.text
    assert "Send North yard to charge" in page.text and f"Start the patrol “{template}”" in page.text
    assert (
        "recorded: Moot"
        in (await console.post(f"/entries/{entry_id}/verdict", verdict="moot", note="x")).text
    )


async def test_a_standby_shows_the_queue_and_offers_nothing(site, visit, database_url):
    entry_id = await in_doubt(site)
    standby = Site(site.sim, database_url, {})
    standby.tokens = site.tokens
    try:
        await standby.start()
        console = await visit(standby)
        listed, entry = await console.get(), await console.get(f"/entries/{entry_id}")
        assert listed.ids == [entry_id] and "standing by" in listed.text
        assert "Record the verdict" not in entry.text and "Look now" not in entry.text
        assert (await console.post(f"/entries/{entry_id}/verdict", verdict="moot", note="x")).status == 503
    finally:
        await standby.close()


async def test_a_ledger_that_cannot_be_read_is_never_shown_as_an_empty_queue(site, console):
    async with site.gateway.database.transaction() as connection:
        await connection.execute(text("ALTER TABLE entries RENAME TO gone"))
    page = await console.get()
    assert page.status == 503 and "The ledger is unavailable" in page.text
    assert "Ledger connected" not in page.text


async def test_a_restore_is_acknowledged_from_the_banner(site, visit):
    async with site.gateway.database.transaction() as connection:
        await connection.execute(text("UPDATE meta SET restored_at = 1800000000"))
    await site.restart()
    console = await visit(site)
    assert "restored from a backup" in (await console.get("/history")).text
    assert (await site.call(*ISSUE)).code == "LEDGER_UNAVAILABLE"

    assert "restored from a backup" not in (await console.post("/restore")).text
    assert (await site.call(*ISSUE)).outcome == "succeeded"
