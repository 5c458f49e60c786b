"""One round of the campaign: a fresh platform and ledger, the load with its faults, and then a calm."""

import asyncio
import contextlib
import itertools
import random
import time

import aiohttp

from policies.rights import Role
from policies.timing import Timing
from tests.processes import Deployment
from tests.proof.callers import KEYED, KEYLESS, Callers, Habits
from tests.proof.disruptions import Disruptions
from tests.proof.network import Balancer, FaultyProxy, Network
from tests.proof.own_stops import own_stops
from tests.proof.person import Operator
from tests.proof.record import CRASHES, Round, read_claims
from tests.proof.site import SWITCHES, confirm_settings
from tests.proof.stories import Story
from tests.proof.truth import Log

TIMING = {"wait": 2, "reply_timeout": 3, "settle": 1, "review_after": 6, "repeat_window": 60, "watch_for": 12}
_HABITS = Habits()
_MOST_STORIES = 64
_QUICK = 0.4
_COMMANDS_PER_DISRUPTION = 600
_WIND_DOWN = 90
"""Seconds for the callers that are still retrying when faults end."""
_CALM = TIMING["review_after"] + TIMING["reply_timeout"] + 2 * TIMING["settle"]
_PHYSICS = {
    "robots": 2 * _HABITS.yards,
    "extra_state_keys": True,
    "patrol_seconds": 2,
    "charge_seconds": 0.5,
    "move_seconds": 0.3,
    "ptz_reset_seconds": 0.2,
    "walk_speed": 300,
}
_CONFIRM = confirm_settings(_HABITS.yards) | {"sample_gap": 0.1}


class _PacedCallers(Callers):
    room = 8.0
    """How many stories the machine can carry at once. Past that, time-outs would crowd out all else."""

    async def send(self, intent, this, headers, dice, patience=None):
        answer = await super().send(intent, this, headers, dice, patience)
        if (
            intent.is_stop and this.success
        ):  # Unless a fault struck it, it waits for nothing but the processor.
            quick = this.ended_at - this.sent_at < _QUICK
            self.room = min(self.room + 0.3, _MOST_STORIES) if quick else max(0.95 * self.room, 6)
        return answer


async def run_round(folder, database_url, commands, seed):
    dice = random.Random(f"{seed} site")
    options = _PHYSICS | {name: dice.choice(values) for name, values in SWITCHES.items()}
    roles = dict.fromkeys(KEYED + KEYLESS, Role.SERVICE) | {"operator": Role.OPERATOR}
    async with (
        Deployment(
            folder, database_url, sim=options, callers=roles, commands=TIMING, confirm=_CONFIRM
        ) as site,
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http,
    ):
        for _ in range(1 if database_url.startswith("sqlite") else 2):
            await site.gateway().start()
        balancer, log = Balancer(site.gateways), Log(site.sim)
        disruptions = Disruptions(site, balancer, dice)
        async with FaultyProxy(balancer) as proxy, asyncio.TaskGroup() as tasks:
            network, timing = Network(site, http, balancer, proxy), Timing(**TIMING)
            callers = _PacedCallers(network, timing, _HABITS, seed)
            operator = Operator(network, callers, log, timing, random.Random(f"{seed} operator"))
            pulses = [lambda: balancer.chosen.is_ready(), lambda: site.sim.control("POST", "/options", {})]
            lasting = [
                tasks.create_task(job) for job in (balancer.run(), *map(disruptions.feel_pulse, pulses))
            ]
            working = [tasks.create_task(job) for job in (operator.run(0.5), operator.meddle())]
            load = tasks.create_task(_load(callers, commands, seed))
            await _disrupt(disruptions, callers, commands)
            callers.faults_on = False
            _, stuck = await asyncio.wait([load], timeout=_WIND_DOWN)
            for task in (load, *working):
                task.cancel()
            await _calm(operator, log)
            for task in lasting:
                task.cancel()
        await log.catch_up()
        lines = [line for gateway in site.gateways for line in gateway.output.read_text().splitlines()]
        crashes = [line for line in lines if any(sign in line for sign in CRASHES)]
    claims = await read_claims(database_url)
    arrivals = list(log.commands.values())
    intents = [*callers.intents, *own_stops(callers.intents, arrivals, claims)]
    return Round(timing, options, intents, arrivals, claims, disruptions.spans, crashes, bool(stuck))


async def _load(callers, commands, seed):
    numbers = itertools.count()

    async def tell_stories(seat):
        while len(callers.intents) < commands:
            if seat >= callers.room:
                await asyncio.sleep(0.5)
                continue
            number = next(numbers)
            await Story(callers, tasks, random.Random(f"{seed} story {number}"), f"{number:06}").play()

    async with asyncio.TaskGroup() as tasks:
        for seat in range(_MOST_STORIES):
            tasks.create_task(tell_stories(seat))


async def _disrupt(disruptions, callers, commands):
    """Evenly through the load, and at least one kill, one freeze and one outage."""
    count = max(3, commands // _COMMANDS_PER_DISRUPTION)
    for number, kind in zip(range(1, count + 1), disruptions.kinds(), strict=False):
        await _reach(callers, commands * number // (count + 1))
        await disruptions.strike(kind)
    await _reach(callers, commands)


async def _reach(callers, count):
    """It gives up when no new command has come for a long time: the callers are then found to be stuck."""
    while (seen := len(callers.intents)) < count:
        give_up = time.monotonic() + _WIND_DOWN
        while len(callers.intents) == seen:
            if time.monotonic() > give_up:
                return
            await asyncio.sleep(0.02)


async def _calm(operator, log):
    """Nobody helps now. The gateway gets as long as its settings allow it, and late effects time to be seen."""
    await log.catch_up()
    late = [arrival for arrival in log.commands.values() if arrival.fault in ("act_late", "proxy_timeout")]
    await asyncio.sleep(max([1, *(arrival.time + 12 * TIMING["settle"] - time.time() for arrival in late)]))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_CALM):
            while await operator.entries("sending", "unknown") != []:  # noqa: ASYNC110
                await asyncio.sleep(0.2)
