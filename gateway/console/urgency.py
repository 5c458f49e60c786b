"""The queue: which entries are in doubt, which of them comes first, and what has raised an alert."""

from dataclasses import dataclass
from enum import IntEnum

from sqlalchemy import select

from gateway.service import Gateway
from gateway.store.entries import Filter
from gateway.store.entry_rows import entry_of
from gateway.store.tables import entries, steps
from policies.command import Command
from policies.entry import Alert, Entry
from policies.states import IN_DOUBT
from policies.views import Waiter

MAX_RANKED = 1000
_ALERT_LIFE = 24 * 3600
_MAX_ALERTS = 20
_TRIPS = ("go_to", "charge", "robot_other", "charge_other", "camera_other")


class Urgency(IntEnum):
    MOVING = 0
    BLOCKING = 1
    OTHER = 2


@dataclass(frozen=True, slots=True)
class Queued:
    entry: Entry
    urgency: Urgency
    waiting: list[Waiter]


@dataclass(frozen=True, slots=True)
class Raised:
    entry: Entry
    alert: Alert
    reason: str
    at: float


def may_be_moving(command: Command) -> bool:
    """It sets equipment moving outside a patrol, or is a stop that may have failed."""
    return (
        command.is_joystick or command.action in _TRIPS or (command.is_stop and command.action != "disable")
    )


async def ranked(gateway: Gateway) -> list[Queued]:
    """Most urgent first, and then the oldest."""
    in_doubt = await gateway.entries.page(Filter(states=IN_DOUBT), MAX_RANKED)
    waiting = await gateway.entries.waiting([entry.id for entry in in_doubt])

    def urgency(entry: Entry) -> Urgency:
        if may_be_moving(entry.command):
            return Urgency.MOVING
        return Urgency.BLOCKING if entry.id in waiting else Urgency.OTHER

    queue = (Queued(entry, urgency(entry), waiting.get(entry.id, [])) for entry in in_doubt)
    return sorted(queue, key=lambda queued: (queued.urgency, not queued.waiting, queued.entry.id))


async def last_reasons(gateway: Gateway, entry_ids: list[str]) -> dict[str, str]:
    """The latest sentence in each entry's history."""
    latest = (steps.c.entry_id == entries.c.id) & (steps.c.version == entries.c.version)
    statement = select(entries.c.id, steps.c.reason).join(steps, latest).where(entries.c.id.in_(entry_ids))
    async with gateway.database.reading() as connection:
        return {row.id: row.reason for row in await connection.execute(statement)}


async def recent_alerts(gateway: Gateway) -> list[Raised]:
    """Newest first, and one of a kind for each entry."""
    recent = steps.c.alert.is_not(None) & (steps.c.at >= gateway.clock.now() - _ALERT_LIFE)
    raised = select(steps).where(recent).order_by(steps.c.at.desc()).limit(_MAX_ALERTS).subquery()
    statement = select(entries, raised.c.alert, raised.c.reason, raised.c.at).join(
        raised, raised.c.entry_id == entries.c.id
    )
    async with gateway.database.reading() as connection:
        rows = (await connection.execute(statement.order_by(raised.c.at))).mappings().all()
    latest = {(row["id"], row["alert"]): row for row in rows}
    alerts = (Raised(entry_of(row), Alert(row["alert"]), row["reason"], row["at"]) for row in latest.values())
    return sorted(alerts, key=lambda raised: -raised.at)
