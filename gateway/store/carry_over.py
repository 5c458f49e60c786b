"""Bringing into a backup what the ledger that it replaces still knows, so that no command acts again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import Table

from gateway.store import tables
from gateway.store.spent_keys import digest_of
from policies.states import TOOK_EFFECT

_ENTRIES = (
    tables.entries,
    tables.steps,
    tables.targets,
    tables.robots,
    tables.requests,
    tables.holds,
    tables.waiters,
)
_BESIDES = (
    *(tables.spent_keys, tables.posted_stops, tables.posted_tries, tables.clock_readings),
    *(tables.lockouts, tables.drives),
)
_TOOK_EFFECT = ", ".join(f"'{state}'" for state in sorted(TOOK_EFFECT))
_LOCKOUT = ", ".join(tables.lockouts.columns.keys())


def carry_over(newer: Path, draft: Path) -> None:
    """Bring the commands and lockouts of `newer` into `draft`. Of an entry in both, the later version stands.

    Both are of this release's format, and `newer` is spent. Rows that are equal in both, as most are, stay.
    """
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA cache_size=-32768")  # KiB, for the indexes of many new entries.
        connection.execute("ATTACH ? AS newer", [str(newer)])
        connection.create_function("digest_of", 2, digest_of)
        with connection:
            _drop_outdated(connection)
            _make_room(connection)
            for table in (*_ENTRIES, *_BESIDES, tables.bindings):
                columns = ", ".join(f'"{column.name}"' for column in table.columns)
                connection.execute(
                    f"INSERT OR REPLACE INTO main.{table.name} ({columns})"
                    f" SELECT {columns} FROM newer.{table.name} AS mine WHERE {_lacking_in('main', table)}"
                )


def _drop_outdated(connection: sqlite3.Connection) -> None:
    """Take out of the replaced ledger what the backup knows better."""
    own = "FROM main.entries AS own WHERE own.id = theirs.id"
    connection.execute(f"DELETE FROM newer.entries AS theirs WHERE version < (SELECT version {own})")
    connection.execute(
        f"UPDATE newer.entries AS theirs SET repeated_by = (SELECT repeated_by {own})"
        " WHERE repeated_by IS NULL AND id IN (SELECT id FROM main.entries WHERE repeated_by IS NOT NULL)"
    )
    connection.execute(
        "DELETE FROM newer.lockouts WHERE id IN (SELECT id FROM main.lockouts WHERE released_at IS NOT NULL)"
    )


def _make_room(connection: sqlite3.Connection) -> None:
    """Take out of the backup what the replaced ledger has otherwise, or has removed."""
    theirs = "(SELECT id FROM newer.entries)"
    for table in _ENTRIES:
        entry = "id" if table is tables.entries else "entry_id"
        connection.execute(
            f"DELETE FROM main.{table.name} AS mine WHERE {_lacking_in('newer', table)} AND {entry} IN {theirs}"
        )
    connection.execute(
        f"UPDATE main.entries SET claim = NULL WHERE id NOT IN {theirs}"
        " AND claim IN (SELECT claim FROM newer.entries WHERE claim IS NOT NULL)"
    )
    # Retention has removed these since. They would come back as they were, and be sent again.
    connection.execute(
        f"DELETE FROM main.entries WHERE id NOT IN {theirs} AND key IS NOT NULL"
        f" AND state NOT IN ({_TOOK_EFFECT}) AND digest_of(caller, key) IN newer.spent_keys"
    )
    connection.execute("DELETE FROM main.bindings WHERE EXISTS (SELECT 1 FROM newer.bindings)")


def _lacking_in(schema: str, table: Table) -> str:
    """The condition that one of the two ledgers has no row equal to `mine`."""
    # The plus keeps SQLite to the primary key.
    equal = " AND ".join(
        f'{"" if c.primary_key else "+"}other."{c.name}" IS mine."{c.name}"' for c in table.c
    )
    return f"NOT EXISTS (SELECT 1 FROM {schema}.{table.name} AS other WHERE {equal})"


def salvage(newer: Path, draft: Path) -> None:
    """Keep the keys and lockouts that can still be read in a ledger that is damaged, or of a later release."""
    with closing(sqlite3.connect(draft)) as connection, connection:
        connection.executemany("INSERT OR IGNORE INTO spent_keys VALUES (?)", _readable_digests(newer))
        marks = ", ".join("?" * len(tables.lockouts.columns))
        with closing(sqlite3.connect(newer)) as source, suppress(sqlite3.Error):
            lockouts = source.execute(f"SELECT {_LOCKOUT} FROM lockouts")
            connection.executemany(f"INSERT OR IGNORE INTO lockouts ({_LOCKOUT}) VALUES ({marks})", lockouts)


def _readable_digests(file: Path) -> Iterator[tuple[int]]:
    with closing(sqlite3.connect(file)) as connection:
        with suppress(sqlite3.Error, TypeError):
            for caller, key in connection.execute("SELECT caller, key FROM entries WHERE key IS NOT NULL"):
                yield (digest_of(caller, key),)
        with suppress(sqlite3.Error):
            yield from connection.execute("SELECT digest FROM spent_keys")
