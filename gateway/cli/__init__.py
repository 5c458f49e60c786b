"""The `station-gateway` command.

A command's module is imported only when it runs, since the server's libraries take most of a second.
"""

import io
import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

COMMANDS = {
    "demo": ("gateway.cli.demo:demo", "Show lost replies on a simulated site."),
    "serve": ("gateway.cli.serve:serve", "Run the gateway."),
    "simulate": ("gateway.simulator.cli:simulate", "Run a simulated Station platform on loopback."),
    "check": ("gateway.cli.check:check", "Probe the site with reads only, and say what to fix."),
    "report": ("gateway.cli.report:report", "Write a period's account as one printable page."),
    "backup": ("gateway.cli.backup:backup", "Copy the ledger to a file."),
    "restore": ("gateway.cli.backup:restore", "Replace the ledger with a backup."),
    "rebind": ("gateway.cli.rebind:rebind", "Accept the platform's new address, or the site's new name."),
    "openapi": ("gateway.cli.openapi:openapi", "Print the OpenAPI document."),
    "token": ("gateway.cli.tokens:app", "Make, list and revoke callers' tokens."),
    "patrol": ("gateway.cli.patrol:patrol", "Start a patrol, wait for its end, and fetch what it found."),
    "ledger": ("gateway.cli.ledger:app", "Read and settle the entries of a running gateway."),
    "lockout": ("gateway.cli.lockouts:app", "Hold robots while people work beside them."),
    "drive": ("gateway.cli.drives:app", "See who is steering a robot, and end that."),
}
"""Where each command is, and its line in `--help`."""


class _LazyGroup(TyperGroup):
    """Lists placeholders, and puts the real command in place of the one that is called."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        assert name is not None
        command, holder = pkgutil.resolve_name(COMMANDS[name][0]), typer.Typer()
        if isinstance(command, typer.Typer):
            holder.add_typer(command, name=name)
        else:
            holder.command(name)(command)
        return name, typer.main.get_group(holder).commands[name], rest


app = typer.Typer(
    cls=_LazyGroup,
    help="A gateway to the Station robot platform: a lost reply never sends a robot out twice.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _name, (_, _summary) in COMMANDS.items():
    app.command(_name, help=_summary)(lambda: None)


def _print_version(wanted: bool) -> None:
    if wanted:
        from gateway.version import VERSION

        typer.echo(f"station-gateway {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit."),
    ] = False,
) -> None:
    """The options that come before a command."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A locale that lacks a character must not end a command.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="station-gateway")
    except Exception as error:
        if not _explains_itself(error):
            raise
        print(f"station-gateway: {error}", file=sys.stderr)
        sys.exit(2)


def _explains_itself(error: Exception) -> bool:
    """Whether its text is all that a person needs."""
    from gateway.commands.ports import LedgerUnavailable
    from gateway.platform.cameras import MissingExtra
    from gateway.plugins import BadPlugin
    from gateway.settings_file import BadSettings

    return isinstance(error, BadSettings | BadPlugin | MissingExtra | LedgerUnavailable)
