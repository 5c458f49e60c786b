"""The newest command wins."""

import asyncio

import pytest

from gateway.client import BusinessError, Client
from policies.tries import FirstTries
from tests.events.support import closed_port
from tests.rules.support import (
    CHARGE,
    FAR,
    QUIET,
    RESET,
    camera,
    control,
    definite,
    go_to,
    ledger_away,
    not_sent,
    sent,
)
from tests.site import FORWARD, HALT, ISSUE, PAN

REPLACED = [
    (go_to(100), go_to(200)),
    (go_to(100), CHARGE),
    (CHARGE, go_to(100)),
    (go_to(100), FORWARD),
    (FORWARD, control(2, value="0.3")),
    (FORWARD, FORWARD),
    (control(15), control(16)),
    (control(6, kind=1, value="1"), control(6, kind=1, value="0")),
    (PAN, camera(3)),
    (PAN, RESET),
    (RESET, PAN),
]
KEPT = [
    (go_to(100), go_to(100)),
    (go_to(100), control(6, kind=1)),
    (PAN, camera(1, unit=4)),
    (ISSUE, ISSUE),
    (go_to(100), ("setPosToDog", {"dogCode": "DOG-002", "edgeCode": "EDGE-002-1", "x": 1, "y": 0})),
]


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("older", "newer"), REPLACED)
async def test_a_retry_yields_to_a_newer_command_that_replaces_it(site, older, newer, restart):
    await not_sent(site, older, key="a")
    assert (await site.call(*newer, key="b")).outcome == "succeeded"
    await (site.restart() if restart else asyncio.sleep(600))
    assert [(await site.call(*older, key="a")).code for _ in range(2)] == ["SUPERSEDED"] * 2
    assert sent(site, older) == (older == newer)


@pytest.mark.parametrize(("older", "newer"), KEPT)
async def test_a_retry_goes_after_a_newer_command_that_does_not(site, older, newer):
    await not_sent(site, older, key="a")
    assert (await site.call(*newer, key="b")).outcome == "succeeded"
    assert (await site.call(*older, key="a")).outcome == "succeeded"


async def test_a_newer_command_that_was_refused_replaces_nothing(site):
    await not_sent(site, go_to(100), key="a")
    site.fault("refuse", "setPosToDog")
    assert (await site.call(*go_to(200), key="b")).outcome == "rejected"
    assert (await site.call(*go_to(100), key="a")).outcome == "succeeded"


async def test_a_command_is_as_old_as_its_first_try_however_late_it_is_sent(site):
    await not_sent(site, go_to(100), key="a")
    await not_sent(site, go_to(200), key="b")
    assert [(await site.call(*go_to(x), key=key)).status for x, key in ((100, "a"), (200, "b"))] == [200, 200]


async def test_a_try_without_an_entry_yields_to_a_newer_command_after_a_restart(start_site):
    site = await start_site(limits={"rate": 0.001})
    while (await site.call("time")).status != 429:
        pass
    assert (await site.call(*go_to(100), key="a")).code == "RATE_LIMITED"
    await site.call(*go_to(200), caller="other")
    await site.restart()
    assert (await site.call(*go_to(100), key="a")).code == "SUPERSEDED"


@pytest.mark.parametrize(("fault", "seconds"), [("act_late", 20), ("hold", 2), ("hold", 20)])
@pytest.mark.parametrize(("first", "second"), [(FAR, CHARGE), (CHARGE, FAR)])
async def test_the_newer_of_two_journeys_is_the_last_to_act(site, first, second, fault, seconds):
    site.fault(fault, first[0], seconds=seconds)
    older = asyncio.create_task(site.call(*first, key="a"))
    await asyncio.sleep(1)
    assert (await definite(site, second, key="b")).outcome == "succeeded"
    await asyncio.gather(older, asyncio.sleep(QUIET))
    [earlier], [later] = site.sim.arrivals(first[0]), site.sim.arrivals(second[0])
    assert earlier.acted_at < later.acted_at


async def test_first_try_age_tells_of_tries_that_the_gateway_never_saw(site):
    await site.call(*HALT)
    await asyncio.sleep(10)
    older, newer = ({"First-Try-Age": age} for age in ("10.5", "9.5"))
    assert (await site.call(*FAR, key="a", headers=older)).code == "SUPERSEDED"
    assert (await site.call(*FAR, key="b", headers=newer)).outcome == "succeeded"


@pytest.mark.parametrize("age", ["-1", "soon", "nan", "inf"])
async def test_a_first_try_age_that_is_no_span_of_time_is_refused_by_name(site, age):
    reply = await site.call(*FAR, headers={"First-Try-Age": age})
    assert reply.json["errors"][0]["field"] == "First-Try-Age"


async def test_the_clients_retry_does_not_undo_a_stop_that_came_while_it_could_not_get_through(site):
    await site.stop()
    with closed_port() as port:
        site.settings = site.settings.model_copy(update={"listen": f"127.0.0.1:{port}"})
    async with Client(f"http://127.0.0.1:{port}", site.tokens["service"]) as client:
        trip = asyncio.create_task(client.command(*FAR))
        await asyncio.sleep(60)
        await site.start()
        await site.call(*HALT)
        with pytest.raises(BusinessError, match="SUPERSEDED"):
            await trip


async def test_a_retry_of_a_journey_yields_to_a_newer_patrol_of_that_robot(site):
    await not_sent(site, CHARGE, key="k")
    await site.call(*ISSUE)
    assert ((await site.call(*CHARGE, key="k")).code, sent(site, CHARGE)) == ("SUPERSEDED", 0)


async def test_the_stop_of_a_lens_does_not_supersede_a_pan(site):
    await not_sent(site, PAN, key="k")
    await site.call(*camera(1, value=0, unit=4))
    assert (await site.call(*PAN, key="k")).outcome == "succeeded"


async def test_a_try_that_met_an_expired_credential_is_remembered_through_a_restart(site):
    good, site.sim.options.access_token = site.sim.options.access_token, "renewed elsewhere"
    await asyncio.sleep(31)  # Until the gateway's own probe has met the refusal.
    assert (await site.call(*FAR, key="k")).code == "NOT_SENT"
    site.sim.options.access_token = good
    await site.restart()
    await site.call(*HALT)
    assert (await site.call(*FAR, key="k")).code == "SUPERSEDED"


@pytest.mark.parametrize("interruption", ["restart", "outage of the ledger"])
async def test_tries_without_a_key_that_were_answered_do_not_age_the_next_twin(site, interruption):
    await site.lose("drop_before", *control(2, value="0.3"))
    assert (await site.call(*FORWARD)).code == "BLOCKED"
    await site.call(*HALT)
    assert [(await site.call(*FORWARD)).code for _ in range(2)] == ["SUPERSEDED", 200]
    await asyncio.sleep(2)
    if interruption == "restart":
        await site.restart()
    else:
        async with ledger_away(site):
            pass
    await asyncio.sleep(5)
    assert (await site.call(*FORWARD)).outcome == "succeeded"


async def test_tries_without_a_key_that_ended_without_an_entry_do_not_age_the_next_twin(site, monkeypatch):
    # Even if the note of that answer, which is posted later, is lost.
    monkeypatch.setattr(FirstTries, "answered", lambda *_: None)
    await site.lose("drop_before", *control(2, value="0.3"))
    assert (await site.call(*FORWARD)).code == "BLOCKED"
    assert (await site.call(*FORWARD, headers={"Not-After": "2020-01-01T00:00:00Z"})).code == "EXPIRED"
    await site.call(*HALT)
    await asyncio.sleep(2)
    await site.restart()
    assert (await site.call(*FORWARD)).outcome == "succeeded"


@pytest.mark.parametrize("newer", [HALT, go_to(200)])
async def test_a_retry_is_superseded_before_its_baseline_is_read(site, newer):
    await not_sent(site, FAR, key="k")
    await site.call(*newer)
    reads = len(site.sim.arrivals("dogPos"))
    assert ((await site.call(*FAR, key="k")).code, len(site.sim.arrivals("dogPos"))) == ("SUPERSEDED", reads)
