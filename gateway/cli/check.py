"""`station-gateway check`."""

import asyncio
from typing import Annotated

import typer
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from gateway.check.report import Report, Status
from gateway.check.survey import survey
from gateway.cli.options import Config
from gateway.cli.terminal import printable
from gateway.plugins import load_plugins
from gateway.settings_file import load_settings

_STYLES = {Status.OK: "green", Status.WARN: "yellow", Status.FAIL: "bold red"}


def check(
    config: Config = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Probe the site with reads only, and say what to fix. Exits with 1 if a check fails."""
    report = asyncio.run(survey(load_settings(config), load_plugins()))
    if json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        Console().print(_tables(report))
    raise typer.Exit(0 if report.ok else 1)


def _tables(report: Report) -> Group:
    checks = _table("Check", "Result", "Found", "Fix")
    for result in report.checks:
        status = Text(result.status, _STYLES[result.status])
        checks.add_row(_plain(result.check), status, _plain(result.found), _plain(result.fix))
    commands = _table("Command", "Settled without a person", "For", "Note")
    for row in report.commands:
        settles = f"as plugin {row.confirmer} decides" if row.settles is None else ", ".join(row.settles)
        targets = ", ".join(row.targets or ())
        commands.add_row(row.action, _plain(settles or "never"), _plain(targets), _plain(row.note))
    return Group(checks, commands) if report.commands else Group(checks)


def _table(*headings: str) -> Table:
    table = Table()
    for heading in headings:
        table.add_column(heading, overflow="fold")
    return table


def _plain(text: str | None) -> Text:
    return Text(printable(text or ""))
