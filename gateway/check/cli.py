"""The `check` command."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from gateway.check.report import tables
from gateway.check.survey import survey
from gateway.plugins import load_plugins
from gateway.settings_file import load_settings


def check(
    config: Annotated[
        Path | None, typer.Option("--config", "-c", metavar="FILE", help="The settings, in TOML.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
) -> None:
    """Probe the site with reads only, and say what to fix. Exits with 1 if a check fails."""
    report = asyncio.run(survey(load_settings(config), load_plugins()))
    if json:
        typer.echo(report.model_dump_json(indent=2))
    else:
        Console().print(tables(report))
    raise typer.Exit(0 if report.ok else 1)
