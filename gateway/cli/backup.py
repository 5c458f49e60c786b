"""`station-gateway backup` and `restore`."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from gateway.cli.options import Config
from gateway.settings_file import load_ledger_settings
from gateway.store.backup import back_up
from gateway.store.database import Database
from gateway.store.restore import restore as restore_ledger
from policies.custody import UNKNOWN_SITE

T = TypeVar("T")


def backup(
    file: Annotated[Path, typer.Argument(help="A new file, for a copy of the whole ledger.")],
    config: Config = None,
) -> None:
    """Copy the ledger to a file. The gateway may be serving."""
    binding = _unmigrated(config, back_up, file)
    typer.echo(f"Backed up to {file}.")
    if binding:
        typer.echo(f"It is the ledger of {binding}.")


def restore(
    file: Annotated[Path, typer.Argument(help="A file made by `backup`.")], config: Config = None
) -> None:
    """Replace the ledger with a backup. Stop every gateway that uses it first."""
    restored = _unmigrated(config, restore_ledger, file)
    typer.echo(f"Restored from {file}.")
    if restored.binding == UNKNOWN_SITE:
        typer.echo("The backup does not say whose it is. If it is this site's, run `station-gateway rebind`.")
    elif restored.binding:
        typer.echo(f"It is the ledger of {restored.binding}, and sends no command to another platform.")
    if restored.kept:
        typer.echo(f"The ledger that it replaced is kept as {restored.kept}.")
    if restored.unchecked:
        typer.echo("These tokens are valid. If one was revoked after the backup, revoke it again:")
        for token in restored.unchecked:
            typer.echo(f"  {token.id}  {token.caller}  {token.role}")
    if restored.forgotten:
        typer.echo(
            f"Commands since the backup may be forgotten, and a retry may act again: {restored.forgotten}."
        )
    else:
        typer.echo("Its newer entries were carried over, so a retry of one does not act again.")
    typer.echo("All commands but stops are held until an operator calls POST /v1/restore/acknowledge.")


def _unmigrated(config: Path | None, work: Callable[[Database, Path], Awaitable[T]], file: Path) -> T:
    """Run `work` on the ledger as it is: a backup may come just before an upgrade, and a restore undo one."""
    path = file.expanduser()

    async def run() -> T:
        database = Database(load_ledger_settings(config).database)
        try:
            return await work(database, path)
        finally:
            await database.close()

    return asyncio.run(run())
