"""Health and metrics."""

import contextlib
from typing import Literal

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import Field

from gateway.api.answers import json_answer
from gateway.api.routes import Exchange, Route
from gateway.commands.ports import LedgerUnavailable
from gateway.status import Status
from gateway.version import VERSION
from policies.rights import Role
from policies.views import View


class Standing(View):
    instance: Literal["active", "standby"]


class Component(View):
    status: Status
    detail: str | None = None


class Health(Standing):
    site: str | None = Field(None, description="The setting `site`")
    version: str = Field(description="The gateway's release")
    healthy: bool
    held_after_restore: bool = Field(description="Commands wait for an operator to acknowledge a restore")
    clearing_suspended: list[str] = Field(description="The actions that only a person may clear just now")
    clock_warning: str | None = Field(None, description="What is wrong with the clock, as far as can be seen")
    ledger: Component
    platform: Component
    broker: Component | None = Field(None, description="Null where no broker is configured")


def _role(exchange: Exchange) -> Literal["active", "standby"]:
    return "standby" if exchange.gateway.instance.is_standby else "active"


async def _alive(exchange: Exchange) -> web.Response:
    return json_answer(Standing(instance=_role(exchange)))


async def _ready(exchange: Exchange) -> web.Response:
    return json_answer(Standing(instance=_role(exchange)), 200 if _role(exchange) == "active" else 503)


async def _health(exchange: Exchange) -> web.Response:
    gateway = exchange.gateway
    held = gateway.instance.restored_at is not None
    needed = [link for link in gateway.links.values() if link.name != "broker" or _role(exchange) == "active"]
    healthy = not held and all(link.status == "connected" for link in needed)
    parts = {name: Component(status=link.status, detail=link.detail) for name, link in gateway.links.items()}
    suspended = gateway.commands.clearing_suspended
    health = Health(
        instance=_role(exchange),
        site=gateway.settings.site,
        version=VERSION,
        healthy=healthy,
        held_after_restore=held,
        clearing_suspended=suspended,
        clock_warning=gateway.clock_check.warning or gateway.retention.warning,
        **parts,
    )
    return json_answer(health, 200 if healthy else 503)


async def _metrics(exchange: Exchange) -> web.Response:
    with contextlib.suppress(LedgerUnavailable):
        await exchange.gateway.ledger_metrics.refresh()
    body = generate_latest(exchange.gateway.metrics.registry)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})


ROUTES = [
    Route(
        method="GET",
        path="/healthz",
        handler=_alive,
        role=None,
        operation_id="isAlive",
        summary="The process is alive",
        tag="health",
        answers={200: Standing},
    ),
    Route(
        method="GET",
        path="/readyz",
        handler=_ready,
        role=None,
        operation_id="isReady",
        summary="This is the active instance",
        description="It does not fail for an outage elsewhere, or stops could not get in.",
        tag="health",
        answers={200: Standing, 503: Standing},
    ),
    Route(
        method="GET",
        path="/health",
        handler=_health,
        role=None,
        operation_id="getHealth",
        summary="The status of ledger, platform and broker",
        tag="health",
        answers={200: Health, 503: Health},
    ),
    Route(
        method="GET",
        path="/metrics",
        handler=_metrics,
        role=Role.READER,
        operation_id="getMetrics",
        summary="Metrics for Prometheus",
        tag="health",
        answers={200: "text/plain"},
    ),
]
