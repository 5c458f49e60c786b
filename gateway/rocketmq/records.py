"""Messages as a broker stores them, which is also how a pull returns them."""

import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from .compression import Unreadable, inflate
from .errors import Garbled
from .frames import Cursor

_TOPIC_SIZE_WIDTH = {0xDAA320A7: 1, 0xDAA320AB: 2}  # By magic number.
_COMPRESSED, _PRODUCER_IPV6, _BROKER_IPV6, _WRAPPED = 0x1, 0x10, 0x20, 0x40  # Bits of sysFlag.
_USABLE_ID = re.compile(r"[ -~]{1,128}")  # An id that a database refused as a key would hold up its queue.


@dataclass(frozen=True, slots=True, order=True)
class Queue:
    broker: str
    id: int

    def __str__(self) -> str:
        return f"{self.broker}/{self.id}"


@dataclass(frozen=True, slots=True)
class Message:
    """One message. Exactly one of `body` and `fault` is None."""

    id: str
    """The producer's id, or else one made of the place in the store. A redelivery has the same id."""
    tag: str
    queue: Queue
    offset: int
    born_ms: int
    """Epoch milliseconds on the producer's clock."""
    stored_ms: int
    """Epoch milliseconds on the broker's clock."""
    body: bytes | None = field(repr=False)
    fault: str | None = None
    """Why there is no body: crc, inflate, too_large, compression_unsupported or malformed.

    Of a malformed record only the place is known: its tag is empty and its times are 0.
    """


@dataclass(frozen=True, slots=True)
class Move:
    """A queue cannot go on where it was: its messages expired, its store was replaced, or someone reset it."""

    queue: Queue
    offset: int
    to: int

    @property
    def skipped(self) -> int:
        """How many messages, of any tag, will never be read."""
        return max(0, self.to - self.offset)

    def __str__(self) -> str:
        loss = f"{self.skipped} messages were skipped" if self.skipped else "messages may be lost"
        return f"{self.queue} has no offset {self.offset} and goes on from {self.to}, so {loss}"


def malformed(queue: Queue, offset: int) -> Message:
    """Stands for a record that `decode` cannot read."""
    return Message(f"{queue}/{offset}", "", queue, offset, 0, 0, None, "malformed")


def decode(data: bytes, queue: Queue, tags: Collection[str], max_body: int) -> list[Message]:
    """The messages in a pull's body that have one of `tags`, or all if there are no tags."""
    batch = Cursor(data)
    messages: list[Message] = []
    while batch.remaining:
        (size,) = batch.unpack(">i")
        found = _decode_one(Cursor(batch.take(size - 4)), queue, max_body)
        messages += (one for one in found if not tags or one.tag in tags)  # The broker compares only hashes.
    return messages


def _decode_one(record: Cursor, queue: Queue, max_body: int) -> Iterator[Message]:
    magic, crc, _queue_id, _user_flag, offset, _log_offset, sys_flag, born_ms = record.unpack(">IIiiqqiq")
    if magic not in _TOPIC_SIZE_WIDTH:
        raise Garbled("a record has an unknown magic number")
    record.take(20 if sys_flag & _PRODUCER_IPV6 else 8)
    (stored_ms,) = record.unpack(">q")
    record.take(20 if sys_flag & _BROKER_IPV6 else 8)
    record.take(12)  # Redelivery count and transaction offset.
    stored = record.sized(4)
    record.sized(_TOPIC_SIZE_WIDTH[magic])
    properties = _properties(record)
    try:
        body, fault = _body(stored, crc, sys_flag, max_body), None
    except Unreadable as reason:
        body, fault = None, str(reason)

    parts = _unwrapped(body) if body and sys_flag & _WRAPPED else [(body, properties)]
    for place, (content, own) in enumerate(parts, offset):
        identity = own.get("UNIQ_KEY", "")
        if not _USABLE_ID.fullmatch(identity):
            # The store time tells apart two messages that have had the same offset in a store that was wiped.
            identity = f"{queue}/{place}/{stored_ms}"
        yield Message(identity, own.get("TAGS", ""), queue, place, born_ms, stored_ms, content, fault)


def _properties(record: Cursor) -> dict[str, str]:
    """Of two with one name, the first: brokers from 4.8.0 to 5.3.1 append a batch's to each message's own."""
    return dict(entry.partition("\x01")[::2] for entry in reversed(record.text(2).split("\x02")))


def _unwrapped(body: bytes) -> Iterator[tuple[bytes, dict[str, str]]]:
    """The bodies and properties in a batch that is stored as one record, as in a 5.x topic of type BatchCQ."""
    batch = Cursor(body)
    while batch.remaining:
        batch.take(16)  # Size, two unused fields and the user's flag.
        yield batch.sized(4), _properties(batch)


def _body(stored: bytes, crc: int, sys_flag: int, max_body: int) -> bytes:
    if zlib.crc32(stored) & 0x7FFFFFFF != crc:
        raise Unreadable("crc")
    if sys_flag & _COMPRESSED:
        return inflate(sys_flag >> 8 & 0b111, stored, max_body)
    if len(stored) > max_body:
        raise Unreadable("too_large")
    return stored
