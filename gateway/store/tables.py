"""The schema. Times are seconds since the epoch; JSON is kept as text, which both databases take alike."""

from collections.abc import Collection
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from sqlalchemy import (
    BigInteger,
    Boolean,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    String,
    Table,
    false,
    literal_column,
    text,
)
from sqlalchemy import Column as SqlColumn
from sqlmodel import Field, SQLModel

from gateway.store.columns import Id, seconds
from gateway.store.event_tables import (
    EventRow,
    MessageIdRow,
    QueueMarkRow,
    ResultRow,
    SetAsideRow,
    TaskStatusRow,
    WebhookRow,
)
from gateway.store.masked_columns import MaskedJson, MaskedText
from policies.entry import Entry
from policies.states import State

metadata = SQLModel.metadata

_MASKED = {"reply": MaskedJson, "baseline": MaskedJson, "result": MaskedText}
_BY_KEY_ALONE = {"sqlite_with_rowid": False}
"""SQLite then stores a row in its primary key's index, and not a second time beside it."""
UNKNOWN_ROBOT = ""
"""Stands in `robots` until the platform has been asked which robots an entry is for."""
HAS_WORK_LEFT = "(over_at IS NULL OR stop_due IS NOT NULL OR watch_until IS NOT NULL OR suspends_clearing)"
"""`Entry.is_live`, but for the state. SQLite uses a partial index only for the very same words."""
ENTRY_COLUMNS = {
    name: "batch_items" if name == "items" else name for name in Entry._fields if name != "command"
}
"""The column of each of an entry's fields."""


def table(row: type[SQLModel]) -> Table:
    """A model's table, which statements use: an ORM session per command is some twenty times slower."""
    return metadata.tables[str(row.__tablename__)]


def in_states(states: Collection[State]) -> ColumnElement[bool]:
    """The condition that an entry is in one of these, in words that let it use the index of states."""
    condition = entries.c.state.in_([state.value for state in states])
    return (
        condition
        if State.SUCCEEDED in states
        else condition & (entries.c.state != literal_column("'succeeded'"))
    )


def _entry_id(*, primary_key: bool = True) -> Any:
    # Checked at commit, so that the writer may group a batch's statements in any order.
    target = ForeignKey("entries.id", ondelete="CASCADE", deferrable=True, initially="DEFERRED")
    return Field(sa_column=SqlColumn(Id, target, primary_key=primary_key, nullable=False))


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=text(where), postgresql_where=text(where))


class MetaRow(SQLModel, table=True):
    """One row. Every write updates it, which checks the epoch and numbers events without gaps."""

    __tablename__ = "meta"

    id: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    epoch: int = Field(sa_type=BigInteger)
    last_cursor: int = Field(sa_type=BigInteger)
    floor_cursor: int = Field(sa_type=BigInteger)
    """Events up to this one have been removed."""
    restored_at: float | None = seconds()
    """Set while a restore awaits an operator's acknowledgement."""


class BindingRow(SQLModel, table=True):
    """The site that the ledger has belonged to since then, and who said so."""

    __tablename__ = "bindings"

    number: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    at: float = seconds()
    by: str
    platform: str
    site: str | None


class ClockReadingRow(SQLModel, table=True):
    """A time at which the gateway was running. Retention counts by these."""

    __tablename__ = "clock_readings"

    at: float = seconds(primary_key=True)


class SpentKeyRow(SQLModel, table=True):
    """The key of an entry that has been removed."""

    __tablename__ = "spent_keys"
    __table_args__ = (_BY_KEY_ALONE,)

    digest: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})


class TokenRow(SQLModel, table=True):
    __tablename__ = "tokens"

    id: str = Field(primary_key=True)
    digest: str = Field(unique=True)
    caller: str
    role: str
    camera_secrets: bool
    created_at: float = seconds()
    revoked_at: float | None = seconds()
    limits: str = Field(sa_column_kwargs={"server_default": "{}"})
    expires_at: float | None = seconds()
    last_used_at: float | None = seconds()
    warned_at: float | None = seconds()


def _entry_column(field: str, annotation: Any) -> SqlColumn[Any]:
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    kind = Id if field == "id" else {float: Double, int: Integer, bool: Boolean}.get(kinds[0], String)
    nullable = NoneType in kinds or annotation is Any
    return SqlColumn(
        ENTRY_COLUMNS[field], _MASKED.get(field, kind), nullable=nullable, primary_key=field == "id"
    )


entries = Table(
    "entries",
    metadata,
    *(_entry_column(field, Entry.__annotations__[field]) for field in ENTRY_COLUMNS),
    # Its command, with the action and scopes that were decided when it arrived.
    *(SqlColumn(name, String, nullable=False) for name in ("operation", "request")),
    *(SqlColumn(name, String, nullable=False, server_default="") for name in ("action", "scopes")),
    SqlColumn("rewritten", Boolean, nullable=False, server_default=false()),
    SqlColumn("claim", String),  # What it made. The unique index gives a code to one entry.
    _partial("entries_by_key", "key", "caller", where="key IS NOT NULL"),
    _partial("entries_by_drive", "drive", "id", where="drive IS NOT NULL"),
    _partial("entries_by_claim", "claim", where="claim IS NOT NULL", unique=True),
    _partial("entries_undriven", "id", where="drive IS NULL"),
    _partial("entries_with_work_left", "id", where=HAS_WORK_LEFT),
    _partial("entries_by_state", "state", "id", where="state <> 'succeeded'"),
    Index("entries_by_request_id", "request_id"),
    Index("entries_by_operation", "operation", "id"),
    Index("entries_by_caller", "caller", "id"),
    Index("entries_by_changed_at", "changed_at"),
)


class StepRow(SQLModel, table=True):
    """History, without a first step that says nothing new. By its key, a version has only one successor."""

    __tablename__ = "steps"
    __table_args__ = (
        _partial("steps_with_alert", "at", where="alert IS NOT NULL"),
        _BY_KEY_ALONE,
    )

    entry_id: str = _entry_id()
    version: int = Field(primary_key=True, sa_column_kwargs={"autoincrement": False})
    at: float = seconds()
    state: str
    by: str
    reason: str
    detail: str | None = Field(sa_type=MaskedText)
    evidence: str | None = Field(sa_type=MaskedJson)
    alert: str | None


class TargetRow(SQLModel, table=True):
    __tablename__ = "targets"
    __table_args__ = (Index("targets_by_code", "code", "entry_id"), _BY_KEY_ALONE)

    entry_id: str = _entry_id()
    code: str = Field(primary_key=True)
    is_stop: bool


class RobotRow(SQLModel, table=True):
    """A robot that carries an entry's camera, or carries out its template or run."""

    __tablename__ = "robots"
    __table_args__ = (Index("robots_by_code", "code", "entry_id"), _BY_KEY_ALONE)

    entry_id: str = _entry_id()
    code: str = Field(primary_key=True)


class RequestRow(SQLModel, table=True):
    """A call that an entry answered or blocked, other than the one that made it."""

    __tablename__ = "requests"
    __table_args__ = (Index("requests_by_id", "request_id", "entry_id"), _BY_KEY_ALONE)

    entry_id: str = _entry_id()
    request_id: str = Field(primary_key=True)


class HoldRow(SQLModel, table=True):
    """A scope that an entry holds. Its key allows a scope one holder."""

    __tablename__ = "holds"
    __table_args__ = (Index("holds_by_entry", "entry_id"),)

    scope: str = Field(primary_key=True)
    entry_id: str = _entry_id(primary_key=False)


class WaiterRow(SQLModel, table=True):
    """A call that an entry kept waiting. A blocked one has no entry, so its first try is remembered here."""

    __tablename__ = "waiters"

    entry_id: str = _entry_id()
    caller: str = Field(primary_key=True)
    identity: str = Field(primary_key=True)
    tries: int
    first_at: float = seconds()
    last_at: float = seconds(index=True)
    spent: bool
    """Its caller has no key and has since had its answer, so its next twin is a new command."""


class PostedTryRow(SQLModel, table=True):
    """A key that was turned away without an entry, perhaps by a standby."""

    __tablename__ = "posted_tries"

    caller: str = Field(primary_key=True)
    identity: str = Field(primary_key=True)
    first_at: float = seconds()
    last_at: float = seconds(index=True)


class PostedStopRow(SQLModel, table=True):
    """A stop that a standby has sent, until the active instance has made it an entry."""

    __tablename__ = "posted_stops"

    id: str = Field(sa_column=SqlColumn(Id, primary_key=True))
    stop: str


class LockoutRow(SQLModel, table=True):
    """A lockout, in force or released. Retention keeps it: the last release bears on a retry, however old."""

    __tablename__ = "lockouts"

    id: str = Field(sa_column=SqlColumn(Id, primary_key=True))
    robot: str | None
    reason: str
    placed_by: str
    placed_at: float = seconds()
    stop: bool
    released_by: str | None
    released_at: float | None = seconds(index=True)
    runs: str
    breaches: str
    key: str | None
    is_listed: bool | None


class DriveRow(SQLModel, table=True):
    __tablename__ = "drives"

    id: str = Field(sa_column=SqlColumn(Id, primary_key=True))
    robot: str
    driver: str
    began_at: float = seconds()
    ended_at: float | None = seconds(index=True)
    ended_by: str | None
    ending: str | None


meta = table(MetaRow)
bindings = table(BindingRow)
clock_readings = table(ClockReadingRow)
spent_keys = table(SpentKeyRow)
tokens = table(TokenRow)
steps = table(StepRow)
targets = table(TargetRow)
robots = table(RobotRow)
requests = table(RequestRow)
holds = table(HoldRow)
waiters = table(WaiterRow)
posted_tries = table(PostedTryRow)
posted_stops = table(PostedStopRow)
lockouts = table(LockoutRow)
drives = table(DriveRow)
events = table(EventRow)
webhooks = table(WebhookRow)
message_ids = table(MessageIdRow)
queue_marks = table(QueueMarkRow)
set_aside = table(SetAsideRow)
results = table(ResultRow)
task_statuses = table(TaskStatusRow)
