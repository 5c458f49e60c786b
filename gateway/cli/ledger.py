"""`station-gateway ledger`: the console's work from a terminal, against a running gateway."""

import sys
import uuid
from collections.abc import Mapping
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import aiohttp
import typer

from gateway.cli.files import replacing
from gateway.cli.ledger_tables import command_of, print_alerts, print_entries, print_entry
from gateway.cli.remote import (
    EXIT_CODES,
    LOCAL,
    PATIENCE,
    AsJson,
    Exit,
    Token,
    Url,
    ask,
    fail,
    fail_for,
    id_from,
    talk,
)
from gateway.cli.terminal import print_json, printable
from gateway.client.wire import Wire
from policies.moments import read_moment
from policies.states import IN_DOUBT, TOOK_EFFECT, UNRESOLVED, State

PAGE = 1000
"""The most entries that a gateway gives at a time."""
INCOMPLETE = "The platform could not be asked about its robots, so the search may miss entries. Try again."
_ENTRY_ID = id_from("ledger list")

app = typer.Typer(
    help="Read and settle the entries of a running gateway.",
    epilog=EXIT_CODES,
    no_args_is_help=True,
)


def _since(typed: str | None) -> str | None:
    return typed and _instant(typed, is_end=False)


def _until(typed: str | None) -> str | None:
    return typed and _instant(typed, is_end=True)


def _instant(typed: str, *, is_end: bool) -> str:
    try:
        moment = read_moment(typed)
        if is_end and moment.day == date.max:  # It stands for "never", and has no next day.
            return ""
        return (moment.end if is_end else moment.start).astimezone().isoformat()
    except (ValueError, OverflowError) as error:
        raise typer.BadParameter(f"{error} (such as 2026-03-02 or '2026-03-02 08:00')") from None


Id = Annotated[str, typer.Argument(metavar="ID", callback=_ENTRY_ID, help="The entry.")]
States = Annotated[list[str] | None, typer.Option("--state", help="Repeatable.")]
InDoubt = Annotated[bool, typer.Option("--in-doubt", help="Those that are unknown or need review.")]
Target = Annotated[str | None, typer.Option(help="A robot, camera, template or execution code.")]
Robot = Annotated[str | None, typer.Option(help="A name or code. With its cameras, templates and runs.")]
Since = Annotated[str | None, typer.Option(callback=_since, help="From this time; local without an offset.")]
Until = Annotated[
    str | None, typer.Option(callback=_until, help="Before this time, or to the end of this day.")
]
Key = Annotated[str | None, typer.Option(help="An Idempotency-Key.")]
Drive = Annotated[str | None, typer.Option(help="A drive's id. Its steps and stops.")]
_FILTERS = (
    "target",
    "robot",
    "operation",
    "caller",
    "requestId",
    "idempotencyKey",
    "since",
    "until",
    "drive",
)


def _query(states: list[str] | None, in_doubt: bool, *values: str | None) -> dict[str, str]:
    """The API's parameters. `values` are in the order of `_FILTERS`."""
    equal = dict(zip(_FILTERS, values, strict=True))
    wanted = [*(states or ()), *(IN_DOUBT if in_doubt else ())]
    given = {"state": ",".join(wanted), **equal}
    return {name: value for name, value in given.items() if value}


def _print(entry: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(entry)
    else:
        print_entry(entry)


@app.command("list")
def list_(
    token: Token,
    url: Url = LOCAL,
    states: States = None,
    in_doubt: InDoubt = False,
    target: Target = None,
    robot: Robot = None,
    operation: str | None = None,
    caller: str | None = None,
    request_id: str | None = None,
    key: Key = None,
    since: Since = None,
    until: Until = None,
    drive: Drive = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: AsJson = False,
) -> None:
    """List entries, newest first."""
    query = _query(states, in_doubt, target, robot, operation, caller, request_id, key, since, until, drive)

    async def read(wire: Wire) -> tuple[list[dict[str, Any]], bool, bool]:
        items: list[dict[str, Any]] = []
        cursor, is_incomplete = "", False
        while cursor is not None and len(items) < limit:
            paging = {"limit": min(limit - len(items), PAGE), "cursor": cursor}
            page = await ask(wire, "GET", "/v1/ledger", params=query | paging)
            items, cursor = items + page["items"], page["nextCursor"]
            is_incomplete |= page["incomplete"]
        return items, cursor is not None, is_incomplete

    items, has_more, is_incomplete = talk(url, token, read)
    if as_json:
        print_json(items)
    elif items:
        print_entries(items)
    elif not is_incomplete:
        typer.echo("No entry matches.", err=True)
    if has_more:
        typer.echo("There are older entries. Raise --limit to see them.", err=True)
    if is_incomplete:
        fail(Exit.UNAVAILABLE, INCOMPLETE)


@app.command()
def show(entry_id: Id, token: Token, url: Url = LOCAL, as_json: AsJson = False) -> None:
    """Show an entry, its history and its latest evidence."""
    _print(talk(url, token, lambda wire: ask(wire, "GET", f"/v1/ledger/{entry_id}")), as_json)


@app.command()
def confirm(
    token: Token,
    entry_id: Annotated[
        str | None, typer.Argument(metavar="ID", callback=_ENTRY_ID, help="The entry.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", help="Start a look at every entry in doubt.")] = False,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Look now for an entry's effect. Exits with 4 if it is still unknown."""
    if every == (entry_id is not None):
        fail(Exit.USAGE, "Give either an entry's id or --all.")
    path = "/v1/ledger/confirm" if every else f"/v1/ledger/{entry_id}/confirm"
    answer = talk(url, token, lambda wire: ask(wire, "POST", path))
    if every and not as_json:
        typer.echo(f"Looking again at every entry in doubt ({answer['count']}).")
    else:
        _print(answer, as_json)
    if answer.get("state") in UNRESOLVED:
        raise typer.Exit(Exit.UNKNOWN)


@app.command()
def verdict(
    entry_id: Id,
    verdict: Annotated[str, typer.Argument(help="applied, not_applied or moot.")],
    note: Annotated[str, typer.Option(help="What you checked.")],
    token: Token,
    result: Annotated[str | None, typer.Option(help="The code that an applied issue or create made.")] = None,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Settle an entry."""
    body = {"verdict": verdict, "note": note, "result": result}
    _print(
        talk(url, token, lambda wire: ask(wire, "POST", f"/v1/ledger/{entry_id}/verdict", json=body)), as_json
    )


@app.command()
def alerts(
    token: Token,
    url: Url = LOCAL,
    limit: Annotated[int, typer.Option(min=1, max=PAGE)] = 50,
    as_json: AsJson = False,
) -> None:
    """List the alerts that nobody has acknowledged, newest first."""
    page = talk(url, token, lambda wire: ask(wire, "GET", "/v1/alerts", params={"limit": limit}))
    if as_json:
        print_json(page["items"])
    elif page["items"]:
        print_alerts(page["items"])
    else:
        typer.echo("No alert is open.", err=True)
    if page["total"] > len(page["items"]):
        typer.echo(f"{page['total']} are open. Raise --limit to see older ones.", err=True)


@app.command()
def acknowledge(
    entry_id: Id,
    note: Annotated[str, typer.Option(help="What you checked or did.")],
    token: Token,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Acknowledge an entry's open alerts."""
    path = f"/v1/ledger/{entry_id}/acknowledge"
    _print(talk(url, token, lambda wire: ask(wire, "POST", path, json={"note": note})), as_json)


@app.command()
def repeat(
    entry_id: Id,
    token: Token,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    url: Url = LOCAL,
    as_json: AsJson = False,
) -> None:
    """Send a command that had no effect again, and show the new entry."""
    # Slow to import, and only this command needs them.
    from babel.dates import format_timedelta

    from policies.readings import found_codes
    from policies.verdicts import why_not_again
    from policies.views import EntryDetail

    path = f"/v1/ledger/{entry_id}"
    entry = talk(url, token, lambda wire: ask(wire, "GET", path))
    if entry["repeatedBy"]:
        fail(Exit.REFUSED, f"It was already sent again, as {entry['repeatedBy']}.")
    if reason := why_not_again(State(entry["state"])):
        fail(Exit.REFUSED, f"It is {entry['state']}. {reason}")
    if found := ", ".join(found_codes(EntryDetail.model_validate(entry))):
        typer.echo(
            printable(f"A look found {found}, which it may have made. A repeat could double that."), err=True
        )
    if not yes:
        created = datetime.fromisoformat(entry["createdAt"])
        age = format_timedelta(datetime.now(UTC) - created, threshold=1.5, locale="en")
        asked = f"{entry['caller']} asked {age} ago: {command_of(entry)} ({entry['targetKind']})."
        typer.confirm(f"{printable(asked)} Equipment may move. Send it again?", abort=True, err=True)

    headers = {"X-Request-Id": str(uuid.uuid4())}
    answer = talk(url, token, lambda wire: wire.send("POST", f"{path}/repeat", PATIENCE, headers))
    if "X-Ledger-Id" not in answer.headers:
        if answer.may_have_acted:
            fail(Exit.UNKNOWN, f"{answer.error()}. It may have been sent: see `ledger show {entry_id}`.")
        fail_for(answer)
    made = talk(url, token, lambda wire: ask(wire, "GET", f"/v1/ledger/{answer.headers['X-Ledger-Id']}"))
    if made["requestId"] != headers["X-Request-Id"]:
        if answer.is_problem and not answer.may_have_acted:
            fail_for(answer)
        fail(Exit.REFUSED, f"Nothing was sent: entry {made['id']} for the same command is {made['state']}.")
    _print(made, as_json)
    if made["state"] not in TOOK_EFFECT:
        raise typer.Exit(Exit.UNKNOWN if made["state"] in UNRESOLVED else Exit.REFUSED)


async def _download(wire: Wire, query: Mapping[str, str], file: BinaryIO) -> None:
    """Write the export to `file`. One entry is listed first, so that a refusal comes in its own words."""
    page = await ask(wire, "GET", "/v1/ledger", params={**query, "limit": 1})
    if page["incomplete"]:
        fail(Exit.UNAVAILABLE, INCOMPLETE)
    try:
        async with wire.session.get(
            f"{wire.url}/v1/ledger.csv",
            params=query,
            headers=wire.credentials,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(connect=PATIENCE, sock_read=PATIENCE),
        ) as response:
            if response.status != 200:
                fail(Exit.UNAVAILABLE, f"The export failed with HTTP {response.status}.")
            async for piece in response.content.iter_any():
                file.write(piece)
    except aiohttp.ClientError as error:
        fail(Exit.UNAVAILABLE, f"The export was cut short ({type(error).__name__}).")


@app.command()
def export(
    token: Token,
    url: Url = LOCAL,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, help="A file, in place of standard output."),
    ] = None,
    states: States = None,
    in_doubt: InDoubt = False,
    target: Target = None,
    robot: Robot = None,
    operation: str | None = None,
    caller: str | None = None,
    request_id: str | None = None,
    key: Key = None,
    since: Since = None,
    until: Until = None,
    drive: Drive = None,
) -> None:
    """Write entries as CSV for a spreadsheet. A file is replaced only by a whole export."""
    query = _query(states, in_doubt, target, robot, operation, caller, request_id, key, since, until, drive)
    if output is None:
        return talk(url, token, lambda wire: _download(wire, query, sys.stdout.buffer))
    try:
        output = output.expanduser().resolve()
        if output.exists() and not output.is_file():
            fail(Exit.USAGE, f"{output} is not an ordinary file. Redirect standard output to it.")
        with replacing(output) as file:
            talk(url, token, lambda wire: _download(wire, query, file))
    except OSError as error:
        fail(Exit.USAGE, f"{output} cannot be written: {error.strerror}")


@app.command()
def acknowledge_restore(token: Token, url: Url = LOCAL) -> None:
    """Let commands through again after a restore. Check first what ran since the backup."""
    talk(url, token, lambda wire: ask(wire, "POST", "/v1/restore/acknowledge"))
    typer.echo("Commands are no longer held.")


@app.command()
def resume_clearing(token: Token, url: Url = LOCAL) -> None:
    """Let confirmers say not_applied again. Find out first why one of them missed an accepted run."""
    answer = talk(url, token, lambda wire: ask(wire, "POST", "/v1/ledger/resume-clearing"))
    typer.echo("Automatic clearing is on again." if answer["count"] else "It was not suspended.")
