"""The `--config` option, and the ledger that it names, for commands that need no running gateway."""

import asyncio
import contextlib
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gateway.commands.ports import LedgerUnavailable
from gateway.logs import configure_logs
from gateway.settings_file import load_ledger_settings
from gateway.store.database import Database
from gateway.store.schema import migrate
from gateway.store.token_copy import TokenCopy
from gateway.store.tokens import read_tokens

T = TypeVar("T")

Config = Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="The settings, in TOML.")]


def with_database(config: Path | None, work: Callable[[Database], Awaitable[T]]) -> T:
    """Run `work` on the configured ledger, which is made or migrated first if need be.

    This machine's copy of the tokens then follows, since no gateway may be running to see a revocation.
    """

    configure_logs("warning", sys.stderr.buffer)  # Standard output is for the token alone.

    async def run() -> T:
        settings = load_ledger_settings(config)
        database = Database(settings.database)
        try:
            await migrate(database)
            result = await work(database)
            with contextlib.suppress(LedgerUnavailable):  # A new token must still be shown.
                TokenCopy(settings).write(await read_tokens(database))
            return result
        finally:
            await database.close()

    return asyncio.run(run())
