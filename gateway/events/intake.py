"""The platform's messages, from the broker into the store."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial

import structlog

from gateway import rocketmq
from gateway.clock import Clock
from gateway.commands.service import CommandService
from gateway.masking import Mask
from gateway.settings import MIB, RocketMQSettings
from gateway.status import Link
from gateway.store.messages import Arrival, Aside, store_messages
from gateway.store.writer import Writer
from gateway.telemetry import Metrics
from policies.messages import MODELS, TaskStatus, Unreadable, read_message

log = structlog.get_logger()

# Commands share the writer's transactions, so none of ours may be long.
_PORTION_MESSAGES = 32
_PORTION_BYTES = MIB


class Intake:
    def __init__(
        self, writer: Writer, commands: CommandService, clock: Clock, metrics: Metrics, mask: Mask
    ) -> None:
        self._mask = mask
        self._writer = writer
        self._commands = commands
        self._clock = clock
        self._messages = metrics.counter("messages", "Messages from the platform", "outcome")
        self._set_aside = metrics.counter("messages_set_aside", "Messages that could not be read", "reason")

    async def consume(self, broker: RocketMQSettings, link: Link) -> None:
        """Read the platform's topic until cancelled."""
        await rocketmq.Consumer(
            broker.name_server,
            broker.group,
            broker.topic,
            MODELS,
            handle=self.receive,
            on_status=lambda status, detail: link.report(status, detail or None),
            start=broker.start,
            broker_address=broker.broker_address,
            access_key=broker.access_key.get_secret_value() if broker.access_key else None,
            secret_key=broker.secret_key.get_secret_value() if broker.secret_key else None,
        ).run()

    async def receive(self, messages: Sequence[rocketmq.Message]) -> None:
        """Returns once the store has them all. If it raises, give them again: none is stored twice."""
        for portion in _portions(messages):
            arrivals, unreadable = await asyncio.to_thread(_read, portion, self._mask)
            work = partial(store_messages, arrivals=arrivals, unreadable=unreadable, now=self._clock.now())
            tally = await self._writer.transact(work)
            for outcome, count in tally.outcomes.items():
                self._messages.labels(outcome).inc(count)
            for message_id, tag, queue, offset, reason in tally.set_aside:
                self._set_aside.labels(reason).inc()
                log.warning(
                    "message set aside", reason=reason, tag=tag, id=message_id, queue=queue, offset=offset
                )
            if tally.statuses:
                self._wake_confirmers(tally.statuses)

    def _wake_confirmers(self, statuses: Sequence[TaskStatus]) -> None:
        """A message only brings a look forward. The verdict comes from what that look reads."""
        concerned = {f"execution:{status.task_execute_code}" for status in statuses}
        concerned |= {f"template:{status.task_code}" for status in statuses}
        for entry in self._commands.ledger.state.on_targets(concerned):
            self._commands.confirmation.hurry(entry.id)


def _portions(messages: Sequence[rocketmq.Message]) -> Iterator[list[rocketmq.Message]]:
    portion: list[rocketmq.Message] = []
    size = 0
    for message in messages:
        portion.append(message)
        size += len(message.body or b"")
        if len(portion) == _PORTION_MESSAGES or size >= _PORTION_BYTES:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion


def _read(messages: Sequence[rocketmq.Message], mask: Mask) -> tuple[list[Arrival], list[Aside]]:
    arrivals, unreadable = [], []
    for message in messages:
        try:
            if message.body is None:
                raise Unreadable(message.fault)
            body = mask.json(message.body)
            arrivals.append(Arrival(message.id, read_message(message.tag, body, message.born_ms)))
        except Unreadable as reason:
            unreadable.append(Aside(message.id, message.tag, str(message.queue), message.offset, str(reason)))
    return arrivals, unreadable
