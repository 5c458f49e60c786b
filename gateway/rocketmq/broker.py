"""The requests that a consumer makes of a broker, for one group and one topic."""

import json
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from .connection import Connection, connect
from .errors import Garbled, Refused, Unavailable
from .frames import parse_json
from .records import Queue
from .routes import Route
from .source import Source

_PULL, _READ_OFFSET, _COMMIT, _HIGHEST, _LOWEST = 11, 14, 15, 30, 31
_HEARTBEAT, _LEAVE, _MEMBERS, _ALL_OFFSETS = 34, 35, 38, 43
_NO_MEMBERS, _NOTHING_NEW, _ALL_FILTERED, _OUT_OF_RANGE, _NO_OFFSET = 1, 19, 20, 21, 22
_LONG_POLL, _WITH_SUBSCRIPTION = 2, 4  # Bits of a pull's sysFlag.
_POLL_SWEEP = 5  # Seconds between the broker's checks for long polls that have run out.
_V5 = 413
# Remarks of a pull that steps over a missing file.
_FILE_GONE = ("MESSAGE_WAS_REMOVING", "OFFSET_FOUND_NULL")


@dataclass(frozen=True, slots=True)
class Pulled:
    records: bytes = field(repr=False)
    next_offset: int
    moved: bool
    """`next_offset` does not follow from what was read: messages are skipped, or will come again."""


class Broker:
    """Get one from `open_broker`."""

    def __init__(self, connection: Connection, source: Source) -> None:
        self.changed = connection.changed
        self._request = connection.request
        self._group = source.group
        self._topic = source.topic
        self._subscribed_ms = time.time_ns() // 1_000_000

    async def heartbeat(self, client_id: str, tags: Sequence[str]) -> None:
        """Joins the group or stays in it. The broker creates the group if it may."""
        subscription = {
            "topic": self._topic,
            "subString": _expression(tags),
            "tagsSet": list(tags),
            "codeSet": [_java_hash(tag) for tag in tags],
            "subVersion": self._subscribed_ms,
            "expressionType": "TAG",
            "classFilterMode": False,
        }
        consumer = {
            "groupName": self._group,
            "consumeType": "CONSUME_PASSIVELY",  # 5.x can be set to refuse the other type.
            "messageModel": "CLUSTERING",
            "consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET",  # Only shown to administrators.
            "unitMode": False,
            "subscriptionDataSet": [subscription],
        }
        body = {"clientID": client_id, "producerDataSet": [], "consumerDataSet": [consumer]}
        await self._request(_HEARTBEAT, {}, json.dumps(body).encode())

    async def leave(self, client_id: str) -> None:
        await self._request(_LEAVE, {"clientID": client_id, "consumerGroup": self._group})

    async def members(self) -> set[str]:
        reply = await self._request(_MEMBERS, {"consumerGroup": self._group}, accept=(0, _NO_MEMBERS))
        if reply.code == _NO_MEMBERS:
            return set()
        match parse_json(reply.body):
            case {"consumerIdList": list(members)}:
                return set(map(str, members))
        raise Garbled("the list of the group's members has the wrong shape")

    async def lowest(self, queue: Queue) -> int:
        """The offset of the oldest message that has not expired."""
        return (await self._request(_LOWEST, self._place(queue))).number("offset")

    async def highest(self, queue: Queue) -> int:
        """The offset that the next message will get."""
        return (await self._request(_HIGHEST, self._place(queue))).number("offset")

    async def committed(self, queue: Queue) -> int | None:
        """The group's next offset, or None if it has never committed one."""
        fields = {**self._place(queue), "setZeroIfNotFound": "false"}
        reply = await self._request(_READ_OFFSET, fields, accept=(0, _NO_OFFSET))
        if reply.code == _NO_OFFSET:
            return None
        offset = reply.number("offset")
        # 4.x ignores setZeroIfNotFound, so its 0 may mean "none".
        if offset == 0 and reply.version < _V5 and await self._lacks_offset(queue):
            return None
        return offset

    async def commit(self, queue: Queue, next_offset: int) -> None:
        await self._request(_COMMIT, {**self._place(queue), "commitOffset": next_offset})

    async def pull(self, queue: Queue, offset: int, tags: Sequence[str], *, most: int, wait: float) -> Pulled:
        """Up to `most` records. If there are none, the broker waits `wait` seconds for one."""
        fields = {
            **self._place(queue),
            "queueOffset": offset,
            "maxMsgNums": most,
            # With the subscription in the request, another member's tags cannot filter our messages.
            "sysFlag": _WITH_SUBSCRIPTION | (_LONG_POLL if wait else 0),
            "commitOffset": 0,
            "suspendTimeoutMillis": int(wait * 1000),
            "subscription": _expression(tags),
            "subVersion": self._subscribed_ms,
            "expressionType": "TAG",
        }
        accept = (0, _NOTHING_NEW, _ALL_FILTERED, _OUT_OF_RANGE)
        reply = await self._request(_PULL, fields, accept=accept, held=wait and wait + _POLL_SWEEP)
        out_of_range = reply.code == _OUT_OF_RANGE
        # Past the end means that the store was replaced. The broker's advice would skip what it now holds.
        replaced = out_of_range and offset > reply.number("maxOffset")
        next_offset = reply.number("minOffset" if replaced else "nextBeginOffset")
        return Pulled(
            reply.body, next_offset, next_offset != offset and (out_of_range or reply.remark in _FILE_GONE)
        )

    async def _lacks_offset(self, queue: Queue) -> bool:
        try:
            reply = await self._request(_ALL_OFFSETS, {})
        except Refused:
            return False  # Trusting the 0 can replay messages, but cannot lose any.
        match parse_json(reply.body):
            case {"offsetTable": dict(table)}:
                offsets = table.get(f"{self._topic}@{self._group}")
                return not isinstance(offsets, dict) or str(queue.id) not in offsets
        raise Garbled("the table of offsets has the wrong shape")

    def _place(self, queue: Queue) -> dict[str, object]:
        return {"consumerGroup": self._group, "topic": self._topic, "queueId": queue.id}


@asynccontextmanager
async def open_broker(route: Route, source: Source) -> AsyncIterator[Broker]:
    if not route.address:
        raise Unavailable(f"{route.broker} has no master")
    async with connect(route.address, source.credentials, source.timeout) as connection:
        yield Broker(connection, source)


def _expression(tags: Sequence[str]) -> str:
    return "||".join(tags) or "*"


def _java_hash(text: str) -> int:
    """Java's `String.hashCode`, by which the broker filters tags."""
    data = text.encode("utf-16-be")
    value = 0
    for at in range(0, len(data), 2):
        value = (31 * value + int.from_bytes(data[at : at + 2])) % 2**32
    return int.from_bytes(value.to_bytes(4), signed=True)
