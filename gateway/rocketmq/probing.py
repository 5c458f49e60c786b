"""Looks at a topic and a group without joining the group or moving its offsets."""

import asyncio
from dataclasses import dataclass

from .broker import open_broker
from .errors import NoTopic, RocketMQError
from .membership import by_kind
from .routes import Route, look_up
from .source import Source


@dataclass(frozen=True, slots=True)
class Report:
    queue_count: int
    """0 if the topic does not exist yet, or its brokers are down."""
    backlog: int | None
    """Messages of any tag past the group's offsets, or all for a new group. None unless every broker answered."""
    errors: tuple[str, ...]
    """For each broker that did not, why it could not be reached, or what it refused."""
    own_consumers: tuple[str, ...]
    """Instances of `Consumer`, oldest first. One that has hung is listed for two minutes more."""
    other_consumers: tuple[str, ...]
    """Other clients in the group. What they consume while no `Consumer` runs is never delivered to one."""


async def probe(source: Source) -> Report:
    """Ask every broker of the topic. Raises `RocketMQError` if no NameServer gives a usable answer."""
    try:
        routes = await look_up(source)
    except NoTopic:
        routes = []
    found = await asyncio.gather(*(_inspect(route, source) for route in routes))
    errors = tuple(each for each in found if isinstance(each, str))
    answers = [each for each in found if not isinstance(each, str)]
    ours, others = by_kind({member for _, members in answers for member in members})
    return Report(
        queue_count=sum(route.queue_count for route in routes),
        backlog=sum(backlog for backlog, _ in answers) if answers and not errors else None,
        errors=errors,
        own_consumers=tuple(ours),
        other_consumers=tuple(others),
    )


async def _inspect(route: Route, source: Source) -> tuple[int, set[str]] | str:
    """One broker's backlog and the group's members there, or else what went wrong."""
    try:
        async with open_broker(route, source) as broker:
            backlog = 0
            for queue in route.queues:
                committed = await broker.committed(queue) or 0
                lowest, highest = await broker.lowest(queue), await broker.highest(queue)
                backlog += highest - (committed if lowest <= committed <= highest else lowest)
            return backlog, await broker.members()
    except RocketMQError as error:
        return str(error)
