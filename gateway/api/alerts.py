"""`/v1/alerts`: the alerts that nobody has acknowledged, and acknowledging them."""

from datetime import datetime

from aiohttp import web
from pydantic import Field

from gateway.api import inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from gateway.store.alerts import count_open_alerts, open_alerts
from gateway.tasks import map_in_slices
from policies import fields as f
from policies.alerts import Raised
from policies.requests import Request
from policies.rights import Role
from policies.views import AlertData, EntryDetail, View, moment


class AlertQuery(Request):
    limit: int = Field(50, ge=1, le=f.MAX_ITEMS)


class OpenAlert(AlertData):
    """An entry, with an alert of its that nobody has acknowledged."""

    raised_at: datetime
    step: int = Field(description="Its place in the entry's `history`, from 1")


class OpenAlerts(View):
    items: list[OpenAlert]
    total: int


class AcknowledgementBody(Request):
    note: f.Note = Field(description="What was checked or done")
    through: int | None = Field(
        None, ge=1, description="The last step of `history` that was read. A later alert refuses the call"
    )


def _view(raised: Raised) -> OpenAlert:
    entry, alert, reason, detail, at, step = raised
    return OpenAlert.of(entry, alert=alert, reason=reason, detail=detail, raised_at=moment(at), step=step)


async def _list(exchange: Exchange) -> web.Response:
    database, query = exchange.gateway.database, inputs.query_of(exchange, AlertQuery)
    items = await map_in_slices(_view, await open_alerts(database, query.limit))
    return json_answer(OpenAlerts(items=items, total=sum((await count_open_alerts(database)).values())))


async def _acknowledge(exchange: Exchange) -> web.Response:
    entry_id, body = exchange.path_id, await inputs.body_of(exchange, AcknowledgementBody)
    review, operator = exchange.gateway.review, exchange.caller.caller
    entry = await review.acknowledge(entry_id, operator=operator, note=body.note, through=body.through)
    return json_answer(await review.detail(entry))


ROUTES = [
    Route(
        method="GET",
        path="/v1/alerts",
        handler=_list,
        role=Role.OPERATOR,
        also=[Role.AUDITOR],
        operation_id="listAlerts",
        summary="Open alerts, newest first",
        tag="ledger",
        query=AlertQuery,
        answers={200: OpenAlerts},
        problems=("LEDGER_UNAVAILABLE",),
    ),
    Route(
        method="POST",
        path="/v1/ledger/{id}/acknowledge",
        handler=_acknowledge,
        role=Role.OPERATOR,
        operation_id="acknowledgeAlerts",
        summary="Acknowledge an entry's open alerts",
        description="It leaves the entry's state as it is.",
        tag="ledger",
        body=AcknowledgementBody,
        answers={200: EntryDetail},
        problems=("VERDICT_REFUSED", "NOT_FOUND", "LEDGER_UNAVAILABLE"),
    ),
]
