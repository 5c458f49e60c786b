"""What callers asked for and were told, and what the ledger claims. Times are the world's, in epoch seconds."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import NamedTuple

from sqlalchemy import select

from gateway.store import tables
from gateway.store.database import Database
from policies.timing import Timing

# Written out again, not imported: the judge must not share a misreading with the gateway.
STOPS = {"pause", "stop", "cancel", "disable", "cancel_motion", "cancel_charge", "camera_stop"}
MAKERS = {"issue", "create"}
UNRESOLVED = {"sending", "unknown", "needs_review"}
TOOK_EFFECT = {"succeeded", "applied"}
CRASHES = (
    '"call failed"',
    '"task failed"',
    '"confirmer raised"',
    "could not be taken up",
    "never retrieved",
)
"""What the gateway logs when its own code has failed."""
_SCOPE_OF = {"go_to": "go to", "charge": "charge"}
"""A robot has these scopes beside that of its manual commands. Any other target has one."""


@dataclass(slots=True, eq=False)
class Try:
    """One HTTP call to the gateway."""

    request_id: str
    sent_at: float
    headers: dict = field(default_factory=dict)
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
    """The gateway process that it went to."""
    direct: bool = True
    """It did not pass through the faulty network."""
    by_operator: bool = False
    """It is an operator's "repeat"."""
    received_at: float | None = None
    """When the gateway took it up. Only the simulation sees this and the next two."""
    closed_at: float | None = None
    """When the gateway answered, or could first see that the caller had left."""
    answered: str | None = None
    """The status and code that the gateway gave, even if they were lost on the way."""

    @property
    def is_definite(self):
        return self.status in (200, 400, 403, 409, 422) and self.code != "BLOCKED"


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
    not_after: float | None = None
    stop_after: float | None = None
    repeat_of: str | None = None
    ordered_with: "Intent | None" = None
    """For a stop that the gateway sent by itself: the command that called for it."""
    drive: str | None = None
    sequence: int | None = None
    tries: list[Try] = field(default_factory=list)
    errors: list[tuple[str, float, float]] = field(default_factory=list)
    """The class of each error that the Python client raised, with the start and end of that call."""

    def new_try(self, at):
        self.tries.append(Try(f"{self.number}.{len(self.tries)}", at))
        return self.tries[-1]

    def stands_for(self, other):
        """Whether it is `other`, or the gateway's pursuit of it."""
        return other in (self, self.ordered_with)

    @property
    def is_stop(self):
        return self.action in STOPS

    @property
    def is_step(self):
        return self.drive is not None and not self.is_stop

    @property
    def headers(self):
        if self.drive:
            return {"Drive-Id": self.drive, "Drive-Sequence": str(self.sequence)}
        wishes = {
            "Idempotency-Key": self.key,
            "Not-After": self.not_after and datetime.fromtimestamp(self.not_after, UTC).isoformat(),
            "Stop-After": self.stop_after,
            "Repeat-Of": self.repeat_of,
        }
        return {name: str(value) for name, value in wishes.items() if value}

    @property
    def scopes(self):
        return [] if self.is_stop else [(target, _SCOPE_OF.get(self.action)) for target in self.targets]


def intent_number(request_id):
    """Request ids are `INTENT.TRY`, and the gateway sends them on to the platform."""
    return int(request_id.partition(".")[0])


@dataclass(slots=True, eq=False)
class Claim:
    """A ledger entry and its history, as rows. It is what gets judged, and never evidence."""

    row: object
    steps: list
    committed_at: float | None = None
    """When it became durable. Only the simulation sees that."""

    @property
    def moves(self):
        """The steps that changed its state."""
        before = [None, *(step.state for step in self.steps)]
        return [step for step, state in zip(self.steps, before, strict=False) if step.state != state]

    @property
    def alerts(self):
        return {step.alert for step in self.steps if step.alert}


class Span(NamedTuple):
    """A disruption, from its start until the site had recovered."""

    kind: str
    since: float
    until: float


@dataclass
class Round:
    """All that is known when a round has ended."""

    timing: Timing
    options: dict
    """The simulator's."""
    intents: list
    arrivals: list
    claims: dict
    spans: list
    crashes: list
    stuck: bool
    """Some caller never got a definite answer."""
    terms: list = field(default_factory=list)
    """Each time as the active instance, with the process's name as `kind`. Only the simulation sees them."""
    one_machine: bool = False
    """Its instances share a journal of stops."""
    removed: frozenset = frozenset()
    """The ids of the entries that retention has taken."""
    is_hasty: bool = False
    """Its operator also gives verdicts that nobody has asked for."""
    access: object = None
    """The `AccessRecord` of a round with lockouts and drives."""


async def read_claims(database_url):
    """Every entry, by id, oldest first."""
    database, steps = Database(database_url), defaultdict(list)
    try:
        async with database.long_transaction() as connection:
            for step in await connection.execute(select(tables.steps).order_by(tables.steps.c.version)):
                steps[step.entry_id].append(step)
            rows = await connection.execute(select(tables.entries).order_by(tables.entries.c.id))
            return {row.id: Claim(row, _whole(row, steps[row.id])) for row in rows}
    finally:
        await database.close()


def _whole(row, steps):
    """An entry's history. The store leaves out the usual first step."""
    if steps and steps[0].version == 1:
        return steps
    first = {"version": 1, "at": row.created_at, "state": "sending", "by": f"caller:{row.caller}"}
    return [
        SimpleNamespace(**first, reason="The command was recorded.", detail=None, evidence=None, alert=None),
        *steps,
    ]
