"""`/v1/webhooks`: an operator's subscriptions."""

from aiohttp import web
from pydantic import Field

from gateway.api import inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from policies import fields as f
from policies.requests import Request
from policies.rights import Role
from policies.subscriptions import KeyBody, MendBody, WebhookBody
from policies.views import View
from policies.webhooks import CreatedWebhook, SampleResult, WebhookView


class RecoverBody(Request):
    accept_gap: bool = Field(False, description="Let an `overrun` webhook go on without the events it lost")


class RotateBody(Request):
    overlap: f.Integer = Field(
        24 * 3600, ge=0, le=30 * 24 * 3600, description="Seconds for which the earlier secrets still sign"
    )


class WebhookList(View):
    items: list[WebhookView]


async def _create(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, WebhookBody)
    hook = await exchange.gateway.webhooks.create(body, exchange.caller.caller)
    exchange.logged["webhook"] = hook.id
    response = json_answer(hook, 201)
    response.headers.update(
        {"Location": exchange.link(f"/v1/webhooks/{hook.id}"), "Cache-Control": "no-store"}
    )
    return response


async def _list(exchange: Exchange) -> web.Response:
    return json_answer(WebhookList(items=await exchange.gateway.webhooks.all()))


async def _get(exchange: Exchange) -> web.Response:
    return json_answer(await exchange.gateway.webhooks.get(exchange.path_id))


async def _delete(exchange: Exchange) -> web.Response:
    await exchange.gateway.webhooks.delete(exchange.path_id)
    exchange.logged["webhook"] = exchange.path_id
    return web.Response(status=204)


async def _mend(exchange: Exchange) -> web.Response:
    hook = await exchange.gateway.webhooks.mend(exchange.path_id, await inputs.body_of(exchange, MendBody))
    exchange.logged["webhook"] = hook.id
    response = json_answer(hook)
    response.headers["Cache-Control"] = "no-store"
    return response


async def _replace_key(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, KeyBody)
    hook = await exchange.gateway.webhooks.replace_key(exchange.path_id, body.public_key)
    exchange.logged["webhook"] = hook.id
    return json_answer(hook)


async def _test(exchange: Exchange) -> web.Response:
    result = await exchange.gateway.webhooks.test(exchange.path_id)
    exchange.logged |= {"webhook": exchange.path_id, "delivered": result.delivered}
    return json_answer(result)


async def _recover(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, RecoverBody)
    hook = await exchange.gateway.webhooks.recover(exchange.path_id, accept_gap=body.accept_gap)
    exchange.logged |= {"webhook": hook.id, "acceptGap": body.accept_gap}
    return json_answer(hook)


async def _rotate(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, RotateBody)
    hook = await exchange.gateway.webhooks.rotate(exchange.path_id, body.overlap)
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
        summary="Have events posted to a URL, or notices to a chat, from now on",
        description="Events follow Standard Webhooks, and come one at a time, in order. "
        "With `publicKey` each is sealed, and the answer has a `signingKey` in place of a `secret`.",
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
        path="/v1/webhooks/{id}/test",
        handler=_test,
        role=Role.OPERATOR,
        operation_id="testWebhook",
        summary="Send it a sample, and tell what happened",
        description="The answer is a 200 also if the sample was not delivered.",
        tag="webhooks",
        answers={200: SampleResult},
        problems=("WEBHOOK_KEY_UNUSABLE", *_ONE),
    ),
    Route(
        method="POST",
        path="/v1/webhooks/{id}/mend",
        handler=_mend,
        role=Role.OPERATOR,
        operation_id="mendWebhook",
        summary="Change it, and deliver what has waited",
        description="With `url`, this also ends `key_changed`. A standard webhook then gets a new secret.",
        tag="webhooks",
        body=MendBody,
        answers={200: CreatedWebhook},
        problems=("WEBHOOK_KEY_UNUSABLE", *_ONE),
    ),
    Route(
        method="PUT",
        path="/v1/webhooks/{id}/key",
        handler=_replace_key,
        role=Role.OPERATOR,
        operation_id="replaceWebhookKey",
        summary="Seal its events for another key",
        description="What has waited is sealed for the new key too, and tried at once, also if it was `unreachable`.",
        tag="webhooks",
        body=KeyBody,
        answers={200: WebhookView},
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
        summary="Give it a new secret, or a sealed one a new signing key",
        description="During the overlap, `webhook-signature` holds a signature by each secret.",
        tag="webhooks",
        body=RotateBody,
        answers={200: CreatedWebhook},
        problems=("WEBHOOK_KEY_UNUSABLE", *_ONE),
    ),
]
