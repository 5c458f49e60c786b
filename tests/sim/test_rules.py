"""One story for each rule. The oracles pass it, and object once that rule is taken out of the engine."""

import asyncio
from dataclasses import replace

import pytest

from gateway.commands.stop_timers import StopTimers
from policies import admission, delivery, follow_ups, owed_stops, quiet, repeats
from policies.states import State
from tests.sim.loop import now
from tests.sim.scripts import HALT, ISSUE, PAN, attempt, go_to, intend, pan, play, stories

_read = delivery._read


def _believe_a_4xx(entry, reply):
    change = _read(entry, reply)
    refused = replace(change, state=State.REJECTED, updates={"code": "ALL_REFUSED"})
    return refused if delivery.is_client_error(reply) else change


async def _insist(run, intent):
    while not (await attempt(run, intent)).is_definite:  # noqa: ASYNC110
        await asyncio.sleep(1)


async def _a_404_follows_the_work(run):
    await attempt(run, issue := intend(run, ISSUE), "502_after", status=404)
    await _insist(run, issue)


async def _the_platform_outlasts_its_proxy(run):
    await attempt(run, issue := intend(run, ISSUE), "proxy_timeout", status=504, seconds=55)
    await _insist(run, issue)


async def _an_older_journey_is_retried(run):
    await run.network.order(kind="outage", seconds=5)
    await attempt(run, older := intend(run, go_to(100)))
    await asyncio.sleep(10)
    await attempt(run, intend(run, go_to(200)))
    await attempt(run, older)


async def _a_stop_passes_a_journey(run):
    journey = asyncio.create_task(attempt(run, intend(run, go_to(2000)), "hold", seconds=2))
    await asyncio.sleep(0.5)
    await asyncio.gather(journey, attempt(run, intend(run, HALT)))


async def _a_stop_passes_a_pan_that_nothing_shows(run):
    await attempt(run, intend(run, pan(ctrlType=4, command=1)), "act_late", seconds=40)
    await attempt(run, intend(run, pan(ctrlType=4, command=1, value=0)))


async def _the_same_pan_follows_a_stop(run):
    first = intend(run, PAN, key=None)
    await run.network.order(kind="slow_reply", seconds=1)
    await run.callers.send(first, first.new_try(now()), {}, run.world.dice("script"), patience=0.5)
    await asyncio.sleep(2)
    await attempt(run, intend(run, pan(value=0), key=None))
    await attempt(run, intend(run, PAN, key=None))


async def _a_newer_pan_outlasts_a_timed_stop(run):
    await attempt(run, intend(run, PAN, stop_after=3))
    await attempt(run, intend(run, pan(command=4)))


async def _a_timed_stop_falls_in_an_outage(run):
    await attempt(run, intend(run, PAN, stop_after=2))
    await run.network.order(kind="outage", seconds=3)


async def _a_stop_with_a_202_is_lost(run):
    await attempt(run, intend(run, PAN))
    this = (stop := intend(run, pan(value=0))).new_try(now())
    await run.network.order(kind="drop_before", request_id=this.request_id)
    await run.callers.send(stop, this, {"Prefer": "respond-async"}, run.world.dice("script"))


_NO_FOLLOW_UP = (follow_ups, "_owing", lambda _, change, __: change)
_CASES = [
    (_a_404_follows_the_work, (delivery, "_read", _believe_a_4xx), "verdict"),
    (_the_platform_outlasts_its_proxy, (quiet, "listened_until", lambda _, e: e.ended_at), "acts once"),
    (_an_older_journey_is_retried, (admission, "_newer_rival", lambda *_: None), "newest in force"),
    (_a_stop_passes_a_journey, _NO_FOLLOW_UP, "still after a stop"),
    (_a_stop_passes_a_pan_that_nothing_shows, _NO_FOLLOW_UP, "still after a stop"),
    (_the_same_pan_follows_a_stop, (repeats, "is_undone", lambda *_: False), "success of this call"),
    (_a_newer_pan_outlasts_a_timed_stop, (owed_stops, "newer_start", lambda *_: None), "own stop"),
    (_a_timed_stop_falls_in_an_outage, (owed_stops, "is_overdue", lambda *_: True), "timed stop"),
    (_a_stop_with_a_202_is_lost, (StopTimers, "_arm", lambda *_: None), "owed stop"),
]


@pytest.mark.parametrize(("script", "patch", "check"), _CASES, ids=[case[0].__name__[1:] for case in _CASES])
def test_a_story_ends_badly_only_without_its_rule(monkeypatch, script, patch, check):
    assert stories(play(script, walk_speed=10)) == []
    monkeypatch.setattr(*patch)
    assert check in [story.partition(":")[0] for story in stories(play(script, walk_speed=10))]
