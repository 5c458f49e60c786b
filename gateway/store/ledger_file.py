"""A SQLite ledger's files, watched for being deleted, replaced or overwritten while they are open.

SQLite would go on writing into a file that has lost its name, and all of it would go at the next restart.
"""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from gateway.commands.ports import LedgerUnavailable
from gateway.store.files import sync_folder
from gateway.store.sqlite_files import dated, is_damaged
from policies.custody import HighWater, is_successor

SUFFIXES = ("", "-wal", "-shm")
HIGH_WATER = """
    SELECT (SELECT min(at) FROM (SELECT at FROM bindings UNION ALL SELECT created_at FROM tokens) AS first),
        epoch, last_cursor FROM meta
"""
_DISPLACED = "the ledger's file was deleted or replaced, and is being put back"
_OVERWRITTEN = "another program has written to the ledger's file, which is being checked"
_DAMAGED = "the ledger's file was overwritten, and is damaged: stop the gateway and restore a backup"


def size_of(file: Path) -> int:
    return stat.st_size if (stat := _stat(str(file))) else 0


def note_if_overwritten(file: Path, known_size: int) -> None:
    """Flag a ledger that an older copy has overwritten after a crash.

    The log that is left would lay the newest pages over that copy, and so disguise it.
    Call it before this process has opened the file, since closing it drops SQLite's locks.
    """
    with suppress(OSError):
        if size_of(Path(f"{file}-wal")):
            with file.open("rb") as opened:
                is_backup = opened.read(19)[18:] == b"\x01"  # It is not in WAL mode.
            if is_backup or size_of(file) < known_size:
                _overwritten_flag(file).touch()


def _overwritten_flag(file: Path) -> Path:
    """A file that exists from when a ledger is overwritten until it is found sound, across restarts."""
    return Path(f"{file}.overwritten")


def _stat(name: str) -> os.stat_result | None:
    try:
        return os.stat(name)  # noqa: PTH116 - pathlib's takes twice as long, and every read asks.
    except FileNotFoundError:
        return None


def _inode(name: str) -> tuple[int, int] | None:
    return (stat.st_dev, stat.st_ino) if (stat := _stat(name)) else None


class _Written(NamedTuple):
    """The last change to the main file, which only a checkpoint should make."""

    checkpoint: bytes
    size: int
    at: int


class LedgerFile:
    """Watches an open ledger's files, and puts them back. All of its methods but `check` block."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._names = [f"{path}{suffix}" for suffix in SUFFIXES]
        self._anchor: sqlite3.Connection | None = None
        """A connection that stays open, and so can read the ledger whatever becomes of its name."""
        self._index = -1
        """The log's index, open for as long: closing it would drop this process's locks on it."""
        self._inodes: list[tuple[int, int] | None] = []
        self._written: _Written | None = None
        self._fault: str | None = None

    def open(self) -> None:
        self.close()
        if (is_suspect := _overwritten_flag(self._path).exists()) and is_damaged(self._path):
            self._fault = _DAMAGED
            return
        self._anchor = sqlite3.connect(f"{self._path.as_uri()}?mode=rw", uri=True, check_same_thread=False)
        for statement in ("PRAGMA journal_mode=WAL", HIGH_WATER, "PRAGMA wal_checkpoint(PASSIVE)"):
            self._anchor.execute(statement).fetchall()
        if is_suspect:
            with self._anchor:  # As after a restore.
                self._anchor.execute("UPDATE meta SET restored_at = ?", [time.time()])
            _overwritten_flag(self._path).unlink(missing_ok=True)
        self._index = os.open(self._names[2], os.O_RDONLY)
        self._inodes, self._written = [*map(_inode, self._names)], self._last_write()
        self._fault = None

    def close(self) -> None:
        self._fault = self._fault or "the ledger is closed"
        if self._anchor:
            self._anchor.close()
        if self._index >= 0:
            os.close(self._index)
        self._anchor, self._index = None, -1

    def check(self) -> None:
        """Raise `LedgerUnavailable` unless the files are the ones that were opened, and only SQLite wrote them."""
        self._fault = self._fault or self._find_fault()
        if self._fault:
            raise LedgerUnavailable(self._fault)

    def _find_fault(self) -> str | None:
        """An overwrite outranks a missing log: `cp` first empties the file, whereupon SQLite may delete the log."""
        before, now = self._written, self._last_write()
        self._written = now or before
        inodes = [*map(_inode, self._names)]
        is_written = before and now and before.checkpoint == now.checkpoint and before != now
        if is_written and inodes[0] == self._inodes[0]:
            return _OVERWRITTEN
        return _DISPLACED if inodes != self._inodes else None

    def _last_write(self) -> _Written | None:
        """None during a checkpoint, by this process or another."""
        checkpoint, stat = self._checkpoint(), _stat(self._names[0])
        is_steady = checkpoint is not None and checkpoint == self._checkpoint()
        return (
            _Written(checkpoint, stat.st_size, stat.st_mtime_ns)
            if is_steady and checkpoint and stat
            else None
        )

    def _checkpoint(self) -> bytes | None:
        """What tells one finished checkpoint from the next: see sqlite.org/walformat.html."""
        header = os.pread(self._index, 132, 0)
        salt, copied, attempted = header[32:40], header[96:100], header[128:132]
        return salt + copied if copied == attempted else None

    @property
    def needs_mending(self) -> bool:
        with suppress(LedgerUnavailable, OSError):
            self.check()
        return self._fault in (_DISPLACED, _OVERWRITTEN)

    def mend(self, *, holds_lock: bool) -> Path | None:
        """Open the ledger afresh, once every other connection is closed. Returns where an intruder was put.

        What the open files hold goes back under their name, unless another instance has already seen to that.
        """
        intruder = None
        if self._anchor is None or self._index < 0:
            pass  # The last try failed while opening it.
        elif self._fault == _OVERWRITTEN or self._find_fault() == _OVERWRITTEN:
            # It may have been overwritten since it lost its log.
            _overwritten_flag(self._path).touch()
        elif not self._has_successor(self._anchor):
            if not holds_lock:
                raise LedgerUnavailable(_DISPLACED)
            intruder = self._put_back(self._anchor)
        self.open()
        return intruder

    def _has_successor(self, anchor: sqlite3.Connection) -> bool:
        if _inode(self._names[0]) in (None, self._inodes[0]):
            return False
        own = HighWater(*anchor.execute(HIGH_WATER).fetchone())
        try:  # Without the log beside it, which may still be ours.
            with closing(sqlite3.connect(f"{self._path.as_uri()}?immutable=1", uri=True)) as other:
                return is_successor(HighWater(*other.execute(HIGH_WATER).fetchone()), own)
        except sqlite3.Error:
            return False

    def _put_back(self, anchor: sqlite3.Connection) -> Path | None:
        (draft := Path(f"{self._path}.rescued")).unlink(missing_ok=True)
        draft.touch(0o600)
        with closing(sqlite3.connect(draft)) as copy:
            anchor.backup(copy)
            with copy:
                copy.execute("UPDATE meta SET epoch = epoch + 1")
        aside = dated(self._path, "replaced")
        found = [*map(_inode, self._names)]
        for name, suffix, inode, own in zip(self._names, SUFFIXES, found, self._inodes, strict=True):
            if inode not in (None, own):
                Path(name).rename(f"{aside}{suffix}")
        # The name first: a crash in between must not leave the old file without its log.
        draft.replace(self._path)
        for name in self._names[1:]:
            Path(name).unlink(missing_ok=True)
        sync_folder(self._path.parent)
        return aside if aside.exists() else None
