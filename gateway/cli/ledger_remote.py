"""The `ledger` commands' calls to a running gateway, and the exit code that each failure gives."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from enum import IntEnum
from typing import Any, BinaryIO, NoReturn, TypeVar

import aiohttp
import typer

from gateway.cli.ledger_tables import printable
from gateway.client.wire import Answer, Wire
from policies.pasted import unquoted

T = TypeVar("T")

PATIENCE = 130
"""Seconds. A look or a repeat can take as long as a gateway may let a caller wait."""
PAGE = 1000
"""The most entries that a gateway gives at a time."""
INCOMPLETE = "The platform could not be asked about its robots, so the search may miss entries. Try again."


class Exit(IntEnum):
    REFUSED = 1
    USAGE = 2
    UNAVAILABLE = 3
    UNKNOWN = 4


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


def talk(url: str, token: str, work: Callable[[Wire], Awaitable[T]]) -> T:
    url, token = unquoted(url).strip(), unquoted(token)
    try:
        wire = Wire(url if "://" in url else f"http://{url}", token, None)
    except ValueError as error:
        fail(Exit.USAGE, f"--{error}" if str(error).startswith(("url", "token")) else f"--url: {error}")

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


async def download(wire: Wire, query: Mapping[str, str], file: BinaryIO) -> None:
    page = await ask(
        wire, "GET", "/v1/ledger", params={**query, "limit": 1}
    )  # Any refusal, in its own words.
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
