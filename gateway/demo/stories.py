"""What the demo shows. Every count is read from the simulator's own record of what happened."""

from collections.abc import AsyncIterator

import aiohttp

from gateway.demo.stage import QUIET
from gateway.simulator import Fault
from gateway.testing.stage import Heard, Stage


async def without_the_gateway(stage: Stage) -> AsyncIterator[str]:
    """A reply is lost, and the caller talks to the platform directly"""
    stage.sim.order(Fault("drop_after", path="issue"))
    url, headers = f"{stage.sim.url}/remoteApi/issue", {"X-Access-Token": str(stage.sim.options.access_token)}
    for step in ("issue TM-002", "retry"):
        try:
            async with stage.http.post(url, json={"taskCode": "TM-002"}, headers=headers) as reply:
                yield _line(step, f"{reply.status}, execution {(await reply.json())['data']}")
        except aiohttp.ClientError:
            yield _line(step, "connection closed, no reply")
    yield _patrols(stage, "TM-002")


async def with_the_gateway(stage: Stage) -> AsyncIterator[str]:
    """The same lost reply, through the gateway"""
    stage.sim.order(Fault("drop_after", path="issue"))
    for step in ("issue TM-001", "retry, same key"):
        yield _line(step, _told(await stage.command("issue", {"taskCode": "TM-001"}, "morning-round")))
    yield _patrols(stage, "TM-001")


async def never_arrived(stage: Stage) -> AsyncIterator[str]:
    """A command that never arrives"""
    stage.sim.order(Fault("drop_before", path="issue"))
    heard = await stage.command("issue", {"taskCode": "TM-003"}, "bay-round")
    yield _line("issue TM-003", f"{_told(heard)}: no run in two reads, after {QUIET} s of quiet")
    yield _line("retry, same key", _told(await stage.command("issue", {"taskCode": "TM-003"}, "bay-round")))
    yield _patrols(stage, "TM-003")


async def only_a_person(stage: Stage) -> AsyncIterator[str]:
    """A lost reply that only a person can settle"""
    stage.sim.order(Fault("drop_after", path="controlDog"))
    forward = {"dogCode": "DOG-004", "type": 2, "command": 1, "value": "0.3"}
    yield _line("step forward", _told(await stage.command("controlDog", forward, "step-1", Prefer="wait=2")))
    yield _line("the next step", _told(await stage.command("controlDog", forward, "step-2")))
    yield _line(
        "the platform", f"got {len(stage.sim.arrivals('controlDog'))} move; no query can show whether it ran"
    )


STORIES = (without_the_gateway, with_the_gateway, never_arrived, only_a_person)


def _told(heard: Heard) -> str:
    what = f", execution {heard.body['data']}" if heard.status == 200 else f" {heard.body['code']}"
    return f"{heard.status}{what} (ledger: {heard.outcome})"


def _patrols(stage: Stage, template: str) -> str:
    count = len(stage.sim.patrols(template))
    return _line("the platform", f"has {count} patrol{'' if count == 1 else 's'}")


def _line(step: str, result: str) -> str:
    return f"   {step:<17}{result}"
