"""The platform's messages, from the broker into the store."""

import asyncio
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import structlog

from gateway import rocketmq
from gateway.clock import Clock
from gateway.commands.service import CommandService
from gateway.masking import Mask
from gateway.settings import MIB, RocketMQSettings
from gateway.status import Link
from gateway.store.messages import Arrival, Aside, store_messages
from gateway.store.queue_marks import Place, skip_through
from gateway.store.writer import NewEvent, Writer
from gateway.telemetry import Metrics
from policies.events import StatusChange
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
        self.on_statuses: Callable[[Sequence[TaskStatus]], None] = lambda statuses: None
        self._messages = metrics.counter("messages", "Messages from the platform", "outcome")
        self._set_aside = metrics.counter("messages_set_aside", "Messages that could not be read", "reason")
        self._moves = metrics.counter("offset_moves", "Times that a queue could not go on where it was")
        self._skipped = metrics.counter("messages_skipped", "Messages that those moves passed over")

    async def consume(self, broker: RocketMQSettings, link: Link) -> None:
        """Read the platform's topic until cancelled."""
        await rocketmq.Consumer(
            broker.source(),
            MODELS,
            handle=partial(self.receive, topic=broker.topic),
            on_move=self._report_move,
            on_history=partial(self._skip_history, topic=broker.topic),
            on_status=lambda status, detail: link.report(status, detail or None),
            start=broker.start,
        ).run()

    async def receive(self, messages: Sequence[rocketmq.Message], topic: str = "") -> None:
        """Returns once the store has them all. If it raises, give them again: none is stored twice."""
        for portion in _portions(messages):
            arrivals, unreadable = await asyncio.to_thread(_read, portion, topic, self._mask)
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
                self.on_statuses(tally.statuses)

    async def _report_move(self, move: rocketmq.Move) -> None:
        change = StatusChange(component="broker", status="connected", detail=str(move))
        await self._writer.write(events=[NewEvent("status.changed", change.model_dump_json())])
        self._moves.inc()
        self._skipped.inc(move.skipped)

    async def _skip_history(self, last: rocketmq.Message, topic: str) -> None:
        await self._writer.transact(partial(skip_through, place=_place(last, topic)))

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


def _place(message: rocketmq.Message, topic: str) -> Place:
    return Place(f"{topic}@{message.queue}", message.offset, message.stored_ms)


def _read(messages: Sequence[rocketmq.Message], topic: str, mask: Mask) -> tuple[list[Arrival], list[Aside]]:
    arrivals, unreadable = [], []
    for message in messages:
        try:
            if message.body is None:
                raise Unreadable(message.fault)
            body = mask.json(message.body)
            content = read_message(message.tag, body, message.born_ms)
            arrivals.append(Arrival(message.id, zlib.crc32(body), _place(message, topic), content))
        except Unreadable as reason:
            unreadable.append(Aside(message.id, message.tag, str(message.queue), message.offset, str(reason)))
    return arrivals, unreadable
