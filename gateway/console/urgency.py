"""The queue: which entries are in doubt, and which of them comes first."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum

from sqlalchemy import case, exists, func, select, tuple_

from gateway.service import Gateway
from gateway.store.entry_rows import entry_of
from gateway.store.tables import entries, in_states, steps, waiters
from gateway.tasks import map_in_slices
from policies.actions import ACTIONS
from policies.command import Command
from policies.entry import Entry
from policies.states import IN_DOUBT
from policies.views import Waiter

_TRIPS = ("go_to", "charge", "robot_other", "charge_other", "camera_other")
_HALTS = [name for name, action in ACTIONS.items() if action.stop and name != "disable"]
_MOVING = [*_HALTS, *_TRIPS, *(name for name, action in ACTIONS.items() if action.joystick)]


class Urgency(IntEnum):
    MOVING = 0
    BLOCKING = 1
    OTHER = 2


@dataclass(frozen=True, slots=True)
class Queued:
    entry: Entry
    urgency: Urgency
    waiting: list[Waiter]


_IS_IN_DOUBT = in_states(IN_DOUBT)
_BLOCKS = exists().where(waiters.c.entry_id == entries.c.id, waiters.c.tries > 0)
_URGENCY = case(
    (entries.c.action.in_(_MOVING), Urgency.MOVING.value),
    (_BLOCKS, Urgency.BLOCKING.value),
    else_=Urgency.OTHER.value,
).label("urgency")
_ORDER = (_URGENCY, entries.c.action.not_in(_HALTS), ~_BLOCKS, entries.c.id)
"""Most urgent first, a lost stop before other motion, and then the oldest."""


def may_be_moving(command: Command) -> bool:
    """It sets equipment moving outside a patrol, or is a stop that may have failed."""
    return command.action in _MOVING


async def top(gateway: Gateway, limit: int) -> list[Queued]:
    """The most urgent of all the entries in doubt."""
    statement = select(entries, _URGENCY).where(_IS_IN_DOUBT).order_by(*_ORDER).limit(limit)
    async with gateway.database.reading() as connection:
        rows = (await connection.execute(statement)).mappings().all()
    waiting = await gateway.entries.waiting([row["id"] for row in rows])
    return await map_in_slices(
        lambda row: Queued(entry_of(row), Urgency(row["urgency"]), waiting.get(row["id"], [])), rows
    )


async def counts(gateway: Gateway) -> Counter[Urgency]:
    levels = select(_URGENCY).where(_IS_IN_DOUBT).subquery().c.urgency
    async with gateway.database.reading() as connection:
        rows = await connection.execute(select(levels, func.count()).group_by(levels))
        return Counter({Urgency(level): count for level, count in rows})


async def following(gateway: Gateway, entry_id: str) -> str | None:
    """The entry in doubt that comes after this one's place in the queue. None after the last.

    A settled entry keeps its place, and a repeat that was never in doubt has that of what it repeats.
    """
    was_queued = exists().where(steps.c.entry_id == entries.c.id, steps.c.state.in_(IN_DOUBT))
    own = select(_IS_IN_DOUBT | was_queued, entries.c.repeat_of, *_ORDER)
    wanted: str | None = entry_id
    async with gateway.database.reading() as connection:
        while wanted and (row := (await connection.execute(own.where(entries.c.id == wanted))).first()):
            has_place, wanted, *place = row
            if has_place:
                later = select(entries.c.id).where(_IS_IN_DOUBT, tuple_(*_ORDER) > tuple_(*place))
                found: str | None = await connection.scalar(later.order_by(*_ORDER).limit(1))
                return found
    return None


async def last_reasons(gateway: Gateway, entry_ids: list[str]) -> dict[str, str]:
    """The latest sentence in each entry's history."""
    latest = (steps.c.entry_id == entries.c.id) & (steps.c.version == entries.c.version)
    statement = select(entries.c.id, steps.c.reason).join(steps, latest).where(entries.c.id.in_(entry_ids))
    async with gateway.database.reading() as connection:
        return {row.id: row.reason for row in await connection.execute(statement)}
