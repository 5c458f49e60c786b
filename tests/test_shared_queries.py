"""Callers' queries: which share a read of the platform, and when `max-age` takes an earlier answer."""

import asyncio
from collections import Counter

import pytest

from gateway.client import Client
from gateway.store.tokens import create_token
from policies.rights import Role
from tests.operations.support import metric
from tests.site import DISABLE, FORWARD, HALT, ISSUE, PAN
from tests.virtual_time import Stopwatch

STATE = ("getDogStateData", {"dogCode": "DOG-001"})
OTHER_STATE = ("getDogStateData", {"dogCode": "DOG-002"})
TEMPLATE = ("taskModelByCode", ISSUE[1])
RECENT = {"Cache-Control": "max-age=600"}


def reads(site, path):
    """Those that callers caused."""
    return [call for call in site.sim.arrivals(path) if not call.request_id.startswith("confirm-")]


async def is_kept(site, query, **options):
    reply = await site.call(*query, headers=RECENT, **options)
    assert reply.status == 200
    return "Age" in reply.headers


async def behind_a_read(site, query, **options):
    """Begin a read whose answer takes 0.2 s to come back."""
    before = len(site.sim.arrivals(query[0]))
    site.fault("slow_reply", query[0], seconds=0.2)
    first = asyncio.create_task(site.call(*query, **options))
    await site.sim.arrived(query[0], before + 1)
    return first


async def test_equal_queries_share_the_next_read_however_they_are_spelt(site, logs):
    first = await behind_a_read(site, ("dogPage", {}))
    bodies = [{}, {"pageNo": "1"}, {"pageNo": 1, "dogCode": None}] * 10
    replies = await asyncio.gather(first, *(site.call("dogPage", body) for body in bodies))
    assert [(reply.body, "Age" in reply.headers) for reply in replies] == [(replies[0].body, False)] * 31
    assert len({reply.headers["X-Request-Id"] for reply in replies}) == 31
    assert await metric(site, "reads_saved_total", by="callers") == 29
    assert logs.getvalue().count(f'"readId":"{reads(site, "dogPage")[1].request_id}"'.encode()) == 29


@pytest.mark.parametrize("headers", [{}, RECENT], ids=["by default", "with max-age"])
async def test_a_caller_sees_its_own_command_though_an_older_read_ends_after_it(site, headers):
    first = await behind_a_read(site, TEMPLATE)
    assert (await site.call(*DISABLE)).outcome == "succeeded"
    assert not first.done()
    if headers:
        await first
    assert (await site.call(*TEMPLATE, headers=headers)).data["isEnable"] == "0"
    assert (await first).data["isEnable"] == "1"


async def test_a_shared_read_has_two_attempts_and_one_for_those_that_want_no_retry(site):
    first = await behind_a_read(site, STATE)
    site.fault("drop_after", STATE[0], count=None)
    calls = [site.call(*STATE, headers={"X-Request-Id": "twice"}) for _ in range(5)]
    calls += [
        site.call(*STATE, headers={"X-Request-Id": f"{n}", "X-Retry-Policy": "never"}) for n in range(5)
    ]
    assert {reply.code for reply in await asyncio.gather(*calls)} == {"PLATFORM_UNREACHABLE"}
    await first
    attempts = Counter(call.request_id for call in reads(site, STATE[0])[1:])
    assert (attempts.pop("twice"), [*attempts.values()]) == (2, [1, 1])


async def test_waiting_behind_a_hung_read_does_not_put_the_timeout_off(site):
    site.fault("hang_before", STATE[0], count=None)
    first = asyncio.create_task(site.call(*STATE))
    await site.sim.arrived(STATE[0], 1)
    with Stopwatch() as took:
        assert (await site.call(*STATE)).code == "PLATFORM_TIMEOUT"
    assert took.seconds == pytest.approx(2 * site.settings.platform.read_timeout, abs=0.05)
    await first


async def test_camera_secrets_reach_no_other_caller_shared_or_kept(site):
    site.tokens["viewer"] = await create_token(
        site.gateway.database, "viewer", Role.READER, camera_secrets=True
    )
    await site.gateway.tokens.refresh()
    first = await behind_a_read(site, ("streamPage", {}), caller="viewer")
    callers = ["viewer", "reader"] * 3
    for headers in ({}, RECENT):
        replies = await asyncio.gather(*(site.call("streamPage", caller=c, headers=headers) for c in callers))
        assert [b'"password"' in reply.body for reply in replies] == [True, False] * 3
        assert {"Age" in reply.headers for reply in replies} == {bool(headers)}
    await first


async def test_max_age_takes_an_answer_of_that_age_counted_from_the_start_of_its_read(site):
    site.fault("slow_reply", STATE[0], seconds=2)
    first = await site.call(*STATE)
    await asyncio.sleep(1.5)
    kept = await site.call(*STATE, caller="reader", headers={"Cache-Control": "max-age=4"})
    assert (kept.body, kept.headers["Age"], len(reads(site, STATE[0]))) == (first.body, "3", 1)
    fresh = await site.call(*STATE, headers={"Cache-Control": "max-age=3"})
    assert ("Age" in fresh.headers, len(reads(site, STATE[0]))) == (False, 2)
    assert await metric(site, "reads_saved_total", by="max_age") == 1


async def test_cache_control_is_read_as_people_write_it_and_in_doubt_asks_for_a_fresh_answer(site):
    accepting = ["max-age=5", 'Max-Age = "5"', "public, max-age=0.5", "maxage=500ms", "private; max-age=1m"]
    fresh = ["", "max-age=0", "max-age=-1", "max-age", "max-age=soon", "max-age=nan", "s-maxage=5"]
    fresh += ["max-age=5, no-cache", "no-store, max-age=5", "max-age=5, max-age=0"]
    await site.call(*STATE)
    for header in accepting + fresh:
        reply = await site.call(*STATE, headers={"Cache-Control": header})
        assert (reply.status, "Age" in reply.headers) == (200, header in accepting), header


async def test_no_failure_is_kept(site):
    for kind in ("refuse", "502_before", "garbled"):
        site.fault(kind, "dogPos")
        query = ("dogPos", {"dogCode": "DOG-001"})
        assert not (await site.call(*query, headers=RECENT)).json["success"]
    assert [await is_kept(site, query) for _ in range(2)] == [False, True]


async def test_a_command_ends_what_it_could_have_changed_and_no_more(site):
    queries = [STATE, OTHER_STATE, ("taskPage", {}), TEMPLATE]
    for command, kept in [
        (FORWARD, [False, True, False, True]),
        (HALT, [False, True, False, True]),
        (PAN, [False, False, False, True]),
        (ISSUE, [False] * 4),
        (("chargeCtrl", {"dogCode": "DOG-001", "command": 7}), [False] * 4),
    ]:
        await asyncio.gather(*(site.call(*query) for query in queries))
        await site.call(*command)
        assert [await is_kept(site, query) for query in queries] == kept, command


async def test_a_stop_ends_answers_when_sent_and_again_when_it_ends_even_without_the_ledger(site):
    site.gateway.commands.ledger.listeners.remove(site.gateway.queries.notice)
    await site.call(*STATE)
    site.fault("hold", HALT[0])
    stop = asyncio.create_task(site.call(*HALT))
    await site.sim.arrived(HALT[0], 1)
    assert [await is_kept(site, STATE) for _ in range(2)] == [False, True]
    site.sim.release()
    await stop
    assert not await is_kept(site, STATE)


async def test_a_stop_that_the_gateway_owes_ends_answers(site):
    await site.call(*PAN, headers={"Stop-After": "5"})
    assert [await is_kept(site, STATE) for _ in range(2)] == [False, True]
    await site.sim.arrived(PAN[0], 2)
    assert not await is_kept(site, STATE)


async def test_a_lost_command_that_acts_late_ends_answers_once_that_is_seen(site):
    site.fault("act_late", ISSUE[0], seconds=20)
    entry_id = (await site.call(*ISSUE, wait=1)).id
    await asyncio.sleep(1)
    assert (await site.call("taskPage")).data["total"] == 0
    await site.reaches(entry_id, "applied")
    assert (await site.call("taskPage", headers=RECENT)).data["total"] == 1


async def test_kept_answers_stay_within_their_memory(start_site):
    site = await start_site(limits={"cache_bytes": 10_000})
    await site.call(*STATE)
    for page in range(2, 30):
        await site.call("dogPage", {"pageNo": page})
        assert await is_kept(site, STATE)
    assert 5000 < await metric(site, "cache_bytes") <= 10_000
    assert [await is_kept(site, ("dogPage", {"pageNo": page})) for page in (29, 2)] == [True, False]


async def test_the_client_passes_max_age(site):
    async with Client(site.url, site.tokens["reader"]) as client:
        answers = [await client.query(*STATE, max_age=age) for age in (0, 0.5, 0)]
    assert (answers[1], len(reads(site, STATE[0]))) == (answers[0], 2)
