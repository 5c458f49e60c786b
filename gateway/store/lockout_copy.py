"""The lockouts in force, kept outside the database too, so that no older ledger in its place can release one."""

import asyncio
from collections.abc import Collection
from pathlib import Path

import orjson
import structlog

from gateway.store.access import row_to_put_back
from gateway.store.files import replace_file
from gateway.store.writer import Writer
from policies.lockouts import Lockout

log = structlog.get_logger()


class LockoutCopy:
    def __init__(self, file: Path, writer: Writer) -> None:
        self._file = file
        self._writer = writer
        self._saved: list[Lockout] = []
        self._turn = asyncio.Lock()

    async def put_back(self) -> None:
        """Add those that the ledger has never heard of. One that it has as released stays so."""
        try:
            self._saved = [
                Lockout(**each) for each in orjson.loads(await asyncio.to_thread(self._file.read_bytes))
            ]
        except FileNotFoundError:
            self._saved = []
        except (OSError, ValueError, TypeError) as error:
            log.error("the copy of the lockouts cannot be read", cause=type(error).__name__)
        if self._saved:
            await self._writer.write([*map(row_to_put_back, self._saved)])

    async def save(self, in_force: Collection[Lockout]) -> None:
        """`in_force` is read when the file is written, so that a slow write cannot undo a later one."""
        async with self._turn:
            if (lockouts := [*in_force]) != self._saved:
                try:
                    content = orjson.dumps([lockout._asdict() for lockout in lockouts])
                    await asyncio.to_thread(replace_file, self._file, content)
                    self._saved = lockouts
                except OSError as error:
                    log.error("the copy of the lockouts cannot be written", cause=error.strerror)
