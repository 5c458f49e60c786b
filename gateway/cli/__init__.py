"""The `station-gateway` command."""

import sys

import typer

from gateway.check.cli import check
from gateway.cli import backup, demo, ledger, openapi, rebind, serve, tokens
from gateway.commands.ports import LedgerUnavailable
from gateway.platform.cameras import MissingExtra
from gateway.plugins import BadPlugin
from gateway.settings_file import BadSettings
from gateway.simulator.cli import simulate

app = typer.Typer(
    help="A gateway to the Station robot platform: a lost reply never sends a robot out twice.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.command()(serve.serve)
app.command()(simulate)
app.command()(check)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(rebind.rebind)
app.command()(openapi.openapi)
app.add_typer(tokens.app, name="token")
app.add_typer(ledger.app, name="ledger")


def main() -> None:
    try:
        app(prog_name="station-gateway")
    except (BadSettings, BadPlugin, MissingExtra, LedgerUnavailable) as error:
        print(f"station-gateway: {error}", file=sys.stderr)
        sys.exit(2)
