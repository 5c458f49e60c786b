"""Commands go ahead of other work, and neither starves."""

import asyncio
import time

import pytest

from gateway.pacing import Pacer
from tests.site import HALT, PAN, eventually
from tests.virtual_time import Stopwatch

pytestmark = pytest.mark.virtual_time


async def started_within(pacer, seconds, *, step=lambda: None):
    """Of 3,000 pieces of work that come at once, those that start in that time, in the order in which they do."""
    started = []

    async def work(number):
        await pacer.turn()
        step()
        started.append(number)

    tasks = [asyncio.create_task(work(number)) for number in range(3000)]
    await asyncio.sleep(seconds)
    for task in tasks:
        task.cancel()
    return started


async def test_without_commands_all_work_starts_in_order_a_little_in_each_turn():
    loop, turns = asyncio.get_running_loop(), []
    started = await started_within(Pacer(time.monotonic, bool), 0.01, step=lambda: turns.append(loop.time()))
    assert started == list(range(3000))
    assert len(set(turns)) >= 3000 / 64


async def test_a_busy_ledger_slows_other_work_and_never_stops_it():
    assert 1400 < len(await started_within(Pacer(time.monotonic, lambda: True), 1)) < 1600


@pytest.mark.parametrize(("cost", "least", "most"), [(0.0002, 450, 600), (0.05, 220, 320)])
async def test_costly_work_is_slowed_more_and_still_goes_on(cost, least, most):
    steps = []
    pacer = Pacer(lambda: len(steps) * cost, lambda: True)
    assert least < len(await started_within(pacer, 1, step=lambda: steps.append(None))) < most


async def test_light_work_does_not_wait_for_a_busy_ledger():
    pacer = Pacer(time.monotonic, lambda: True)
    for _ in range(100):
        with Stopwatch() as took:
            await pacer.turn()
        assert took.seconds == 0
        await asyncio.sleep(0.003)


async def test_a_command_that_hangs_slows_other_work_only_at_first():
    pacer = Pacer(time.monotonic, bool)
    command = asyncio.create_task(pacer.ahead(asyncio.Event().wait()))
    assert len(await started_within(pacer, 0.014)) == 8
    assert 20 < len(await started_within(pacer, 0.03)) < 60
    assert len(await started_within(pacer, 0.04)) == 3000
    command.cancel()


async def test_commands_that_never_pause_leave_other_work_its_share():
    pacer = Pacer(time.monotonic, bool)

    async def commands():
        while True:
            await pacer.ahead(asyncio.sleep(0.005))

    flood = asyncio.create_task(commands())
    assert 1000 < len(await started_within(pacer, 1)) < 1500
    flood.cancel()


@pytest.mark.parametrize(
    ("caller", "operation", "status"), [("other", "dogPage", 429), ("reader", "cameraCtrl", 403)]
)
@pytest.mark.parametrize("command", [PAN, HALT])
async def test_a_command_a_stop_and_a_probe_overtake_a_flood(
    start_site, monkeypatch, caller, operation, status, command
):
    site = await start_site(limits={"rate": 20})
    monkeypatch.setattr(site.gateway.pacer, "_is_ledger_busy", lambda: True)
    flood = [asyncio.create_task(site.call(operation, {"pageNo": n + 1}, caller=caller)) for n in range(120)]
    await eventually(lambda: sum(call.done() for call in flood) > 20)

    assert (await site.call(*command, key="k")).outcome == "succeeded"
    assert (await site.get("/healthz")).status == 200
    assert not all(call.done() for call in flood)
    assert [reply.status for reply in await asyncio.gather(*flood)].count(status) > 90
