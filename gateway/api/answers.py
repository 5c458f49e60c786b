"""Writing answers: JSON, the platform's envelopes, and problems in both of their forms."""

import contextlib
import math
import re
import socket
import struct

import orjson
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError, InvalidURLError, LineTooLong
from pydantic import BaseModel, Field

from gateway.api import vendor_sdk
from gateway.api.headers import new_request_id
from gateway.api.routes import Exchange
from policies.call import Answer, Call, Outcome
from policies.entry import Entry
from policies.problems import PROBLEMS, Problem, invalid_request
from policies.states import UNRESOLVED
from policies.validation import Fault
from policies.views import EntrySummary, View


class FieldError(View):
    field: str
    message: str


class ProblemDetails(View):
    """An RFC 9457 problem. A 5xx, a 429 and `BLOCKED` are not definite: retry with the same key."""

    type: str
    title: str
    status: int
    detail: str = Field(description="The cause, and what to do")
    success: bool = Field(description="Always false")
    code: str = Field(json_schema_extra={"enum": [*PROBLEMS]})
    request_id: str
    operation: str
    result_unknown: bool = Field(description="The command may have taken effect")
    ledger_id: str | None = None
    result: str | None = Field(None, description="For `ALREADY_APPLIED`: the code that the twin made")
    errors: list[FieldError] | None = None
    platform_status: int | None = None
    retry_after_ms: int | None = None


def json_answer(model: BaseModel, status: int = 200) -> web.Response:
    return web.Response(body=model.model_dump_json().encode(), status=status, content_type="application/json")


def envelope_answer(body: bytes) -> web.Response:
    return web.Response(body=body, headers={"Content-Type": "application/json; charset=utf-8"})


def command_answer(exchange: Exchange, call: Call, outcome: Outcome) -> web.Response:
    commands = exchange.gateway.commands  # Holding the exchange itself would make a cycle.
    exchange.on_delivery = lambda: commands.delivered(call, outcome)
    if isinstance(outcome, Problem):
        return problem_answer(exchange, outcome)
    if outcome.accepted:
        response = json_answer(EntrySummary.of(outcome.entry), 202)
        response.headers["Preference-Applied"] = "respond-async"
    else:
        response = envelope_answer(outcome.body or _envelope(outcome))
    if outcome.replayed:
        response.headers["Idempotent-Replayed"] = "true"
    _name_entry(exchange, response, outcome.entry)
    return response


def _envelope(answer: Answer) -> bytes:
    """The platform's answer from the fields that were kept, or the one that it would have given."""
    entry = answer.entry
    own = entry.reply if entry.reply and (entry.acknowledged or entry.is_refused) else None
    reply = own or {"success": True, "code": 200, "msg": "OK", "data": None}
    return orjson.dumps({**reply, "data": entry.result or reply["data"]})


def _name_entry(exchange: Exchange, response: web.Response, entry: Entry) -> None:
    exchange.logged |= {"ledgerId": entry.id, "outcome": entry.state}
    response.headers["X-Ledger-Id"] = entry.id
    response.headers["X-Outcome"] = entry.state.value
    if entry.state in UNRESOLVED:
        response.headers["Location"] = exchange.link(f"/v1/ledger/{entry.id}")


def problem_answer(exchange: Exchange, problem: Problem) -> web.Response:
    exchange.logged["code"] = problem.code
    exchange.gateway.metrics.problems.labels(problem.code).inc()
    if problem.code == "FORBIDDEN":
        exchange.gateway.metrics.forbidden.labels(exchange.operation).inc()
    entry = problem.entry
    if vendor_sdk.is_caller(exchange.request):
        response = _for_vendor_sdk(exchange, problem)
    else:
        response = _problem_json(problem, exchange.request_id, exchange.operation)
    if problem.retry_after:
        response.headers["Retry-After"] = str(math.ceil(problem.retry_after))
    if problem.status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    if entry:
        _name_entry(exchange, response, entry)
    return response


def unparsed_answer(error: HttpProcessingError) -> web.Response:
    """For a request that is not HTTP. The parser's own words would echo the line, which may hold a token."""
    if isinstance(error, LineTooLong):
        fault = Fault("request", f"has a URL or header that is too long: over {error.args[1]} bytes")
    elif isinstance(error, InvalidURLError):
        fault = Fault("URL", "must have characters outside printable ASCII percent-encoded")
    elif header := re.search(r"header value char:\s+b.([\w-]{1,80}):", error.message):
        fault = Fault(header[1], "must not contain a NUL or another control character")
    else:
        fault = Fault("request", "is not valid HTTP/1.1; in a URL, a space must be percent-encoded")
    response = _problem_json(invalid_request(fault), request_id := new_request_id(), "none")
    response.headers["X-Request-Id"] = request_id
    response.force_close()
    return response


def _problem_json(problem: Problem, request_id: str, operation: str) -> web.Response:
    entry = problem.entry
    details = ProblemDetails(
        type=f"urn:station-gateway:problem:{problem.code.lower().replace('_', '-')}",
        title=problem.title,
        status=problem.status,
        detail=problem.detail,
        success=False,
        code=problem.code,
        request_id=request_id,
        operation=operation,
        result_unknown=problem.result_unknown,
        ledger_id=entry.id if entry else None,
        result=entry.result if entry and problem.code == "ALREADY_APPLIED" else None,
        errors=[FieldError(field=field, message=message) for field, message in problem.faults] or None,
        platform_status=problem.platform_status,
        retry_after_ms=math.ceil(problem.retry_after * 1000) if problem.retry_after else None,
    )
    body = details.model_dump_json(exclude_none=True).encode()
    return web.Response(body=body, status=problem.status, content_type="application/problem+json")


def _for_vendor_sdk(exchange: Exchange, problem: Problem) -> web.Response:
    """It reads no error body, and takes only a broken connection for "unknown"."""
    if problem.result_unknown:
        break_off(exchange.request)
    where = f" (ledger entry {problem.entry.id})" if problem.entry else ""
    message = f"{problem.code}: {problem.detail_without_headers}{where}"
    return envelope_answer(
        orjson.dumps({"success": False, "code": problem.status, "msg": message, "data": None})
    )


def break_off(request: web.BaseRequest) -> None:
    """Reset the connection. An orderly close would pass for the end of an HTTP/1.0 body."""
    if transport := request.transport:
        with contextlib.suppress(OSError):
            linger = struct.pack("ii", 1, 0)
            transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
        transport.abort()
