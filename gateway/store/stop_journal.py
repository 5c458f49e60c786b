"""The stops that the ledger does not have yet, as a file each on this machine."""

import asyncio
import contextlib
import os
from pathlib import Path

import orjson
import structlog

from gateway.commands.ports import UnrecordedStop
from gateway.store.entry_rows import entry_of, row_of_entry
from gateway.store.files import replace_file, sync_folder
from policies.delivery import Delivery
from policies.tries import Identity, Try

log = structlog.get_logger()

_POLL = 1.0


def encoded(stop: UnrecordedStop) -> str:
    """JSON, without the platform's own bytes."""
    delivery = stop.delivery and stop.delivery._replace(body=None)._asdict()
    tries = [(*tried.identity, tried.first_at, tried.last_at) for tried in stop.tries]
    fields = {
        "entry": row_of_entry(stop.entry),
        "dropped": stop.dropped,
        "tries": tries,
        "delivery": delivery,
    }
    return orjson.dumps(fields).decode()


def decoded(text: str | bytes) -> UnrecordedStop:
    fields = orjson.loads(text)
    tries = [Try(Identity(caller, name), first, last) for caller, name, first, last in fields["tries"]]
    delivery = fields["delivery"] and Delivery(**fields["delivery"])
    return UnrecordedStop(entry_of(fields["entry"]), tuple(fields["dropped"]), tries, delivery)


class FileJournal:
    """The engine's `StopJournal`. Processes on one machine share its folder.

    A file never changes, so listing the folder is all that it costs to find nothing new.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._path = folder, str(folder)
        self._files: dict[str, UnrecordedStop | None] = {}
        self._unwritten: dict[str, UnrecordedStop] = {}
        """What is not on the disk yet, or cannot be: it may be as full as the ledger's."""

    async def keep(self, stop: UnrecordedStop) -> None:
        name, text = _names(stop.entry.id)[stop.delivery is not None], encoded(stop)
        self._unwritten[name] = decoded(text)
        try:
            await asyncio.to_thread(self._write, name, text)
        except OSError as error:
            log.error("a stop is kept only in memory", ledgerId=stop.entry.id, cause=error.strerror)
        else:
            self._unwritten.pop(name, None)

    def _write(self, name: str, text: str) -> None:
        replace_file(self._folder / name, text.encode())
        sync_folder(self._folder.parent)  # The folder may be new.

    def read(self) -> list[UnrecordedStop]:
        try:  # Most sites never have the folder, and an error would cost more than asking.
            listed = os.listdir(self._path) if os.access(self._path, os.F_OK) else []  # noqa: PTH208
        except OSError:
            listed = []
        if not (listed or self._files or self._unwritten):
            return []
        names = [name for name in listed if name.endswith(".json")]
        self._files = {name: self._files[name] if name in self._files else self._read(name) for name in names}
        stops = (stop for _, stop in sorted({**self._files, **self._unwritten}.items()) if stop)
        return list({stop.entry.id: stop for stop in stops}.values())

    def _read(self, name: str) -> UnrecordedStop | None:
        try:
            return decoded((self._folder / name).read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            log.error("a stop in the journal cannot be read", file=name, exc_info=error)
            return None

    async def drop(self, entry_id: str) -> None:
        for name in _names(entry_id):
            self._unwritten.pop(name, None)
            with contextlib.suppress(OSError):
                (self._folder / name).unlink()

    async def next_poll(self) -> None:
        await asyncio.sleep(_POLL)


def move_stops(old: Path, new: Path) -> None:
    """Hand one journal's stops to another."""
    for file in old.glob("*.json"):
        new.mkdir(mode=0o700, exist_ok=True)
        file.replace(new / file.name)


def _names(entry_id: str) -> tuple[str, str]:
    """The files of a stop as it went, and with its outcome. The second sorts last."""
    return f"{entry_id}.1.json", f"{entry_id}.2.json"
