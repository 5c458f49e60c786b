"""What the campaign's callers asked for and were told, and what the ledger claims. Times are epoch seconds."""

from collections import defaultdict
from dataclasses import dataclass, field

from sqlalchemy import select

from gateway.store import tables
from gateway.store.database import Database

# Written out again, not imported: the judge must not share a misreading with the gateway.
STOPS = {"pause", "stop", "cancel", "disable", "cancel_motion", "cancel_charge", "camera_stop"}
MAKERS = {"issue", "create"}
UNRESOLVED = {"sending", "unknown", "needs_review"}
TOOK_EFFECT = {"succeeded", "applied"}


@dataclass(slots=True, eq=False)
class Try:
    request_id: str
    sent_at: float
    ended_at: float | None = None
    status: int | None = None
    """None if no answer came."""
    code: str | None = None
    """The gateway's error code; None with a platform envelope."""
    success: bool = False
    data: str | None = None
    entry_id: str | None = None
    replayed: bool = False
    instance: str | None = None
    """The address of the gateway process that it went to."""
    direct: bool = True
    """It did not pass through the faulty network."""

    @property
    def is_definite(self):
        return self.status in (200, 400, 409, 422) and self.code != "BLOCKED"


@dataclass(slots=True, eq=False)
class Intent:
    """One thing that a caller wants done, through any number of tries."""

    number: int
    action: str
    operation: str
    body: dict
    targets: list[str]
    caller: str
    key: str | None
    tries: list[Try] = field(default_factory=list)

    @property
    def is_stop(self):
        return self.action in STOPS


def intent_number(request_id):
    """Request ids are `INTENT.TRY`, and the gateway sends them on to the platform."""
    return int(request_id.partition(".")[0])


@dataclass(slots=True, eq=False)
class Claim:
    """A ledger entry and its history, as rows. It is what gets judged, and never evidence."""

    row: object
    steps: list

    @property
    def moves(self):
        """The steps that changed its state."""
        before = [None, *(step.state for step in self.steps)]
        return [step for step, state in zip(self.steps, before, strict=False) if step.state != state]

    @property
    def alerts(self):
        return {step.alert for step in self.steps if step.alert}


async def read_claims(database_url):
    """Every entry, by id, oldest first."""
    database, steps = Database(database_url), defaultdict(list)
    try:
        async with database.long_transaction() as connection:
            for step in await connection.execute(select(tables.steps).order_by(tables.steps.c.version)):
                steps[step.entry_id].append(step)
            rows = await connection.execute(select(tables.entries).order_by(tables.entries.c.id))
            return {row.id: Claim(row, steps[row.id]) for row in rows}
    finally:
        await database.close()
