"""Statements for many rows at a time. SQLAlchemy's own binding costs more for each row than the database does."""

import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from sqlalchemy import Boolean, Delete, Dialect, Insert, TextClause, Update
from sqlalchemy.exc import DBAPIError
from sqlalchemy.ext.asyncio import AsyncConnection
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.types import TypeEngine

Statement = Insert | Update | Delete | TextClause
Bulk = tuple[Statement, Sequence[Mapping[str, Any]]]
"""A statement and its rows. Every row has the same names, and a value for each of its parameters."""
_Convert = Callable[[Any], Any]
_Bound = tuple[str, list[tuple[Any, ...]]]


class _Compiled(NamedTuple):
    sql: str
    parameters: list[tuple[_Convert, _Convert | None]]
    """For each, how to take its value from a row, and any conversion for the database."""


async def execute_all(connection: AsyncConnection, bulks: Iterable[Bulk]) -> Sequence[Sequence[Any]]:
    """Run them in this order, until one fails. If the last has just one row, gives what it returns."""
    returned: Sequence[Sequence[Any]] = []
    bound = [_bound(statement, rows, connection.dialect) for statement, rows in bulks if rows]
    if connection.dialect.name != "sqlite":
        for sql, values in bound:
            result = await connection.exec_driver_sql(sql, values)
            returned = result.all() if result.returns_rows else []
    elif bound:
        # In one visit to the driver's thread. SQLAlchemy would make three for each statement.
        assert connection.sync_connection
        driver: Any = connection.sync_connection.connection.driver_connection
        returned = await driver._execute(_run, driver._conn, bound)
    return returned


def _run(connection: sqlite3.Connection, bound: list[_Bound]) -> list[Any]:
    try:
        for sql, values in bound:
            cursor = connection.executemany(sql, values) if values[1:] else connection.execute(sql, values[0])
            returned = cursor.fetchall()
        return returned
    except sqlite3.Error as error:
        raise DBAPIError.instance(None, None, error, sqlite3.Error) from None


def _bound(statement: Statement, rows: Sequence[Mapping[str, Any]], dialect: Dialect) -> _Bound:
    sql, parameters = _compiled(statement, tuple(rows[0]), dialect)
    columns = [map(bind, map(pick, rows)) if bind else map(pick, rows) for pick, bind in parameters]
    return sql, [*zip(*columns, strict=True)] if columns else [()] * len(rows)


@lru_cache(maxsize=256)
def _compiled(statement: Statement, columns: tuple[str, ...], dialect: Dialect) -> _Compiled:
    compiled = statement.compile(dialect=dialect, column_keys=list(columns), for_executemany=True)
    assert isinstance(compiled, SQLCompiler)
    names = compiled.positiontup or ()
    parameters: list[tuple[_Convert, _Convert | None]] = [
        (itemgetter(name), _conversion(compiled.binds[name].type, dialect)) for name in names
    ]
    return _Compiled(compiled.string, parameters)


def _conversion(kind: TypeEngine[Any], dialect: Dialect) -> _Convert | None:
    convert = kind.dialect_impl(dialect).bind_processor(dialect)
    return cache(convert) if convert and isinstance(kind, Boolean) else convert
