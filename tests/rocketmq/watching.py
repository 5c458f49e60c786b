"""Runs a consumer and records what it tells its owner."""

import asyncio
import contextlib

from gateway.rocketmq import Consumer, Source, probe

QUICK = {"reconnect": (0.05, 0.5), "refresh": 0.5, "timeout": 30}


async def until(condition):
    async with asyncio.timeout(90):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


def probed(*where, **settings):
    return probe(Source.parse(*where, **settings))


def consumer(name_servers, group, topic, tags, **settings):
    of_source = settings.keys() & {"broker_address", "access_key", "secret_key", "timeout"}
    source = Source.parse(name_servers, group, topic, **{name: settings.pop(name) for name in of_source})
    return Consumer(source, tags, **settings)


async def probe_until(condition, *arguments, **settings):
    async with asyncio.timeout(90):
        while not condition(report := await probed(*arguments, **settings)):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return report


class Seen:
    def __init__(self):
        self.messages = []
        self.statuses = []
        self.moves = []

    @property
    def bodies(self):
        return [message.body for message in self.messages]

    async def handle(self, messages):
        self.messages += messages

    async def on_move(self, move):
        self.moves.append(move)

    async def count(self, number):
        await until(lambda: len(self.messages) >= number)

    async def body(self, body):
        await until(lambda: body in self.bodies)

    async def status(self, status, detail=""):
        """Waits until this is the latest status, and its detail holds this text."""
        await until(
            lambda: self.statuses and self.statuses[-1][0] == status and detail in self.statuses[-1][1]
        )


@contextlib.asynccontextmanager
async def consuming(name_servers, group, topic, tags=("a",), **settings):
    seen = Seen()
    settings = (
        QUICK | {"handle": seen.handle, "on_status": lambda *told: seen.statuses.append(told)} | settings
    )
    task = asyncio.create_task(
        consumer(name_servers, group, topic, tags, **{"on_move": seen.on_move} | settings).run()
    )
    try:
        yield seen
    except TimeoutError as error:
        error.add_note(f"{len(seen.messages)} messages, statuses {seen.statuses[-5:]}")
        raise
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
