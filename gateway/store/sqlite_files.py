"""Whole SQLite files: naming, checking and copying one."""

import sqlite3
import time
import uuid
from contextlib import closing
from pathlib import Path

from gateway.commands.ports import LedgerUnavailable


def dated(file: Path, label: str) -> Path:
    """A new name beside `file`."""
    return Path(f"{file}.{label}-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{uuid.uuid4().hex[:4]}")


def is_damaged(file: Path) -> bool:
    try:
        with closing(sqlite3.connect(file)) as connection:
            return bool(connection.execute("PRAGMA integrity_check(1)").fetchone() != ("ok",))
    except sqlite3.Error as error:
        if error.sqlite_errorname.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            return True
        raise LedgerUnavailable(f"cannot read {file}: {error}") from None


def copy_sqlite(source: Path, target: Path) -> None:
    """A consistent copy, also of a ledger that is being written. It replaces `target` whole or not at all."""
    try:
        target.touch(0o600)
        with (
            closing(sqlite3.connect(f"{source.absolute().as_uri()}?mode=rw", uri=True)) as original,
            closing(sqlite3.connect(target)) as copy,
        ):
            original.backup(copy)
    except OSError as error:
        raise LedgerUnavailable(f"cannot write {target}: {error.strerror}") from None
    except sqlite3.Error as error:
        raise LedgerUnavailable(f"cannot copy {source} to {target}: {error}") from None
