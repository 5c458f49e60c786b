"""`station-gateway patrol`: a whole round for a shell script or cron, against a running gateway."""

import shlex
import sys
import time
from enum import IntEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from rich.console import Console
from rich.text import Text

from gateway.cli.remote import LOCAL, AsJson, Exit, Token, Url, connect, fail
from gateway.cli.terminal import print_json, print_table, printable
from gateway.client import (
    GatewayError,
    InvalidToken,
    ResultUnknown,
    RunFailed,
    SyncClient,
    SyncRun,
    TransportError,
)
from gateway.client.calls import COMMAND_TIMEOUT
from gateway.client.errors import same_key
from gateway.client.run import LONGEST_RUN
from gateway.client.views import RunView, TaskResult


class Ending(IntEnum):
    """The exit codes of a patrol that has been started."""

    FAILED = 5
    NOT_SEEN = 6
    INCOMPLETE = 7
    ALARMED = 8
    INTERRUPTED = 130


def patrol(
    template: Annotated[str, typer.Argument(metavar="TEMPLATE", help="The template's code.")],
    key: Annotated[
        str, typer.Option(help="Names this round. The same key gives the same run, never a second.")
    ],
    token: Token,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for its end, and print its results.")] = False,
    download: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help="Wait, and save the results' files."),
    ] = None,
    alarms_only: Annotated[
        bool, typer.Option("--alarms-only", help="Wait, and keep to what alarmed.")
    ] = False,
    fail_on_alarm: Annotated[
        bool, typer.Option("--fail-on-alarm", help="Wait, and exit 8 on an alarm.")
    ] = False,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds for it to start and end.")] = LONGEST_RUN,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Start a patrol and print its run's code, or follow it to its end.

    Exit codes, with * where it should be run again with the same key:
    0 started, or with --wait finished; 1 refused; 2 bad usage or token;
    3* not started just now; 4* it may have started;
    5 it ended without finishing; 6* its end was not seen;
    7* results or files are missing; 8 it alarmed; 130* interrupted.
    """
    # An unset shell variable leaves the key blank, or lets --key swallow the next option.
    if not (key := key.strip()) or key.startswith("--") or not key.isprintable():
        fail(Exit.USAGE, "Nothing was started: --key needs one line of text.")
    again, deadline = f"Run it again with --key {shlex.quote(key)}", time.monotonic() + timeout
    with connect(url, token, SyncClient) as site:
        try:
            run = _start(site, template, key, min(COMMAND_TIMEOUT, timeout), again)
            if not (wait or download or alarms_only or fail_on_alarm):
                _print_started(run, as_json)
                return
            state, failure = _follow(run, deadline - time.monotonic(), again)
            alarmed, lacking = _report(site, run, state, download, alarms_only, as_json)
        except KeyboardInterrupt:
            _end(Ending.INTERRUPTED, f"Interrupted. That stops no patrol. {again}")
    if failure:
        _end(Ending.FAILED, str(failure), *lacking)
    if lacking:
        _end(Ending.INCOMPLETE, *lacking, again)
    if alarmed and fail_on_alarm:
        _end(Ending.ALARMED, f"Run {state.code} has alarmed.")


def _start(site: SyncClient, template: str, key: str, timeout: float, again: str) -> SyncRun:
    try:
        return site.patrol(template, key=key, timeout=timeout)
    except ResultUnknown as error:
        fail(Exit.UNKNOWN, str(error).replace(same_key(key), again))
    except TransportError as error:
        fail(Exit.UNAVAILABLE, str(error))
    except GatewayError as error:
        is_usage = isinstance(error, InvalidToken) or error.code in ("INVALID_REQUEST", "FORBIDDEN")
        fail(Exit.USAGE if is_usage else Exit.REFUSED, str(error))


def _print_started(run: SyncRun, as_json: bool) -> None:
    assert run.outcome
    if as_json:
        print_json({"code": run.code, "ledgerId": run.outcome.ledger_id, "replayed": run.outcome.replayed})
    elif run.code:
        print(printable(run.code))
    else:
        typer.echo("The platform accepted it, and named no run.", err=True)


def _follow(run: SyncRun, timeout: float, again: str) -> tuple[RunView, RunFailed | None]:
    """Its state at the end. Only a terminal is shown its progress."""
    try:
        if not sys.stderr.isatty():
            return run.wait(timeout), None
        with Console(stderr=True).status("Started") as line:
            for state in run.watch(timeout):
                line.update(Text(_standing(state)))
        return state, None
    except RunFailed as failure:
        return failure.state, failure
    except GatewayError as error:
        _end(Ending.NOT_SEEN, str(error), again)


def _report(
    site: SyncClient, run: SyncRun, state: RunView, folder: Path | None, alarms_only: bool, as_json: bool
) -> tuple[bool, list[str]]:
    """Print the results and save their files. Returns whether any alarmed, and what could not be had."""
    lacking: list[str] = []
    try:
        results = [each for each in run.results() if each.alarmed or not alarms_only]
    except GatewayError as error:
        results, lacking = [], [f"The results could not be read: {error}"]
    saved = [_save(site, each, folder, lacking) if folder else [] for each in results]
    if as_json:
        items = [each | {"saved": paths} for each, paths in zip(results, saved, strict=True)]
        print_json({"run": state, "results": items})
    else:
        print(_standing(state))
        if rows := [(*_cells(each), " ".join(paths)) for each, paths in zip(results, saved, strict=True)]:
            print_table(("POINT", "NAME", "VALUE", "FINDING", "SAVED" if folder else ""), rows, whole=1)
    return bool(state.alarms) or any(each.alarmed for each in results), lacking


def _save(site: SyncClient, result: TaskResult, folder: Path, lacking: list[str]) -> list[str]:
    """One file that cannot be had does not cost the others."""
    paths = []
    for file in result.files:
        try:
            paths.append(str(site.download(file, folder)))
        except (GatewayError, OSError) as error:
            lacking.append(f"{file.file_path} was not saved: {error}")
    return paths


def _standing(state: RunView) -> str:
    facts = {"robot": state.robot, "progress": state.progress, "alarms": state.alarms, "missed": state.missed}
    known = ", ".join(f"{name} {value}" for name, value in facts.items() if value is not None)
    return printable(f"{state.code} {state.status}" + (f": {known}" if known else ""))


def _cells(result: TaskResult) -> tuple[str, ...]:
    """A result without a level is not normal, but unknown."""
    flaw = {"0": "capture failed", "2": "analysis failed"}.get(result.valid or "")
    usual = "normal" if result.alarm_level == "0" else "unknown"
    return (
        result.device_point_code or "",
        result.device_point_name or "",
        f"{result.patrol_value or ''} {result.patrol_unit or ''}".strip(),
        f"ALARM {result.alarm_level}" if result.alarmed else flaw or usual,
    )


def _end(code: Ending, *messages: str) -> NoReturn:
    for message in messages:
        typer.echo(f"station-gateway: {printable(message)}", err=True)
    raise typer.Exit(code)
