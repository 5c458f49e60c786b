"""Lockouts and drives as rows and events."""

from collections.abc import Iterator, Mapping
from typing import Any

import orjson
from sqlalchemy import ColumnElement, func, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.commands.ports import LockoutStep
from gateway.store.database import Database
from gateway.store.tables import drives, lockouts
from gateway.store.writer import NewEvent, Row
from policies.access_views import Breach, DriveView, LockoutView
from policies.drives import Drive
from policies.lockouts import Lockout

_ADD_LOCKOUT = f"INSERT INTO lockouts ({', '.join(Lockout._fields)}) VALUES (:{', :'.join(Lockout._fields)})"
_PUT_LOCKOUT = text(
    f"{_ADD_LOCKOUT} ON CONFLICT (id) DO UPDATE SET"
    f" {', '.join(f'{name} = excluded.{name}' for name in Lockout._fields[1:])} WHERE lockouts.released_at IS NULL"
)
_PUT_BACK = text(f"{_ADD_LOCKOUT} ON CONFLICT DO NOTHING")
_DRIVE_COLUMNS = drives.columns.keys()
_PUT_DRIVE = text(
    f"INSERT INTO drives ({', '.join(_DRIVE_COLUMNS)}) VALUES (:{', :'.join(_DRIVE_COLUMNS)}) ON CONFLICT (id)"
    " DO UPDATE SET ended_at = excluded.ended_at, ended_by = excluded.ended_by, ending = excluded.ending"
)
_LAST_RELEASES = select(func.max(lockouts.c.released_at)).group_by(lockouts.c.robot).correlate(None)
IN_FORCE = lockouts.c.released_at.is_(None)
UNDER_WAY = drives.c.ended_at.is_(None)


def row_of(record: LockoutStep | Drive) -> Row:
    if isinstance(record, Drive):
        return _PUT_DRIVE, {name: getattr(record, name) for name in _DRIVE_COLUMNS}
    return _PUT_LOCKOUT, _values_of(record.lockout)


def row_to_put_back(lockout: Lockout) -> Row:
    return _PUT_BACK, _values_of(lockout)


def _values_of(lockout: Lockout) -> dict[str, Any]:
    values = lockout._asdict()
    return values | {name: orjson.dumps(values[name]).decode() for name in ("runs", "breaches")}


def events_of(record: LockoutStep | Drive) -> Iterator[NewEvent]:
    """The events that a record makes. Every role may read them: whoever is refused is told as much."""
    if isinstance(record, Drive):
        kind = "began" if record.ended_at is None else "ended"
        yield NewEvent(f"drive.{kind}", DriveView.of(record).model_dump_json())
    elif record.event == "breached":
        for run in record.runs:
            yield NewEvent("lockout.breached", Breach.of(record.lockout, run=run).model_dump_json())
    elif record.event:
        yield NewEvent(f"lockout.{record.event}", LockoutView.of(record.lockout).model_dump_json())


async def read_standing(connection: AsyncConnection) -> tuple[list[Lockout], list[Drive]]:
    """The lockouts in force, each robot's last to be released, and the drives that have not ended."""
    bearing = select(lockouts).where(IN_FORCE | lockouts.c.released_at.in_(_LAST_RELEASES))
    held = (await connection.execute(bearing.order_by(lockouts.c.id))).mappings()
    driven = (await connection.execute(select(drives).where(UNDER_WAY).order_by(drives.c.id))).mappings()
    return [*map(_lockout_of, held)], [Drive(**row) for row in driven]


async def read_lockouts(
    database: Database, *where: ColumnElement[bool], limit: int | None = None
) -> list[Lockout]:
    """Newest first."""
    async with database.reading() as connection:
        rows = await connection.execute(
            select(lockouts).where(*where).order_by(lockouts.c.id.desc()).limit(limit)
        )
    return [*map(_lockout_of, rows.mappings())]


async def read_drives(database: Database, *where: ColumnElement[bool]) -> list[Drive]:
    """Newest first."""
    async with database.reading() as connection:
        rows = await connection.execute(select(drives).where(*where).order_by(drives.c.id.desc()))
    return [Drive(**row) for row in rows.mappings()]


def _lockout_of(row: Mapping[Any, Any]) -> Lockout:
    return Lockout(
        **{**row, "runs": orjson.loads(row["runs"]), "breaches": (*orjson.loads(row["breaches"]),)}
    )
