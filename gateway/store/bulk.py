"""One statement for many rows. SQLAlchemy's own binding costs more for each row than the database does."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import Delete, Dialect, Insert, TextClause, Update
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql.compiler import SQLCompiler

Statement = Insert | Update | Delete | TextClause
_Parameter = tuple[str, Callable[[Any], Any] | None]


async def execute_many(
    connection: AsyncConnection, statement: Statement, rows: Sequence[Mapping[str, Any]]
) -> None:
    """Every row has the same names, and a value for each of the statement's parameters."""
    sql, parameters = _compiled(statement, tuple(rows[0]), connection.dialect)
    values = [tuple([bind(row[name]) if bind else row[name] for name, bind in parameters]) for row in rows]
    await connection.exec_driver_sql(sql, values)


@lru_cache(maxsize=256)
def _compiled(
    statement: Statement, columns: tuple[str, ...], dialect: Dialect
) -> tuple[str, list[_Parameter]]:
    compiled = statement.compile(dialect=dialect, column_keys=list(columns), for_executemany=True)
    assert isinstance(compiled, SQLCompiler)
    types = ((name, compiled.binds[name].type.dialect_impl(dialect)) for name in compiled.positiontup or ())
    return compiled.string, [(name, kind.bind_processor(dialect)) for name, kind in types]
