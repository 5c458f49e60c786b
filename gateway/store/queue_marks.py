"""How far each of the broker's queues has been read, which tells a replay from news once its id is gone.

A broker never deletes its newest file, so a quiet one can offer a message again after any length of time.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import delete, insert, select, update

from gateway.store.tables import queue_marks
from gateway.store.writer import Transaction
from policies.elapsed import DAY

_CLOCKS_APART = 2 * DAY  # How far the broker's clock may be ahead of the ledger's.
_NEVER = -1


class Place(NamedTuple):
    """Where a message is in the broker, and since when."""

    queue: str
    offset: int
    stored_ms: int

    def is_after(self, other: "Place") -> bool:
        """Either sign is enough: a broker that loses messages reuses offsets, and its clock can be set back."""
        return self.offset > other.offset or self.stored_ms > other.stored_ms


async def advance(transaction: Transaction, places: Sequence[Place]) -> set[Place]:
    """Note these as read. Returns those that were passed so long ago that their ids may be gone."""
    rows = await transaction.connection.execute(
        select(queue_marks).where(queue_marks.c.queue.in_({place.queue for place in places}))
    )
    marks, forgotten, too_old = {}, {}, set()
    for row in rows:
        marks[row.queue] = Place(row.queue, row.queue_offset, row.stored_ms)
        forgotten[row.queue] = row.forgotten_ms
    for place in places:
        if place.queue not in marks or place.is_after(marks[place.queue]):
            marks[place.queue] = place
        elif place.stored_ms <= forgotten.get(place.queue, _NEVER):
            too_old.add(place)
    for mark in marks.values():
        await _write(transaction, mark, forgotten.get(mark.queue, _NEVER))
    return too_old


async def skip_through(transaction: Transaction, place: Place) -> None:
    """This message and all before it are history that nobody wants."""
    await _write(transaction, place, place.stored_ms)


async def note_forgotten(transaction: Transaction, cutoff: float) -> None:
    """The ids of messages that were read before `cutoff` are being removed."""
    through = round((cutoff + _CLOCKS_APART) * 1000)
    await transaction.connection.execute(
        update(queue_marks).where(queue_marks.c.forgotten_ms < through).values(forgotten_ms=through)
    )


async def _write(transaction: Transaction, mark: Place, forgotten_ms: int) -> None:
    row = {"queue": mark.queue, "queue_offset": mark.offset, "stored_ms": mark.stored_ms}
    await transaction.connection.execute(delete(queue_marks).where(queue_marks.c.queue == mark.queue))
    await transaction.connection.execute(insert(queue_marks), row | {"forgotten_ms": forgotten_ms})
