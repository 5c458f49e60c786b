"""Putting a backup in the ledger's place, with all that the ledger still knows of later commands."""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from sqlalchemy import insert, select, text

from gateway.commands.ports import LedgerUnavailable
from gateway.store.backup import back_up, copy_rows, opened, writing_beside
from gateway.store.bindings import add_binding, bindings_in, current_binding
from gateway.store.carry_over import carry_over, salvage
from gateway.store.database import Database
from gateway.store.high_water import high_water_in, hold_commands
from gateway.store.locks import InstanceLock, holding
from gateway.store.schema import known_revision, revision, upgrade
from gateway.store.sqlite_files import copy_sqlite, dated, is_damaged
from gateway.store.tables import entries, meta, tokens
from gateway.store.tokens import Token, read_tokens
from policies.custody import UNKNOWN_SITE, Binding, HighWater, continues, share_a_site
from policies.entry import GATEWAY

_Replaced = Literal["sound", "damaged"] | None
"""What a restore found in the ledger's place. None for an empty database."""


@dataclass(frozen=True, slots=True)
class Restored:
    kept: Path | None
    """Where the ledger that was replaced now is."""
    unchecked: list[Token]
    """Valid tokens that the replaced ledger could not vouch for: they may have been revoked since."""
    binding: Binding | None
    forgotten: str | None
    """Why the commands since the backup are not in it. None if they were carried over."""


async def restore(database: Database, backup: Path) -> Restored:
    """Replace the ledger, whole or not at all. Commands are then held until an operator acknowledges it."""
    async with holding(database) as lock:
        if not lock:
            raise LedgerUnavailable("a gateway is using this ledger: stop it, and every standby, first")
        beside = database.file or backup
        kept = dated(beside, "before-restore")
        with writing_beside(kept), TemporaryDirectory(dir=beside.parent, prefix=".restore-") as folder:
            file = Path(folder, "ledger.db")
            async with opened(file) as draft:
                await _read_backup(backup, file, draft)
                replaced = await _keep(database, kept)
                forgotten = await _carry_over(replaced, kept, file, draft)
                binding = await current_binding(draft)
                unchecked = await _mark_restored(draft, database if await revision(database) else None)
                if database.file:
                    await asyncio.to_thread(copy_sqlite, file, database.file)
                else:
                    await _fill_postgres(draft, database, lock)
    return Restored(kept if replaced else None, unchecked, binding, forgotten)


async def _read_backup(backup: Path, file: Path, draft: Database) -> None:
    if not await asyncio.to_thread(os.access, backup, os.R_OK):
        raise LedgerUnavailable(f"cannot read {backup}")
    if await asyncio.to_thread(is_damaged, backup):
        raise LedgerUnavailable(f"{backup} is not a backup, or is damaged")
    await asyncio.to_thread(copy_sqlite, backup, file)
    if await known_revision(draft) is None:
        raise LedgerUnavailable(f"{backup} holds no ledger")
    await upgrade(draft)


async def _keep(database: Database, kept: Path) -> _Replaced:
    """Put the ledger aside as `kept`. A damaged file is moved away, which leaves an empty database."""
    if database.file and is_damaged(database.file):
        _move_away(database.file, kept)
        return "damaged"
    if await revision(database) is None:
        return None
    if database.file:  # Whatever its schema, so that a restore can undo an upgrade.
        await asyncio.to_thread(copy_sqlite, database.file, kept)
    else:
        await back_up(database, kept)
    return "sound"


def _move_away(file: Path, kept: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{file}{suffix}").rename(f"{kept}{suffix}")
    file.touch(0o600)


async def _carry_over(replaced: _Replaced, kept: Path, file: Path, draft: Database) -> str | None:
    """Add what the replaced ledger knows of commands. Returns why that may not be all of them."""
    if replaced is None:
        return "there was no ledger to replace"
    try:
        if replaced == "damaged":
            raise LedgerUnavailable("the ledger that it replaced is damaged")
        await asyncio.to_thread(copy_sqlite, kept, newer_file := file.with_name("newer.db"))
        async with opened(newer_file) as newer:
            await known_revision(newer)
            await upgrade(newer)
            async with newer.reading() as theirs, draft.reading() as own:
                reached, backup = await high_water_in(theirs), await high_water_in(own)
                sites = await bindings_in(own), await bindings_in(theirs)
                is_held = await theirs.scalar(select(meta.c.restored_at)) is not None
                is_used = bool(sites[1] or await theirs.scalar(select(entries.c.id).limit(1)))
        if is_used and not share_a_site(*sites, is_same_ledger=reached.born_at == backup.born_at):
            if not sites[0]:
                async with draft.transaction() as connection:
                    await add_binding(connection, 1, UNKNOWN_SITE, GATEWAY)
                raise LedgerUnavailable(
                    "nothing shows that it is of the same site as the ledger that it replaced"
                )
            return "the ledger that it replaced is another site's"
    except LedgerUnavailable as error:
        await asyncio.to_thread(salvage, kept, file)
        return str(error)
    await asyncio.to_thread(carry_over, newer_file, file)
    return (
        None
        if continues(reached, backup, is_held=is_held)
        else "the ledger that it replaced may lack some too"
    )


async def _mark_restored(draft: Database, replaced: Database | None) -> list[Token]:
    """Hold commands. Tokens stay as they are now, unless the backup has revoked them."""
    known, current = HighWater(None, 0, 0), []
    if replaced:
        async with replaced.reading() as old:
            known = HighWater(None, *(await old.execute(select(meta.c.epoch, meta.c.last_cursor))).one())
            # It may be of another format, so only the columns that it shares with this one are taken.
            rows = (await old.execute(text("SELECT * FROM tokens"))).mappings()
            current = [{name: value for name, value in row.items() if name in tokens.c} for row in rows]
    async with draft.long_transaction() as connection:
        if current:
            revoked = {
                row.id
                for row in await connection.execute(select(tokens).where(tokens.c.revoked_at.is_not(None)))
            }
            for row in (row for row in current if row["id"] not in revoked):
                await connection.execute(insert(tokens).prefix_with("OR REPLACE"), row)
        await hold_commands(connection, known, "restored from a backup")
    vouched = {row["id"] for row in current}
    valid = (token for token in (await read_tokens(draft)).values() if token.is_valid(time.time()))
    return [token for token in valid if token.id not in vouched]


async def _fill_postgres(draft: Database, database: Database, lock: InstanceLock) -> None:
    await upgrade(database)
    async with draft.long_transaction() as source, database.long_transaction() as sink:
        await copy_rows(source, sink)
        if not lock.is_held():
            raise LedgerUnavailable("the lock on the ledger was lost, so nothing was restored")
