"""`/v1/runs/{code}` and `/v1/results`: how a patrol stands, and what it found."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated

from aiohttp import web
from pydantic import BeforeValidator, Field

from gateway.api import headers, inputs
from gateway.api.remote import READ_PROBLEMS
from gateway.api.routes import Exchange, Route
from policies import fields as f
from policies.pasted import unquoted
from policies.problems import Problem
from policies.requests import Request
from policies.rights import Role
from policies.run_views import ResultPage, RunView
from policies.validation import validate

RunCode = Annotated[f.Code, BeforeValidator(unquoted)]
"""Also in quotes, as `jq` prints it."""


class RunPath(Request):
    code: RunCode


class ResultQuery(Request):
    task_execute_code: RunCode
    limit: int = Field(f.MAX_ITEMS, ge=1, le=f.MAX_ITEMS)
    cursor: f.Text | None = Field(None, description="The last page's `nextCursor`")


async def _run(exchange: Exchange) -> web.Response:
    code, runs = validate(RunPath, dict(exchange.request.match_info)).code, exchange.gateway.runs

    async def read(seconds: float, interrupted: asyncio.Future[None]) -> bytes:
        run = await (runs.wait(code, seconds, interrupted) if seconds > 0 else runs.look(code))
        return run.model_dump_json().encode()

    return await _after_waiting(exchange, read)


async def _results(exchange: Exchange) -> web.Response:
    query, results = inputs.query_of(exchange, ResultQuery), exchange.gateway.results
    return await _after_waiting(
        exchange, partial(results.page, query.task_execute_code, query.cursor, query.limit)
    )


async def _after_waiting(
    exchange: Exchange, read: Callable[[float, asyncio.Future[None]], Awaitable[bytes]]
) -> web.Response:
    """`read` gets the seconds that `Prefer` allows, and a future that ends them early."""
    gateway, wait = exchange.gateway, headers.preferences(exchange.request).wait
    with gateway.watch.until(lambda: not exchange.is_present() or exchange.is_revoked()) as interrupted:
        body = await read(exchange.arrived_at + wait - gateway.clock.now() if wait else 0, interrupted)
    await gateway.pacer.turn()  # All who wait for one run wake together.
    if exchange.is_revoked():
        raise Problem("TOKEN_INVALID", "The token has been revoked, or has expired.")
    applied = {} if wait is None else {"Preference-Applied": f"wait={wait:g}"}
    return web.Response(body=body, content_type="application/json", headers=applied)


ROUTES = [
    Route(
        method="GET",
        path="/v1/runs/{code}",
        handler=_run,
        role=Role.READER,
        operation_id="getRun",
        summary="One run, by the code that its issue answered",
        description="With `Prefer: wait=N`, it answers as soon as the run has `ended`.",
        tag="runs",
        headers=["Prefer"],
        answers={200: RunView},
        problems=("NOT_FOUND", "LEDGER_UNAVAILABLE", *READ_PROBLEMS),
    ),
    Route(
        method="GET",
        path="/v1/results",
        handler=_results,
        role=Role.READER,
        operation_id="listResults",
        summary="An execution's results, one for each point",
        description="They are the platform's, merged with its messages, and sorted by point code. "
        "With `Prefer: wait=N`, it answers as soon as they are `settled`.",
        tag="events",  # A tag names a generated client's class, so a released one stays.
        query=ResultQuery,
        headers=["Prefer"],
        answers={200: ResultPage},
        problems=("LEDGER_UNAVAILABLE", *READ_PROBLEMS),
    ),
]
