"""Calls to a running gateway: the options that say how, and the exit code that each failure gives."""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from enum import IntEnum
from typing import Annotated, Any, NoReturn, TypeVar

import typer

from gateway.cli.terminal import printable
from gateway.client.wire import Answer, Wire
from policies.pasted import entry_id_in, unquoted

T = TypeVar("T")

PATIENCE = 130
"""Seconds. A look or a repeat can take as long as a gateway may let a caller wait."""
EXIT_CODES = (
    "Exit codes: 0 done, 1 refused, 2 bad usage or token, 3 gateway unavailable, 4 result still unknown."
)

LOCAL = "http://127.0.0.1:8080"
Url = Annotated[str, typer.Option(envvar="STATION_GATEWAY_URL", help="The gateway.")]
Token = Annotated[str, typer.Option(envvar="STATION_GATEWAY_TOKEN", help="Your token.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the API's JSON.")]


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    UNKNOWN = 4


def id_from(listing: str) -> Callable[[str | None], str | None]:
    """The check of an argument that is one of the ids in a command's `listing`."""

    def check(typed: str | None) -> str | None:
        if typed is not None and not (typed := entry_id_in(typed)):
            raise typer.BadParameter(f"must be 20 hexadecimal digits, as `{listing}` shows them")
        return typed

    return check


def fail(code: Exit, message: str) -> NoReturn:
    typer.echo(f"station-gateway: {printable(message)}", err=True)
    raise typer.Exit(code)


def fail_for(answer: Answer) -> NoReturn:
    if not answer.is_problem:
        fail(Exit.UNAVAILABLE, str(answer.error()))
    if answer.status == 401:
        fail(Exit.USAGE, "The token is unknown, or has been revoked.")
    if answer.status in (400, 403):
        fail(Exit.USAGE, answer.json["detail"])
    fail(Exit.REFUSED if answer.status in (404, 409, 422) else Exit.UNAVAILABLE, answer.json["detail"])


def connect(url: str, token: str, kind: Callable[[str, str], T]) -> T:
    """A `kind` of client, from the options as people type them."""
    url = unquoted(url).strip()
    try:
        return kind(url if "://" in url else f"http://{url}", token)
    except ValueError as error:
        fail(Exit.USAGE, f"--{error}" if str(error).startswith(("url", "token")) else f"--url: {error}")


def talk(url: str, token: str, work: Callable[[Wire], Awaitable[T]]) -> T:
    wire = connect(url, token, Wire)

    async def run() -> T:
        try:
            return await work(wire)
        finally:
            await wire.close()

    return asyncio.run(run())


async def ask(wire: Wire, method: str, path: str, **options: Any) -> dict[str, Any]:
    answer = await wire.send(method, path, PATIENCE, **options)
    if not answer.is_ok:
        fail_for(answer)
    return answer.json


async def change(
    wire: Wire, method: str, path: str, key: str | None = None, **options: Any
) -> dict[str, Any]:
    """One try of a write that does no harm twice, if it has the same `key`."""
    answer = await wire.send(method, path, PATIENCE, {"Idempotency-Key": key} if key else None, **options)
    if answer.may_have_written:
        advice = f"run it again with --key {shlex.quote(key)}" if key else "run it again."
        fail(Exit.UNKNOWN, f"{str(answer.error()).rstrip('.')}. It may or may not have worked: {advice}")
    if not answer.is_ok:
        fail_for(answer)
    return answer.json


async def end(wire: Wire, path: str) -> dict[str, Any]:
    """Release a lockout or end a drive, and read who has done so: it may have been over already."""
    await change(wire, "DELETE", path)
    return await ask(wire, "GET", path)
