"""`/v1/webhooks`: an operator's subscriptions."""

from typing import Annotated

from aiohttp import web
from pydantic import AfterValidator, Field
from yarl import URL

from gateway.api import inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from policies import fields as f
from policies.events import TypePattern
from policies.requests import Request
from policies.rights import Role
from policies.views import View
from policies.webhooks import CreatedWebhook, WebhookView


def _receiver(text: str) -> str:
    text = text.strip(f.BLANK)
    try:
        url = URL(text)
        usable = url.scheme in ("http", "https") and url.host and " " not in url.host and url.port
    except ValueError:
        usable = False
    if not usable or not text.isprintable():
        raise ValueError("must start with http:// or https:// and name a host")
    if url.user is not None or url.password is not None:
        raise ValueError("must not hold a login: the signature tells the receiver who is calling")
    return text


class WebhookBody(Request):
    url: Annotated[f.Text, AfterValidator(_receiver)]
    types: list[TypePattern] = Field(
        default_factory=list, max_length=50, description="Also `ledger.*` and the like. None means all"
    )


class RecoverBody(Request):
    accept_gap: bool = Field(False, description="Let an `overrun` webhook go on without the events it lost")


class RotateBody(Request):
    overlap: f.Integer = Field(
        24 * 3600, ge=0, le=30 * 24 * 3600, description="Seconds for which the earlier secrets still sign"
    )


class WebhookList(View):
    items: list[WebhookView]


def _id(exchange: Exchange) -> str:
    return exchange.request.match_info["id"].strip().lower()


async def _create(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, WebhookBody)
    hook = await exchange.gateway.webhooks.create(body.url, body.types, exchange.caller.caller)
    exchange.logged["webhook"] = hook.id
    response = json_answer(hook, 201)
    response.headers.update(
        {"Location": exchange.link(f"/v1/webhooks/{hook.id}"), "Cache-Control": "no-store"}
    )
    return response


async def _list(exchange: Exchange) -> web.Response:
    return json_answer(WebhookList(items=await exchange.gateway.webhooks.all()))


async def _get(exchange: Exchange) -> web.Response:
    return json_answer(await exchange.gateway.webhooks.get(_id(exchange)))


async def _delete(exchange: Exchange) -> web.Response:
    await exchange.gateway.webhooks.delete(_id(exchange))
    exchange.logged["webhook"] = _id(exchange)
    return web.Response(status=204)


async def _recover(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, RecoverBody)
    hook = await exchange.gateway.webhooks.recover(_id(exchange), accept_gap=body.accept_gap)
    exchange.logged |= {"webhook": hook.id, "acceptGap": body.accept_gap}
    return json_answer(hook)


async def _rotate(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, RotateBody)
    hook = await exchange.gateway.webhooks.rotate(_id(exchange), body.overlap)
    exchange.logged |= {"webhook": hook.id, "overlap": body.overlap}
    response = json_answer(hook)
    response.headers["Cache-Control"] = "no-store"
    return response


_STORE = ("LEDGER_UNAVAILABLE",)
_ONE = ("NOT_FOUND", *_STORE)

ROUTES = [
    Route(
        method="POST",
        path="/v1/webhooks",
        handler=_create,
        role=Role.OPERATOR,
        operation_id="createWebhook",
        summary="Have events posted to a URL, from now on",
        description="Deliveries follow Standard Webhooks, and come one at a time, in order.",
        tag="webhooks",
        body=WebhookBody,
        answers={201: CreatedWebhook},
        problems=("WEBHOOK_KEY_UNUSABLE", *_STORE),
    ),
    Route(
        method="GET",
        path="/v1/webhooks",
        handler=_list,
        role=Role.OPERATOR,
        also=[Role.AUDITOR],
        operation_id="listWebhooks",
        summary="Every webhook",
        tag="webhooks",
        answers={200: WebhookList},
        problems=_STORE,
    ),
    Route(
        method="GET",
        path="/v1/webhooks/{id}",
        handler=_get,
        role=Role.OPERATOR,
        also=[Role.AUDITOR],
        operation_id="getWebhook",
        summary="One webhook",
        tag="webhooks",
        answers={200: WebhookView},
        problems=_ONE,
    ),
    Route(
        method="DELETE",
        path="/v1/webhooks/{id}",
        handler=_delete,
        role=Role.OPERATOR,
        operation_id="deleteWebhook",
        summary="End a webhook",
        tag="webhooks",
        answers={204: None},
        problems=_ONE,
    ),
    Route(
        method="POST",
        path="/v1/webhooks/{id}/recover",
        handler=_recover,
        role=Role.OPERATOR,
        operation_id="recoverWebhook",
        summary="Make it `ready`, and deliver what has waited",
        tag="webhooks",
        body=RecoverBody,
        answers={200: WebhookView},
        problems=("CURSOR_GONE", "WEBHOOK_KEY_UNUSABLE", *_ONE),
    ),
    Route(
        method="POST",
        path="/v1/webhooks/{id}/rotate",
        handler=_rotate,
        role=Role.OPERATOR,
        operation_id="rotateWebhookSecret",
        summary="Give it a new secret",
        description="During the overlap, `webhook-signature` holds a signature by each secret.",
        tag="webhooks",
        body=RotateBody,
        answers={200: CreatedWebhook},
        problems=("WEBHOOK_KEY_UNUSABLE", *_ONE),
    ),
]
