"""Bringing into a backup what the ledger that it replaces still knows, so that no command acts again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from gateway.store import tables
from gateway.store.spent_keys import digest_of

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
_LOCKOUT = ", ".join(tables.lockouts.columns.keys())


def carry_over(newer: Path, draft: Path) -> None:
    """Both are of this release's format. Of an entry that both have, the later version stands. `newer` is spent."""
    with closing(sqlite3.connect(draft)) as connection:
        connection.execute("PRAGMA foreign_keys=ON")
        connection.execute("PRAGMA cache_size=-32768")  # KiB. Every index of the entries is written anew.
        connection.execute("ATTACH ? AS newer", [str(newer)])
        with connection:
            own = "FROM main.entries AS own WHERE own.id = theirs.id"
            connection.execute(f"DELETE FROM newer.entries AS theirs WHERE version < (SELECT version {own})")
            connection.execute(
                f"UPDATE newer.entries AS theirs SET repeated_by = (SELECT repeated_by {own}) WHERE repeated_by IS NULL"
            )
            connection.execute("DELETE FROM entries WHERE id IN (SELECT id FROM newer.entries)")
            connection.execute(
                "UPDATE entries SET claim = NULL WHERE claim IN (SELECT claim FROM newer.entries)"
            )
            # Retention has removed these since. They would come back as they were, and be sent again.
            connection.create_function("digest_of", 2, digest_of)
            connection.execute(
                "DELETE FROM entries WHERE key IS NOT NULL AND state NOT IN ('succeeded', 'applied')"
                " AND digest_of(caller, key) IN newer.spent_keys"
            )
            connection.execute(
                "DELETE FROM newer.lockouts WHERE id IN (SELECT id FROM main.lockouts WHERE released_at IS NOT NULL)"
            )
            connection.execute("DELETE FROM bindings WHERE EXISTS (SELECT 1 FROM newer.bindings)")
            for table in (*_ENTRIES, *_BESIDES, tables.bindings):
                columns = ", ".join(f'"{name}"' for name in table.columns.keys())  # noqa: SIM118
                connection.execute(
                    f"INSERT OR REPLACE INTO {table.name} ({columns}) SELECT {columns} FROM newer.{table.name}"
                )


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
