"""The `simulate` command."""

import asyncio
import json
import signal
import tomllib
from pathlib import Path
from typing import Annotated, Any, NoReturn

import typer
from pydantic import ValidationError

from .control import explain
from .options import CancelledRows, NotFound, Options, PageOrder
from .server import Simulator


def simulate(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Loopback port; 0 picks a free one.")] = 23282,
    control_port: Annotated[
        int, typer.Option(min=0, max=65535, help="Port of the control routes; 0 picks one.")
    ] = 0,
    token: Annotated[
        str | None, typer.Option(help="Access token to accept.", show_default="sim-token")
    ] = None,
    app_key: Annotated[str | None, typer.Option(help="App key to accept.", show_default="sim-app")] = None,
    secret_key: Annotated[str | None, typer.Option(help="Its secret.", show_default="sim-secret")] = None,
    robots: Annotated[int | None, typer.Option(help="Number of robots.", show_default="3")] = None,
    patrol_seconds: Annotated[
        float | None, typer.Option(help="Length of a patrol; 0 is instant, inf endless.", show_default="60")
    ] = None,
    page_order: Annotated[PageOrder | None, typer.Option(help="Order of rows in pages.")] = None,
    not_found: Annotated[NotFound | None, typer.Option(help="Answer to a query for an unknown code.")] = None,
    cancelled_rows: Annotated[
        CancelledRows | None, typer.Option(help="Fate of cancelled waiting runs.")
    ] = None,
    null_data: Annotated[
        bool, typer.Option("--null-data", help="Return no code from issue or create.")
    ] = False,
    options: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="TOML or .json file of options; flags override it."),
    ] = None,
) -> None:
    """Run a simulated Station platform on loopback. The first line printed is its URL."""
    flags = {
        "access_token": token,
        "app_key": app_key,
        "secret_key": secret_key,
        "robots": robots,
        "patrol_seconds": patrol_seconds,
        "page_order": page_order,
        "not_found": not_found,
        "cancelled_rows": cancelled_rows,
        "null_issue_data": null_data or None,
        "null_create_data": null_data or None,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        chosen = Options.model_validate((_load(options) if options else {}) | given)
    except ValidationError as error:
        _fail(f"Bad option: {explain(error)}")
    try:
        asyncio.run(_run(Simulator(chosen, port=port, control_port=control_port)))
    except OSError as error:
        _fail(f"Cannot listen: {error.strerror}. Choose another --port or --control-port.")


def _load(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        values = json.loads(text) if path.suffix.lower() == ".json" else tomllib.loads(text)
    except ValueError as error:
        _fail(f"Cannot read {path}: {error}")
    if not isinstance(values, dict):
        _fail(f"Cannot read {path}: it must hold one object")
    return values


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(2)


async def _run(simulator: Simulator) -> None:
    stopping = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    async with simulator:
        typer.echo(f"{simulator.url}\n{simulator.control_url}")
        await stopping.wait()
