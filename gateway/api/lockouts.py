"""`/v1/lockouts`: holding a robot while people work beside it."""

from aiohttp import web
from pydantic import Field

from gateway.access import MAX_RELEASED
from gateway.api import headers, inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from policies import fields as f
from policies.access_views import LockoutDetail, LockoutList
from policies.requests import Request
from policies.rights import Role


class LockoutBody(Request):
    robot: f.Code | None = Field(None, description="Its code or name. Without it, the whole site")
    reason: f.Note = Field(description="Whoever is refused is told this")
    stop: bool = Field(False, description="Also pause the run under way, and cancel motion")


class LockoutQuery(Request):
    released: bool = Field(False, description=f"Also the latest {MAX_RELEASED} that have been released")


async def _place(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, LockoutBody)
    key = headers.idempotency_key(exchange.request)
    lockout = await exchange.gateway.access.place(
        exchange.caller, body.robot, body.reason, stop=body.stop, request_id=exchange.request_id, key=key
    )
    exchange.logged["lockout"] = lockout.id
    response = json_answer(lockout, 201)
    response.headers["Location"] = exchange.link(f"/v1/lockouts/{lockout.id}")
    return response


async def _list(exchange: Exchange) -> web.Response:
    query = inputs.query_of(exchange, LockoutQuery)
    return json_answer(LockoutList(items=await exchange.gateway.access.lockouts(released=query.released)))


async def _get(exchange: Exchange) -> web.Response:
    return json_answer(await exchange.gateway.access.lockout(exchange.path_id))


async def _release(exchange: Exchange) -> web.Response:
    await exchange.gateway.access.release(exchange.caller, exchange.path_id)
    exchange.logged["lockout"] = exchange.path_id
    return web.Response(status=204)


ROUTES = [
    Route(
        method="POST",
        path="/v1/lockouts",
        handler=_place,
        role=Role.SERVICE,
        also=[Role.GUARD],
        operation_id="placeLockout",
        summary="Refuse every command but a stop, for one robot or the whole site",
        description="It is no physical lockout. Each call places one, unless its key's is still in force.",
        headers=["Idempotency-Key"],
        is_rate_limited=False,
        tag="lockouts",
        body=LockoutBody,
        answers={201: LockoutDetail},
        problems=("LEDGER_UNAVAILABLE",),
    ),
    Route(
        method="GET",
        path="/v1/lockouts",
        handler=_list,
        role=Role.READER,
        also=[Role.GUARD],
        operation_id="listLockouts",
        summary="The lockouts in force",
        tag="lockouts",
        query=LockoutQuery,
        answers={200: LockoutList},
        problems=("LEDGER_UNAVAILABLE",),
    ),
    Route(
        method="GET",
        path="/v1/lockouts/{id}",
        handler=_get,
        role=Role.READER,
        also=[Role.GUARD],
        operation_id="getLockout",
        summary="One lockout, and what it cannot hold just now",
        tag="lockouts",
        answers={200: LockoutDetail},
        problems=("NOT_FOUND", "LEDGER_UNAVAILABLE"),
    ),
    Route(
        method="DELETE",
        path="/v1/lockouts/{id}",
        handler=_release,
        role=Role.SERVICE,
        operation_id="releaseLockout",
        summary="Release your own lockout, or as an operator anyone's",
        description="A command that was first tried before the release is never sent.",
        tag="lockouts",
        answers={204: None},
        problems=("NOT_FOUND", "LEDGER_UNAVAILABLE"),
    ),
]
