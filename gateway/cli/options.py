"""What several commands share."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gateway.settings_file import load_database_url
from gateway.store.database import Database
from gateway.store.schema import migrate

T = TypeVar("T")

Config = Annotated[Path | None, typer.Option("--config", "-c", metavar="FILE", help="The settings, in TOML.")]


def with_database(config: Path | None, work: Callable[[Database], Awaitable[T]]) -> T:
    """Run `work` on the configured ledger, which is made or migrated first if need be."""

    async def run() -> T:
        database = Database(load_database_url(config))
        try:
            await migrate(database)
            return await work(database)
        finally:
            await database.close()

    return asyncio.run(run())


def stop_signal() -> asyncio.Event:
    """Set by SIGINT or SIGTERM."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
