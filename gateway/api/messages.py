"""`/v1/messages/set-aside`: the platform's messages that could not be read."""

from datetime import datetime

from aiohttp import web
from pydantic import Field

from gateway.api import inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from gateway.store.results import read_set_aside
from policies import fields as f
from policies.requests import Request
from policies.rights import Role
from policies.views import View, moment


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
