"""Looks at a topic and a group without joining the group or moving its offsets."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from .broker import open_broker
from .errors import NoTopic, RocketMQError
from .membership import by_kind
from .routes import Route, look_up
from .source import Source


@dataclass(frozen=True, slots=True)
class BrokerReport:
    name: str
    address: str | None
    queue_count: int
    version: str | None = None
    backlog: int | None = None
    """Messages of any tag past the group's offsets; for a new group, all that are stored."""
    members: tuple[str, ...] = ()
    error: str | None = None
    """Why the broker could not be reached, or what it refused."""

    @property
    def reachable(self) -> bool:
        return self.error is None


@dataclass(frozen=True, slots=True)
class Report:
    brokers: tuple[BrokerReport, ...]
    """Empty if the topic does not exist yet, or its brokers are down."""
    queue_count: int
    backlog: int | None
    """None unless every broker answered."""
    own_consumers: tuple[str, ...]
    """Instances of `Consumer`, oldest first. One that has hung is listed for two minutes more."""
    other_consumers: tuple[str, ...]
    """Other clients in the group. What they consume while no `Consumer` runs is never delivered to one."""


async def probe(
    name_servers: str | Sequence[str],
    group: str,
    topic: str,
    *,
    broker_address: str | None = None,
    access_key: str | None = None,
    secret_key: str | None = None,
    timeout: float = 10,
) -> Report:
    """Takes the settings of `Consumer`. Raises `RocketMQError` if no NameServer gives a usable answer."""
    source = Source.parse(name_servers, group, topic, broker_address, access_key, secret_key, timeout)
    try:
        routes = await look_up(source)
    except NoTopic:
        routes = []
    brokers = await asyncio.gather(*(_inspect(route, source) for route in routes))
    ours, others = by_kind({member for broker in brokers for member in broker.members})
    all_answered = brokers and all(broker.reachable for broker in brokers)
    return Report(
        brokers=tuple(brokers),
        queue_count=sum(broker.queue_count for broker in brokers),
        backlog=sum(broker.backlog or 0 for broker in brokers) if all_answered else None,
        own_consumers=tuple(ours),
        other_consumers=tuple(others),
    )


async def _inspect(route: Route, source: Source) -> BrokerReport:
    address = str(route.address) if route.address else None
    try:
        async with open_broker(route, source) as broker:
            version = _release(await broker.version())
            backlog = 0
            for queue in route.queues:
                committed = await broker.committed(queue) or 0
                lowest, highest = await broker.lowest(queue), await broker.highest(queue)
                backlog += highest - (committed if lowest <= committed <= highest else lowest)
            members = tuple(sorted(await broker.members()))
    except RocketMQError as error:
        return BrokerReport(route.broker, address, route.queue_count, error=str(error))
    return BrokerReport(route.broker, address, route.queue_count, version, backlog, members)


def _release(number: int) -> str:
    """From 4.0.0 on, each patch release takes two numbers and each minor release twenty."""
    if number < 213:
        return "before 4.0.0"
    major, rest = divmod(number - 213, 200)
    minor, patch = divmod(rest, 20)
    return f"{4 + major}.{minor}.{patch // 2}"
