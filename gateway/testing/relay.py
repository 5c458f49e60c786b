"""Stands in for the broker, so that a simulated site has live events without one."""

import asyncio
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from gateway import rocketmq
from gateway.commands.ports import LedgerUnavailable
from gateway.events.intake import Intake
from gateway.simulator import Simulator
from gateway.simulator.station.messages import Message
from gateway.tasks import Tasks

_QUEUE = rocketmq.Queue("simulator", 0)


@asynccontextmanager
async def relaying(sim: Simulator, intake: Intake) -> AsyncIterator[None]:
    waiting: asyncio.Queue[Message] = asyncio.Queue()
    unsubscribe, tasks = sim.subscribe(waiting.put_nowait), Tasks()
    tasks.spawn(_pass_on(waiting, intake))
    try:
        yield
    finally:
        unsubscribe()
        await tasks.close()


async def _pass_on(waiting: asyncio.Queue[Message], intake: Intake) -> None:
    for offset in itertools.count():
        sent = await waiting.get()
        message = rocketmq.Message(sent.id, sent.tag, _QUEUE, offset, sent.born_ms, sent.born_ms, sent.body)
        while True:
            try:
                await intake.receive([message])
                break
            except LedgerUnavailable:
                await asyncio.sleep(1)
