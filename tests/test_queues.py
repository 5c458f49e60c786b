"""Commands that wait for a scope leave in their order of arrival."""

import asyncio

import pytest

from tests.site import HALT, ISSUE, eventually


def go_to(x):
    return "setPosToDog", {"dogCode": "DOG-001", "edgeCode": "EDGE-001-1", "x": x, "y": 0}


async def spaced(site, commands, gap, **options):
    """Make the calls `gap` seconds apart, each with a key of its own, and return their tasks."""
    calls = []
    for number, command in enumerate(commands):
        calls.append(asyncio.create_task(site.call(*command, key=f"key-{number}", **options)))
        await asyncio.sleep(gap)
    return calls


@pytest.mark.parametrize(("count", "gap"), [(4, 0.4), (40, 0.01)])
async def test_a_robot_ends_at_the_last_point_that_it_was_sent_to(site, count, gap):
    site.fault("slow_reply", "setPosToDog", seconds=2)
    points = [100 + 10 * number for number in range(count)]
    replies = await asyncio.gather(*await spaced(site, map(go_to, points), gap))

    assert {reply.outcome for reply in replies} == {"succeeded"}
    assert [float(arrival.fields["x"]) for arrival in site.sim.arrivals("setPosToDog")] == points
    await eventually(lambda: site.sim.station.robots["DOG-001"].pose.x == points[-1])


async def test_a_batch_that_waits_for_one_scope_is_not_overtaken_on_another(site):
    site.fault("slow_reply", "issue", seconds=2)
    delete = ("removeTaskModelByCodes", {"taskCodes": ["TM-001", "TM-002"]})
    replies = await asyncio.gather(
        *await spaced(site, [ISSUE, delete, ("issue", {"taskCode": "TM-002"})], 0.4)
    )
    assert [reply.outcome for reply in replies] == ["succeeded", "succeeded", "rejected"]


async def test_a_call_that_gives_up_does_not_hold_up_those_behind_it(site):
    site.fault("slow_reply", "setPosToDog", seconds=3)
    [first] = await spaced(site, [go_to(100)], 0.1)
    impatient = asyncio.create_task(site.call(*go_to(200), key="impatient", wait=1))
    await asyncio.sleep(0.1)
    last = await site.call(*go_to(300), key="last")
    assert ((await first).outcome, (await impatient).code, last.outcome) == (
        "succeeded",
        "BLOCKED",
        "succeeded",
    )


async def test_a_stop_empties_the_queue(site):
    site.fault("slow_reply", "setPosToDog", seconds=3)
    first, *waiting = await spaced(site, map(go_to, (100, 200, 300)), 0.4)
    await site.call(*HALT)
    assert [(await call).code for call in waiting] == ["SUPERSEDED"] * 2
    assert not first.done()
    await first
    assert len(site.sim.arrivals("setPosToDog")) == 1
