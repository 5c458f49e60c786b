"""Asks the NameServers which brokers hold a topic."""

from dataclasses import dataclass, replace

from .connection import connect
from .errors import Garbled, NoTopic, Refused, RocketMQError
from .frames import parse_json
from .records import Queue
from .source import Address, Source

_GET_ROUTE = 105
_NO_TOPIC = 17
_READABLE = 4  # A bit of `perm`.
_MASTER = "0"
_MAX_QUEUES = 1024  # Each gets a task of its own.


@dataclass(frozen=True, slots=True)
class Route:
    """One broker's part of the topic."""

    broker: str
    address: Address | None
    """Of the master, the only one that takes commits. None while just replicas are up."""
    queue_count: int

    @property
    def queues(self) -> list[Queue]:
        return [Queue(self.broker, number) for number in range(self.queue_count)]


async def look_up(source: Source) -> list[Route]:
    """The first answer that has the topic: a NameServer that has just started knows of none."""
    errors: list[RocketMQError] = []
    for address in source.name_servers:
        try:
            return await _ask(address, source)
        except RocketMQError as error:
            errors.append(error)
    for missing in errors:
        if isinstance(missing, NoTopic):
            raise missing
    raise type(errors[0])("NameServer: " + "; ".join(map(str, errors)))


def decode(body: bytes) -> list[Route]:
    """The brokers with readable queues."""
    table = parse_json(body)
    try:
        masters = {entry["brokerName"]: entry["brokerAddrs"].get(_MASTER) for entry in table["brokerDatas"]}
        routes = []
        for entry in table["queueDatas"]:
            name, count = entry["brokerName"], int(entry["readQueueNums"])
            if count > _MAX_QUEUES:
                raise Refused(f"the topic has {count} queues on one broker, and the limit is {_MAX_QUEUES}")
            if entry["perm"] & _READABLE and count > 0:
                master = masters.get(name)
                routes.append(Route(str(name), Address.advertised(master) if master else None, count))
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError):
        raise Garbled("the topic's route has the wrong shape") from None
    return sorted(routes, key=lambda route: route.broker)


async def _ask(address: Address, source: Source) -> list[Route]:
    async with connect(address, source.credentials, source.timeout) as connection:
        reply = await connection.request(_GET_ROUTE, {"topic": source.topic}, accept=(0, _NO_TOPIC))
    if reply.code == _NO_TOPIC:
        raise NoTopic(f"no broker has the topic {source.topic}: it does not exist yet, or its broker is down")
    routes = decode(reply.body)
    if not routes:
        raise Refused(f"the topic {source.topic} has no readable queue")
    if not source.broker_address:
        return routes
    if len(routes) > 1:
        raise Refused(f"one broker address cannot stand for the topic's {len(routes)} brokers")
    return [replace(routes[0], address=source.broker_address)]
