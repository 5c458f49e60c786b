"""`station-gateway rebind`."""

import getpass

import typer

from gateway.cli.options import Config, with_database
from gateway.settings_file import load_settings
from gateway.store import bindings
from gateway.store.stop_journal import move_stops


def rebind(config: Config = None) -> None:
    """Accept that the ledger's platform has moved to the settings' address, or that its site has a new name."""
    settings = load_settings(config)
    before = with_database(
        config, lambda database: bindings.rebind(database, settings.binding, getpass.getuser())
    )
    if before == settings.binding:
        typer.echo(f"The ledger already belongs to {before}.")
        return
    if before:
        move_stops(settings.stops_folder(before), settings.stops_folder(settings.binding))
    typer.echo(
        f"The ledger now belongs to {settings.binding}." + (f" It belonged to {before}." if before else "")
    )
