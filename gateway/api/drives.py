"""`/v1/drives`: the sole right to steer a robot."""

from aiohttp import web
from pydantic import Field

from gateway.api import inputs
from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from policies import fields as f
from policies.access_views import DriveList, DriveView
from policies.requests import Request
from policies.rights import Role


class DriveBody(Request):
    robot: f.Code = Field(description="Its code or name")


async def _begin(exchange: Exchange) -> web.Response:
    body = await inputs.body_of(exchange, DriveBody)
    drive = await exchange.gateway.access.begin_drive(exchange.caller, body.robot, exchange.request_id)
    exchange.logged["drive"] = drive.id
    response = json_answer(drive, 201)
    response.headers["Location"] = exchange.link(f"/v1/drives/{drive.id}")
    return response


async def _list(exchange: Exchange) -> web.Response:
    return json_answer(DriveList(items=await exchange.gateway.access.drives()))


async def _get(exchange: Exchange) -> web.Response:
    return json_answer(await exchange.gateway.access.drive(exchange.path_id))


async def _end(exchange: Exchange) -> web.Response:
    await exchange.gateway.access.end_drive(exchange.caller, exchange.path_id)
    exchange.logged["drive"] = exchange.path_id
    return web.Response(status=204)


ROUTES = [
    Route(
        method="POST",
        path="/v1/drives",
        handler=_begin,
        role=Role.SERVICE,
        operation_id="beginDrive",
        summary="Take a robot's manual motion",
        description="Steps are `controlDog` calls with `Drive-Id` and `Drive-Sequence`. "
        "It replaces your own earlier drive of that robot.",
        tag="drives",
        body=DriveBody,
        answers={201: DriveView},
        problems=("IN_USE", "LOCKED_OUT", "LEDGER_UNAVAILABLE"),
    ),
    Route(
        method="GET",
        path="/v1/drives",
        handler=_list,
        role=Role.READER,
        operation_id="listDrives",
        summary="The drives under way",
        tag="drives",
        answers={200: DriveList},
        problems=("LEDGER_UNAVAILABLE",),
    ),
    Route(
        method="GET",
        path="/v1/drives/{id}",
        handler=_get,
        role=Role.READER,
        operation_id="getDrive",
        summary="One drive, and why it has ended",
        tag="drives",
        answers={200: DriveView},
        problems=("NOT_FOUND", "LEDGER_UNAVAILABLE"),
    ),
    Route(
        method="DELETE",
        path="/v1/drives/{id}",
        handler=_end,
        role=Role.SERVICE,
        operation_id="endDrive",
        summary="End your own drive, or as an operator anyone's",
        tag="drives",
        answers={204: None},
        problems=("NOT_FOUND", "LEDGER_UNAVAILABLE"),
    ),
]
