"""Reading what the platform's messages have added up to, and those that could not be read."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Row, bindparam, func, select

from gateway.store.database import Database
from gateway.store.tables import results, set_aside, task_statuses
from policies.messages import TaskStatus

_STATUS = select(task_statuses.c.data).where(task_statuses.c.execution == bindparam("execution"))
_POINTS = (
    select(results.c.point, results.c.data)
    .where(results.c.execution == bindparam("execution"), results.c.point > bindparam("after"))
    .order_by(results.c.point)
    .limit(bindparam("limit"))
)


async def read_results(
    database: Database, execution: str, after_point: str | None, limit: int
) -> tuple[str | None, Sequence[Row[str, str]]]:
    """The execution's latest status, and each point's code and result. Status and results are JSON text."""
    page = {"execution": execution, "after": after_point or "", "limit": limit}
    async with database.reading() as connection:
        return await connection.scalar(_STATUS, page), (await connection.execute(_POINTS, page)).all()


async def read_statuses(
    database: Database, executions: Collection[str]
) -> dict[str, tuple[TaskStatus, float]]:
    """The latest status of those that have one, and when it was stored."""
    async with database.reading() as connection:
        rows = await connection.execute(
            select(task_statuses).where(task_statuses.c.execution.in_(executions))
        )
    return {row.execution: (TaskStatus.model_validate_json(row.data), row.at) for row in rows}


async def read_set_aside(
    database: Database, before: str | None, limit: int
) -> tuple[dict[str, int], Sequence[Any]]:
    """How many there are for each reason, and the rows, newest first."""
    newest = select(set_aside).order_by(set_aside.c.id.desc()).limit(limit)
    async with database.reading() as connection:
        counts = await connection.execute(
            select(set_aside.c.reason, func.count()).group_by(set_aside.c.reason)
        )
        rows = await connection.execute(newest.where(set_aside.c.id < before) if before else newest)
        return dict(counts.all()), rows.all()
