"""One seed: a fresh world, the load with its faults, and then a calm in which everything must come to rest."""

import asyncio
import contextlib
import itertools
import random
import traceback
from types import SimpleNamespace
from typing import NamedTuple

import structlog

from tests.proof.record import CRASHES, Round
from tests.sim.disruptions import Disruptions
from tests.sim.history import digest, round_of
from tests.sim.loop import SimulationLoop
from tests.sim.network import Network
from tests.sim.people import SimulatedCallers, SimulatedOperator, on_virtual_time
from tests.sim.stories import SimulatedStory
from tests.sim.world import World

_WIND_DOWN = 4 * 3600
"""Seconds for the callers that are still retrying when faults end."""


class Result(NamedTuple):
    round: Round
    hash: str


class Run:
    """The world and its people. A script drives one, and the usual script is `load`."""

    people = SimulatedCallers

    def __init__(self, plan):
        self.world = world = World(plan)
        self.timing = world.settings.commands
        self.network = Network(world)
        self.callers = self.people(self.network, self.timing, plan)
        log = SimpleNamespace(catch_up=_nothing, by_request=SimpleNamespace(get=self._arrivals))
        self.operator = SimulatedOperator(
            self.network, self.callers, log, self.timing, world.dice("operator")
        )
        self.disruptions = Disruptions(
            world, lambda: self.callers.read("operator", "POST", "/v1/restore/acknowledge")
        )
        self.stuck = False

    def _arrivals(self, request_id, _):
        return self.world.platform.commands(request_id)

    async def load(self, story=SimulatedStory):
        plan, numbers = self.world.plan, itertools.count()
        operator = self.operator
        if plan.options["hidden_runs"]:
            await self._prove_that_runs_are_hidden()
        jobs = [
            operator.run(plan.operator_pause),
            *([operator.meddle(), operator.rush()] if plan.meddles else []),
        ]
        working = [asyncio.create_task(job) for job in jobs]
        began, stories = asyncio.Event(), _Stories()

        async def tell_stories():
            while len(self.callers.intents) < plan.commands:
                number = next(numbers)
                began.set()
                await story(self.callers, stories, self.world.dice(f"story {number}"), number).play()
            began.set()

        for _ in range(plan.stories_at_once):
            stories.create_task(tell_stories())
        with contextlib.suppress(TimeoutError):
            await self._disrupt(began)
        self.callers.faults_on = False
        self.world.platform.calls.orders.clear()
        self.stuck = not await stories.ended_within(_WIND_DOWN)
        for task in working:
            task.cancel()
        if plan.options["hidden_runs"]:
            await self.calm()
            await operator.call("POST", "/v1/ledger/resume-clearing")

    async def _prove_that_runs_are_hidden(self):
        """Until one accepted run has gone missing, nothing can tell the gateway that its search is blind."""
        self.callers.faults_on = False
        issue = self.callers.intend("planner", "issue", "issue", {"taskCode": "TM-001"}, ["TM-001"])
        await self.callers.retry(issue, self.world.dice("proof"), gives_up=False)
        await asyncio.sleep(2 * (self.timing.reply_timeout + self.timing.settle))
        self.callers.faults_on = True

    async def _disrupt(self, began):
        """Until every command has been asked for. It times out if no story begins for hours."""
        plan, dice, intents = self.world.plan, self.world.dice("schedule"), self.callers.intents
        while True:
            due = min(len(intents) + dice.randint(1, 2 * plan.commands_per_disruption), plan.commands)
            while len(intents) < due:
                began.clear()
                await asyncio.wait_for(began.wait(), _WIND_DOWN)
            if due == plan.commands:
                return
            if plan.disruptions:
                await self.disruptions.strike(dice.choice(plan.disruptions))

    async def calm(self):
        """Nobody helps now. The gateway gets as long as its settings allow it, and late effects time to be seen."""
        timing = self.timing
        await asyncio.sleep(timing.review_after + timing.reply_timeout + 2 * timing.settle)

    def round(self, crashes):
        return round_of(self.world, self.callers.intents, crashes, self.stuck, self.network.delays_after_thaw)


class _Stories:
    """The tasks of the load. Unlike a `TaskGroup`, it can be waited for with a limit."""

    def __init__(self):
        self._tasks = []

    def create_task(self, work):
        self._tasks.append(asyncio.create_task(work))
        return self._tasks[-1]

    async def ended_within(self, seconds):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while waiting := [task for task in self._tasks if not task.done()]:
                    await asyncio.wait(waiting)
                return True
        return False


async def _nothing():
    """The simulated log is always up to date."""


def simulate(plan, script=Run.load, kind=Run):
    """Run one plan. A test may give a script of its own."""
    loop, crashes = SimulationLoop(), []

    async def main():
        run = kind(plan)
        await asyncio.sleep(1)
        await script(run)
        await run.calm()
        crashes.extend(map(_trace, loop.unretrieved_errors()))
        round_ = run.round([*crashes])
        return Result(round_, digest(round_, run.world.platform.calls.log.records))

    loop.set_exception_handler(
        lambda _, event: crashes.append(_trace(event.get("exception"), event["message"]))
    )
    with on_virtual_time(loop, random.Random(f"{plan.seed} client")), _crashes_logged_to(crashes):
        try:
            return loop.run_until_complete(main())
        finally:
            loop.end_tasks()
            loop.close()


@contextlib.contextmanager
def _crashes_logged_to(crashes):
    def keep(_, __, event):
        if any(sign in f'"{event["event"]}"' for sign in CRASHES):
            crashes.append(_trace(event.get("exc_info"), event["event"]))
        raise structlog.DropEvent

    usual = structlog.get_config()
    structlog.configure(processors=[keep], wrapper_class=structlog.make_filtering_bound_logger("warning"))
    try:
        yield
    finally:
        structlog.configure(**usual)


def _trace(error, message="task failed"):
    return "".join([f"{message}\n", *(traceback.format_exception(error, limit=-4) if error else ())])
