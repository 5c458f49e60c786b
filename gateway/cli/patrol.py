"""`station-gateway patrol`: a whole round for a shell script or cron, against a running gateway."""

import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from rich.console import Console
from rich.text import Text

from gateway.cli.remote import LOCAL, AsJson, Exit, Token, Url, connect, fail
from gateway.cli.terminal import print_json, print_table, printable
from gateway.client import (
    BusinessError,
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
from policies.pasted import pasted

_FLAWS = {"0": "capture failed", "2": "analysis failed"}
"""By a result's `valid`."""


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
    7* results, files or output are missing; 8 it alarmed; 130* interrupted.
    """
    key, download = _value("--key", key), download and Path(_value("--download", str(download)))
    again, deadline = f"Run it again with --key {shlex.quote(key)}", time.monotonic() + timeout
    failure, alarmed, lacking = None, False, list[str]()
    with connect(url, token, SyncClient) as site:
        try:
            run = _start(site, template, key, min(COMMAND_TIMEOUT, timeout), again)
            if wait or download or alarms_only or fail_on_alarm:
                state, failure = _follow(run, deadline - time.monotonic(), again)
                alarmed = _report(
                    site, run, state, download, lacking, alarms_only=alarms_only, as_json=as_json
                )
            else:
                with _printing(lacking):
                    _print_started(run, as_json)
        except KeyboardInterrupt:
            _end(Ending.INTERRUPTED, f"Interrupted. That stops no patrol. {again}")
    if failure:
        _end(Ending.FAILED, str(failure), *lacking)
    if lacking:
        _end(Ending.INCOMPLETE, *lacking, again)
    if alarmed and fail_on_alarm:
        _end(Ending.ALARMED, f"Run {run.code} has alarmed.")


def _value(option: str, typed: str) -> str:
    """An option's text. An unset shell variable leaves it blank, or lets it swallow the next option."""
    value = ""
    with suppress(ValueError):
        value = pasted(typed)
    if not value or value.startswith("--"):
        fail(Exit.USAGE, f"Nothing was started: {option} needs one line of text.")
    return value


@contextmanager
def _progress(first: str) -> Iterator[Callable[[str], None]]:
    """A line that changes and then goes away, which only a terminal is shown."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    with Console(stderr=True).status(Text(first)) as line:
        yield lambda text: line.update(Text(text))


@contextmanager
def _printing(lacking: list[str]) -> Iterator[None]:
    """Notes a full disk or a closed pipe, whose usual exit code of 1 would say that the patrol was refused."""
    try:
        yield
        sys.stdout.flush()
    except (OSError, SystemExit):  # rich exits at a closed pipe.
        lacking.append("The output could not be written.")
        with suppress(OSError):
            sys.stdout.close()


def _start(site: SyncClient, template: str, key: str, timeout: float, again: str) -> SyncRun:
    try:
        with _progress(f"Starting, and trying for up to {timeout:.0f} s"):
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
    """Its state at the end, and the error if it did not finish."""
    try:
        with _progress("Started") as show:
            for state in run.watch(timeout):
                show(_standing(state))
        return state, None
    except RunFailed as failure:
        return failure.state, failure
    except BusinessError as error:
        _end(Ending.NOT_SEEN, str(error))
    except GatewayError as error:
        _end(Ending.NOT_SEEN, str(error), again)


def _report(
    site: SyncClient,
    run: SyncRun,
    state: RunView,
    folder: Path | None,
    lacking: list[str],
    *,
    alarms_only: bool,
    as_json: bool,
) -> bool:
    """Print the results and save their files, noting in `lacking` what could not be had. True if any alarmed."""
    results, gaps = [], ""
    try:
        with _progress("Ended. Waiting for the last analyses"):
            results = run.results()
        gaps = _gaps(state, results)
    except GatewayError as error:
        lacking.append(f"The results could not be read: {error}")
    kept = (each for each in results if each.alarmed or not alarms_only)
    saved = [(each, _save(site, each, folder, lacking) if folder else []) for each in kept]
    with _printing(lacking):
        if as_json:
            print_json({"run": state, "results": [each | {"saved": paths} for each, paths in saved]})
        else:
            print(_standing(state))
            if rows := [(*_cells(each), " ".join(paths)) for each, paths in saved]:
                print_table(("POINT", "NAME", "VALUE", "FINDING", "SAVED" if folder else ""), rows, whole=1)
    if gaps:
        _tell(f"Not every point was inspected: {gaps}.")
    return bool(state.alarms) or any(each.alarmed for each in results)


def _gaps(state: RunView, results: list[TaskResult]) -> str:
    """How many points have no finding, and why. The platform calls such a run finished all the same."""
    missed = state.missed or 0
    counts = {"missed": missed, "without a result": (state.points or 0) - missed - len(results)}
    counts |= {
        f"whose {flaw}": sum(each.valid == valid for each in results) for valid, flaw in _FLAWS.items()
    }
    return ", ".join(f"{count} {why}" for why, count in counts.items() if count > 0)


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
    flaw = _FLAWS.get(result.valid or "")
    usual = "normal" if result.alarm_level == "0" else "unknown"
    return (
        result.device_point_code or "",
        result.device_point_name or "",
        f"{result.patrol_value or ''} {result.patrol_unit or ''}".strip(),
        f"ALARM {result.alarm_level}" if result.alarmed else flaw or usual,
    )


def _tell(*messages: str) -> None:
    for message in messages:
        typer.echo(f"station-gateway: {printable(message)}", err=True)


def _end(code: Ending, *messages: str) -> NoReturn:
    _tell(*messages)
    raise typer.Exit(code)
