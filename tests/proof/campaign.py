"""One round of the campaign: a fresh platform and ledger, the load with its faults, and then a calm."""

import asyncio
import contextlib
import itertools
import random
import time
from dataclasses import dataclass

import aiohttp

from gateway.store.tokens import Role
from tests.processes import Deployment
from tests.proof.callers import KEYED, KEYLESS, MOST_STORIES, Callers
from tests.proof.disruptions import Disruptions
from tests.proof.network import Balancer, FaultyProxy
from tests.proof.person import Operator
from tests.proof.record import read_claims
from tests.proof.stories import ROBOTS, YARDS, Story
from tests.proof.truth import POSITION_NOISE, POSITION_TOLERANCE, Log

TIMING = {"wait": 2, "reply_timeout": 3, "settle": 1, "review_after": 6, "repeat_window": 60, "watch_for": 12}
_COMMANDS_PER_DISRUPTION = 600
_WIND_DOWN = 90
"""Seconds for the callers that are still retrying when faults end."""
_CALM = TIMING["review_after"] + TIMING["reply_timeout"] + 2 * TIMING["settle"]
_SWITCHES = {
    "page_order": ["newest_first", "oldest_first"] * 2 + ["shuffled"],
    "null_issue_data": [False, False, False, True],
    "null_create_data": [False, False, True],
    "not_found": ["failure", "null"],
    "cancelled_rows": ["terminated", "vanish"],
    "wrong_state": ["refuse", "accept"],
    "repeated_command": ["accept", "refuse"],
    "end_day_included": [True, False],
    "unique_template_names": [False, True],
    "utc_offset_hours": [8, 0, -5],
}
_PHYSICS = {
    "robots": ROBOTS,
    "extra_state_keys": True,
    "patrol_seconds": 2,
    "charge_seconds": 0.5,
    "move_seconds": 0.3,
    "ptz_reset_seconds": 0.2,
    "walk_speed": 300,
}
_CONFIRM = {
    "position_unit": 1,
    "position_tolerance": POSITION_TOLERANCE,
    "position_noise": POSITION_NOISE,
    "sample_gap": 0.1,
    "mode": {"key": "controlMode", "values": {"0": "0", "1": "1"}},
    "posture": {"key": "motionState", "lying": "lying", "standing": "standing"},
    "ptz": {
        f"CAM-{n:03}": {"robot": f"DOG-{n:03}", "pan_key": "ptzPan", "tilt_key": "ptzTilt"}
        | {"home": {"pan": 0, "tilt": 0}}
        for n in range(YARDS + 1, ROBOTS + 1)
    },
}
_CRASHES = (
    '"call failed"',
    '"task failed"',
    '"confirmer raised"',
    "could not be taken up",
    "never retrieved",
)


@dataclass
class Round:
    """All that is known when a round has ended."""

    options: dict
    intents: list
    arrivals: list
    claims: dict
    spans: list
    crashes: list
    stuck: bool
    """Some caller never got a definite answer."""


async def run_round(folder, database_url, commands, seed):
    dice = random.Random(f"{seed} site")
    options = _PHYSICS | {name: dice.choice(values) for name, values in _SWITCHES.items()}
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
            callers = Callers(site, http, balancer, proxy, TIMING, seed)
            operator = Operator(balancer, callers, log, TIMING, random.Random(f"{seed} operator"))
            pulses = [lambda: balancer.chosen.is_ready(), lambda: site.sim.control("POST", "/options", {})]
            lasting = [
                tasks.create_task(job) for job in (balancer.run(), *map(disruptions.feel_pulse, pulses))
            ]
            working = [tasks.create_task(job) for job in (operator.run(), operator.meddle())]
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
        crashes = [line for line in lines if any(sign in line for sign in _CRASHES)]
    claims = await read_claims(database_url)
    arrivals = list(log.commands.values())
    return Round(options, callers.intents, arrivals, claims, disruptions.spans, crashes, bool(stuck))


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
        for seat in range(MOST_STORIES):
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
    late = [arrival for arrival in log.commands.values() if arrival.fault == "act_late"]
    await asyncio.sleep(max([1, *(arrival.time + 8 * TIMING["settle"] - time.time() for arrival in late)]))
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_CALM):
            while await operator.entries("sending", "unknown"):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
