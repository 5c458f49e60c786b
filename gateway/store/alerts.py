"""Open alerts: the steps that raised one, and that no operator has acknowledged."""

from sqlalchemy import exists, func, select

from gateway.store.database import Database
from gateway.store.entry_rows import entry_of
from gateway.store.tables import entries, steps
from gateway.tasks import map_in_slices
from policies.alerts import ACKNOWLEDGED, Raised
from policies.entry import Alert

_acknowledged, _same, _later = steps.alias(), steps.alias(), steps.alias()
_ITS_ACKNOWLEDGEMENT = (_acknowledged.c.entry_id == steps.c.entry_id) & (
    _acknowledged.c.reason == ACKNOWLEDGED
)
_IS_OPEN = (
    steps.c.alert.is_not(None)
    & ~exists().where(_ITS_ACKNOWLEDGEMENT, _acknowledged.c.version > steps.c.version)
    # A confirmer says the same again at an operator's look and after a restart, which is no news.
    & ~exists().where(
        _ITS_ACKNOWLEDGEMENT,
        _same.c.entry_id == steps.c.entry_id,
        _same.c.version < _acknowledged.c.version,
        _same.c.alert == Alert.CONFIRMER.value,
        _same.c.alert == steps.c.alert,
        _same.c.reason == steps.c.reason,
    )
    # Of each kind, an entry's latest stands for all.
    & ~exists().where(
        _later.c.entry_id == steps.c.entry_id,
        _later.c.version > steps.c.version,
        _later.c.alert == steps.c.alert,
        (_later.c.alert != Alert.CONFIRMER.value) | (_later.c.reason == steps.c.reason),
    )
)


async def open_alerts(database: Database, limit: int, entry_id: str | None = None) -> list[Raised]:
    """Newest first, of one entry or of all."""
    raised = (steps.c.alert, steps.c.reason, steps.c.detail, steps.c.at, steps.c.version.label("step"))
    statement = select(entries, *raised).join(steps, steps.c.entry_id == entries.c.id).where(_IS_OPEN)
    statement = statement.where(steps.c.entry_id == entry_id) if entry_id else statement
    async with database.reading() as connection:
        rows = (await connection.execute(statement.order_by(steps.c.at.desc()).limit(limit))).mappings().all()
    return await map_in_slices(
        lambda row: Raised(
            entry_of(row), Alert(row["alert"]), row["reason"], row["detail"], row["at"], row["step"]
        ),
        rows,
    )


async def count_open_alerts(database: Database) -> dict[str, int]:
    """By kind."""
    statement = select(steps.c.alert, func.count()).where(_IS_OPEN).group_by(steps.c.alert)
    async with database.reading() as connection:
        return dict((await connection.execute(statement)).all())
