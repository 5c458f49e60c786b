"""`/v1/events`: the event log, by long poll or WebSocket."""

import orjson
from aiohttp import web
from pydantic import Field

from gateway.api import headers, inputs
from gateway.api.event_socket import EventSocket
from gateway.api.routes import Exchange, Route
from gateway.events.reader import Page
from gateway.store.events import CursorGone
from policies import fields as f
from policies.events import Audience, EventPage, TypePattern, types_of
from policies.problems import Problem
from policies.requests import Request
from policies.rights import Role
from policies.validation import Fault, Invalid

_GONE = (
    "Events after it have been removed, or it is from another ledger or from before a restore. Read what you "
    "need from /v1/ledger and /v1/results, then go on with after=now, or without `after` from the oldest event."
)


class EventFilter(Request):
    after: f.Code | None = Field(None, description="A cursor, or `now`. Without it, from the oldest event")
    type: list[TypePattern] = Field(
        default_factory=list, description="Repeatable; also `ledger.*` and the like"
    )


class EventQuery(EventFilter):
    limit: int = Field(100, ge=1, le=f.MAX_ITEMS)


def _audience(exchange: Exchange, query: EventFilter) -> Audience:
    """Which events this token asks for and may read."""
    token = exchange.caller
    own = token.caller if token.role is Role.SERVICE else None
    return Audience(types_of(query.type), own, sees_all=token.role.reads_all)


async def _poll(exchange: Exchange) -> web.Response:
    query = inputs.query_of(exchange, EventQuery)
    wait = headers.preferences(exchange.request).wait
    try:
        page = await _next_page(exchange, query, exchange.arrived_at + (wait or 0))
    except CursorGone:
        raise Problem("CURSOR_GONE", _GONE) from None
    if exchange.is_revoked():
        raise Problem("TOKEN_INVALID", "The token has been revoked, or has expired.")
    items = [orjson.Fragment(event.json) for event in page.events]
    body = orjson.dumps({"items": items, "nextCursor": str(page.cursor)})
    applied = {} if wait is None else {"Preference-Applied": f"wait={wait:g}"}
    return web.Response(body=body, content_type="application/json", headers=applied)


async def _next_page(exchange: Exchange, query: EventQuery, deadline: float) -> Page:
    gateway, audience = exchange.gateway, _audience(exchange, query)
    cursor, wait = await gateway.events.start(query.after), deadline - gateway.clock.now()
    with gateway.watch.until(lambda: not exchange.is_present() or exchange.is_revoked()) as ended:
        return await gateway.events.page(cursor, audience, query.limit, wait, ended)


async def _stream(exchange: Exchange) -> web.StreamResponse:
    query = inputs.query_of(exchange, EventFilter)
    try:
        cursor = await exchange.gateway.events.start(query.after)
    except CursorGone:
        raise Problem("CURSOR_GONE", _GONE) from None
    socket = EventSocket(exchange, _audience(exchange, query), cursor)
    if not socket.response.can_prepare(exchange.request):
        raise Invalid(Fault("Upgrade", "must ask for a WebSocket; /v1/events answers plain requests"))
    await socket.serve()
    return socket.response


ROUTES = [
    Route(
        method="GET",
        path="/v1/events",
        handler=_poll,
        role=Role.READER,
        operation_id="listEvents",
        summary="Events, oldest first",
        description="With `Prefer: wait=N`, it answers as soon as there is one. Ledger events go only to "
        "their caller, operators and auditors. You have caught up when `nextCursor` equals `after`.",
        tag="events",
        query=EventQuery,
        headers=["Prefer"],
        answers={200: EventPage},
        problems=("CURSOR_GONE", "LEDGER_UNAVAILABLE"),
    ),
    Route(
        method="GET",
        path="/v1/events/ws",
        handler=_stream,
        role=Role.READER,
        operation_id="streamEvents",
        summary="The same events on a WebSocket",
        description="Each text message is one `Event`. It closes with 4401 when the token is revoked or expires, with "
        "4410 when the cursor leaves the log, and otherwise with a code after which to connect again.",
        tag="events",
        query=EventFilter,
        answers={101: None},
        problems=("CURSOR_GONE", "LEDGER_UNAVAILABLE"),
    ),
]
