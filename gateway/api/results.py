"""`/v1/results` and `/v1/messages/set-aside`: what came of the platform's messages."""

from datetime import datetime

import orjson
from aiohttp import web
from pydantic import Field

from gateway.api import inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from gateway.store.results import read_results, read_set_aside
from policies import fields as f
from policies.messages import TaskResult, TaskStatus
from policies.requests import Request
from policies.rights import Role
from policies.views import View, moment


class ResultQuery(Request):
    task_execute_code: f.Code
    limit: int = Field(f.MAX_ITEMS, ge=1, le=f.MAX_ITEMS)
    cursor: f.Text | None = Field(None, description="The last page's `nextCursor`")


class ResultPage(View):
    task: TaskStatus | None = Field(description="The execution's latest status, if any has been published")
    items: list[TaskResult]
    next_cursor: str | None


class SetAsideQuery(Request):
    limit: int = Field(50, ge=1, le=f.MAX_ITEMS)
    cursor: str | None = Field(None, pattern="^[0-9a-f]{24}$", description="The last page's `nextCursor`")


class SetAsideMessage(View):
    """Enough to find the message on the broker. Its body is not kept."""

    id: str
    tag: str
    queue: str = Field(description="`BROKER/NUMBER`")
    offset: int
    reason: str
    at: datetime


class SetAsidePage(View):
    counts: dict[str, int] = Field(description="Of all pages, by reason")
    items: list[SetAsideMessage]
    next_cursor: str | None


async def _results(exchange: Exchange) -> web.Response:
    query = inputs.query_of(exchange, ResultQuery)
    database, limit = exchange.gateway.database, query.limit
    status, found = await read_results(database, query.task_execute_code, query.cursor, limit + 1)
    page = {
        "task": status and orjson.Fragment(status),
        "items": [orjson.Fragment(row.data) for row in found[:limit]],
        "nextCursor": found[limit - 1].point if len(found) > limit else None,
    }
    return web.Response(body=orjson.dumps(page), content_type="application/json")


async def _set_aside(exchange: Exchange) -> web.Response:
    query = inputs.query_of(exchange, SetAsideQuery)
    counts, found = await read_set_aside(exchange.gateway.database, query.cursor, query.limit + 1)
    items = [
        SetAsideMessage(
            id=row.message_id,
            tag=row.tag,
            queue=row.queue,
            offset=row.queue_offset,
            reason=row.reason,
            at=moment(row.at),
        )
        for row in found[: query.limit]
    ]
    next_cursor = found[query.limit - 1].id if len(found) > query.limit else None
    return json_answer(SetAsidePage(counts=counts, items=items, next_cursor=next_cursor))


ROUTES = [
    Route(
        method="GET",
        path="/v1/results",
        handler=_results,
        role=Role.READER,
        operation_id="listResults",
        summary="An execution's results, one for each point",
        description="They are merged from the platform's messages, and sorted by point code.",
        tag="events",
        query=ResultQuery,
        answers={200: ResultPage},
        problems=("LEDGER_UNAVAILABLE",),
    ),
    Route(
        method="GET",
        path="/v1/messages/set-aside",
        handler=_set_aside,
        role=Role.OPERATOR,
        also=[Role.AUDITOR],
        operation_id="listSetAside",
        summary="The platform's messages that could not be read, newest first",
        tag="events",
        query=SetAsideQuery,
        answers={200: SetAsidePage},
        problems=("LEDGER_UNAVAILABLE",),
    ),
]
