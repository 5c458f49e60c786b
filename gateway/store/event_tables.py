"""The schema's part for events: the log, its webhooks, and what the platform's messages have said."""

from sqlalchemy import BigInteger
from sqlalchemy import Column as SqlColumn
from sqlmodel import Field, SQLModel

from gateway.store.columns import Id, seconds
from gateway.store.masked_columns import MaskedJson


class EventRow(SQLModel, table=True):
    __tablename__ = "events"

    cursor: int = Field(primary_key=True, sa_type=BigInteger, sa_column_kwargs={"autoincrement": False})
    id: str
    type: str
    at: float = seconds()
    caller: str | None
    """Whose ledger entry it reports. None for events that every role may read."""
    data: str = Field(sa_type=MaskedJson)
    """Empty for a plain success, whose id names the entry that has it all."""


class WebhookRow(SQLModel, table=True):
    """Its secret is not here: see `gateway.events.keys`."""

    __tablename__ = "webhooks"

    id: str = Field(primary_key=True)
    url: str
    sealed_query: str
    types: str
    key_id: str
    created_at: float = seconds()
    created_by: str
    cursor: int = Field(sa_type=BigInteger)
    """Events after this one wait for it."""
    status: str
    failures: int
    last_error: str | None
    next_try_at: float | None = seconds()
    delivered_at: float | None = seconds()
    secret_ids: str = Field(sa_column_kwargs={"server_default": ""})
    old_secrets_until: float | None = seconds()
    format: str = Field(sa_column_kwargs={"server_default": "standard"})
    language: str = Field(sa_column_kwargs={"server_default": "en"})
    sealed_path: str | None
    sealed_secret: str | None
    told_entries: str = Field(sa_column_kwargs={"server_default": ""})
    told_links: str = Field(sa_column_kwargs={"server_default": ""})
    reminded_at: float | None = seconds()
    public_key: str = Field(sa_column_kwargs={"server_default": "null"})
    refusals: str = Field(sa_column_kwargs={"server_default": "{}"})
    replacements: int = Field(sa_column_kwargs={"server_default": "0"})
    replaced_at: float | None = seconds()


class MessageIdRow(SQLModel, table=True):
    """A platform message that has been stored. Once it is removed, `queue_marks` stands in for it."""

    __tablename__ = "message_ids"

    id: str = Field(primary_key=True)
    at: float = seconds(index=True)


class QueueMarkRow(SQLModel, table=True):
    """The last message read from a broker's queue. Times are the broker's, in milliseconds."""

    __tablename__ = "queue_marks"

    queue: str = Field(primary_key=True)
    queue_offset: int = Field(sa_type=BigInteger)
    stored_ms: int = Field(sa_type=BigInteger)
    forgotten_ms: int = Field(sa_type=BigInteger)
    """Messages stored up to this time may be missing from `message_ids`."""


class SetAsideRow(SQLModel, table=True):
    __tablename__ = "set_aside"

    id: str = Field(sa_column=SqlColumn(Id, primary_key=True))
    message_id: str = Field(unique=True)
    tag: str
    queue: str
    queue_offset: int = Field(sa_type=BigInteger)
    reason: str
    at: float = seconds(index=True)


class ResultRow(SQLModel, table=True):
    __tablename__ = "results"

    execution: str = Field(primary_key=True)
    point: str = Field(sa_column=SqlColumn(Id, primary_key=True))
    data: str = Field(sa_type=MaskedJson)
    ranks: str
    at: float = seconds(index=True)


class TaskStatusRow(SQLModel, table=True):
    __tablename__ = "task_statuses"

    execution: str = Field(primary_key=True)
    data: str = Field(sa_type=MaskedJson)
    at: float = seconds(index=True)
