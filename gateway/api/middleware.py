"""What every route has in common: request id, token, role, rate limit, problems, span, metric and log line."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog
from aiohttp import web
from opentelemetry.trace import Span, SpanKind

from confirmers import NoEvidence
from gateway.api import cors, headers, inputs
from gateway.api.answers import break_off, problem_answer
from gateway.api.rate_limit import RateLimit
from gateway.api.routes import Exchange, Route
from gateway.api.streams import CallerGone
from gateway.commands.ledger import NoSuchEntry
from gateway.commands.ports import LedgerUnavailable
from gateway.logs import event_writer
from gateway.platform.errors import Overloaded, PlatformError, TimedOut, TransportError
from gateway.service import Gateway
from gateway.telemetry import mark_failed
from policies.problems import PROBLEMS, Problem, invalid_request
from policies.rights import Role, may_use
from policies.validation import Invalid
from policies.verdicts import VerdictRefused
from policies.views import moment

_SURELY_BUFFERED = 32 * 1024


def _request_id(exchange: Exchange, route: Route) -> str | None:
    if route.may_stop:
        return headers.or_flaw(exchange, headers.request_id)
    return headers.request_id(exchange.request)


def _describe(span: Span, exchange: Exchange, status: int) -> None:
    span.set_attribute("http.response.status_code", status)
    span.set_attribute("request.id", exchange.request_id)
    if "ledgerId" in exchange.logged:
        span.set_attribute("ledger.id", exchange.logged["ledgerId"])
    # The vendor's SDK gets its problems in a 200, and a stream can fail after its status.
    code = exchange.logged.get("code")
    if (PROBLEMS[code][0] if code else status) >= 500:
        mark_failed(span, code or str(status))
    elif (cause := exchange.logged.get("brokenOff")) and cause != CallerGone.__name__:
        mark_failed(span, cause)


class Middleware:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self.rate_limit = RateLimit(gateway.settings.limits.rate)
        self._log = structlog.get_logger().bind()
        self._log_call, self._log_routine = event_writer("info"), event_writer("debug")

    def handler(self, route: Route) -> Callable[[web.Request], Awaitable[web.StreamResponse]]:
        gateway, operation = self._gateway, route.name or route.operation_id
        varies = "Prefer" in route.headers

        async def handle(request: web.Request) -> web.StreamResponse:
            exchange = Exchange(gateway, request, operation, "", gateway.clock.now())
            if route.is_shared:
                exchange.cors = cors.headers_for(exchange)
            needs_turn = route.tag != "health"  # A probe that timed out would have the gateway restarted.
            with gateway.tracing.span(operation, SpanKind.SERVER, parent=request.headers) as span:
                try:
                    exchange.request_id = _request_id(exchange, route) or headers.new_request_id()
                    if route.role:
                        await self._admit(exchange, route, route.role)
                        inputs.refuse_unread(exchange, route)
                    if route.may_stop:
                        response = await gateway.pacer.ahead(route.handler(exchange))
                    else:
                        if needs_turn:
                            needs_turn = False
                            await gateway.pacer.turn()
                        response = await route.handler(exchange)
                except Exception as error:
                    exchange.request_id = exchange.request_id or headers.new_request_id()
                    response = problem_answer(exchange, self._problem(error, exchange, route))
                if needs_turn and "code" in exchange.logged and "ledgerId" not in exchange.logged:
                    await gateway.pacer.turn()  # Refusals come in floods too.
                if varies:  # RFC 7240, section 2: whether or not this request had the header.
                    response.headers["Vary"] = "Prefer"
                await self._deliver(exchange, response)
                if span.is_recording():
                    _describe(span, exchange, response.status)
            self._account(exchange, route, response.status)
            return response

        return handle

    async def _admit(self, exchange: Exchange, route: Route, role: Role) -> None:
        given = exchange.request.headers
        secret = given.get("X-Access-Token", "").strip()
        if not secret and (authorization := given.get("Authorization", ""))[:7].lower() == "bearer ":
            secret = authorization[7:].strip()
        token = exchange.token = await self._gateway.tokens.find(secret)
        if token is None:
            detail = (
                "Send a gateway token as X-Access-Token or Authorization: Bearer. `token create` makes one."
            )
            if expired_at := self._gateway.tokens.expired_at(secret):
                detail = f"This token expired at {moment(expired_at):%FT%TZ}. `token create` makes another."
            raise Problem("TOKEN_INVALID", detail)
        if refusal := may_use(token.role, role, route.also):
            raise refusal
        exchange.over_limit = self.rate_limit.refusal(token.caller, exchange.arrived_at)
        if exchange.over_limit and route.is_rate_limited and not route.may_stop:
            raise exchange.over_limit

    def _problem(self, error: Exception, exchange: Exchange, route: Route) -> Problem:
        match error:
            case Problem():
                return error
            case Invalid():
                return invalid_request(*error.faults)
            case NoSuchEntry():
                return Problem("NOT_FOUND", "There is no ledger entry with that id that this token may read.")
            case VerdictRefused(reason=reason, entry=entry):
                return Problem(
                    "VERDICT_REFUSED", f"{reason} It is {entry.state}, by {entry.changed_by}.", entry
                )
            case LedgerUnavailable():
                return Problem("LEDGER_UNAVAILABLE", f"Try again shortly: {error}.", retry_after=1)
            case Overloaded():
                return Problem("OVERLOADED", str(error), retry_after=1)
            case TimedOut():
                return Problem("PLATFORM_TIMEOUT", str(error))
            case TransportError():
                return Problem("PLATFORM_UNREACHABLE", str(error))
            case PlatformError():
                return Problem("PLATFORM_ERROR", str(error), platform_status=error.status)
            case NoEvidence():
                detail = f"The platform's answer cannot be used: {error}."
                return Problem("PLATFORM_ERROR", detail, platform_status=error.status)
        self._log.error("call failed", requestId=exchange.request_id, exc_info=error)
        detail = "The gateway's log has the cause, under this requestId. Retry, with the same key if any."
        return Problem("INTERNAL_ERROR", detail, result_unknown=route.may_stop)

    async def _deliver(self, exchange: Exchange, response: web.StreamResponse) -> None:
        """Write the answer here, not after the handler: the ledger must know whether the caller was there."""
        if response.prepared or not exchange.is_present():
            return
        response.headers["X-Request-Id"] = exchange.request_id
        if exchange.cors:
            response.headers.extend(exchange.cors)
        try:
            await response.prepare(exchange.request)
            if (response.content_length or 0) < _SURELY_BUFFERED:
                await response.write_eof()
            else:
                await asyncio.wait_for(response.write_eof(), self._gateway.settings.limits.caller_timeout)
        except OSError:
            break_off(exchange.request)
            return
        if exchange.on_delivery:
            exchange.on_delivery()

    def _account(self, exchange: Exchange, route: Route, status: int) -> None:
        self._gateway.metrics.calls.labels(exchange.operation, status).inc()
        write = self._log_routine if route.tag == "health" or exchange.routine else self._log_call
        write(
            {
                "operation": exchange.operation,
                "status": status,
                "caller": exchange.token and exchange.token.caller,
                "requestId": exchange.request_id,
                "ms": round((self._gateway.clock.now() - exchange.arrived_at) * 1000, 1),
                **exchange.logged,
                "event": "call",
            }
        )
