"""`/remoteApi/...`: the platform's 28 operations, with its own bodies and envelopes."""

import json
from collections.abc import Mapping
from functools import partial
from typing import Any, Generic, TypeVar
from urllib.parse import quote

from aiohttp import web
from pydantic import BaseModel

from gateway.api import headers, inputs, vendor_sdk
from gateway.api.answers import break_off, command_answer, envelope_answer
from gateway.api.connections import holding, note_stop
from gateway.api.routes import Exchange, Route, is_connected
from gateway.api.streams import Stream
from gateway.platform.errors import TransportError
from policies.call import Call, Intent
from policies.catalogue import ATTEMPTS, OPERATIONS, Kind, Operation
from policies.classification import Fields
from policies.command import Command
from policies.drives import key_of
from policies.flawed_stops import recognise
from policies.rights import HARMLESS_PATHS, Role
from policies.validation import Fault, Invalid, read_object, validate
from policies.views import EntrySummary

Data = TypeVar("Data")

_PIECE = 128 * 1024


class Envelope(BaseModel, Generic[Data]):
    """The platform's answer. A 200 can carry `success: false`: success is `success` true and `code` 200."""

    success: bool | None = None
    code: int | None = None
    msg: str | None = None
    data: Data | None = None


async def _fields(operation: Operation, exchange: Exchange) -> Fields:
    return (await inputs.body_of(exchange, operation.request)).as_sent()


async def _query(operation: Operation, exchange: Exchange) -> web.StreamResponse:
    request = exchange.request
    retries_itself = vendor_sdk.is_caller(request)
    retry = headers.may_retry(request) and not retries_itself
    fields = await _fields(operation, exchange)
    try:
        reading, age = await exchange.gateway.queries.answer(
            operation.path,
            fields,
            exchange.request_id,
            retry=retry,
            max_age=headers.max_age(request),
            camera_secrets=exchange.caller.camera_secrets,
        )
    except TransportError:
        if retries_itself:  # It makes its second attempt only after a broken connection.
            break_off(request)
        raise
    if reading.request_id != exchange.request_id:
        exchange.logged["readId"] = reading.request_id
    response = envelope_answer(reading.body)
    if age is not None:
        response.headers["Age"] = str(int(age))
    return (
        response
        if len(reading.body) <= _PIECE
        else await _in_pieces(exchange, response.headers, reading.body)
    )


async def _in_pieces(exchange: Exchange, described: Mapping[str, str], body: bytes) -> web.StreamResponse:
    """Send a large answer. Written at once, it would be copied for each of the callers that share it."""
    with holding(exchange.request, body), Stream(exchange, described) as stream:
        await stream.start(len(body))
        for start in range(0, len(body), _PIECE):
            await stream.write(body[start : start + _PIECE])
    return stream.response


async def _download(operation: Operation, exchange: Exchange) -> web.StreamResponse:
    retry = headers.may_retry(exchange.request)
    fields = await _fields(operation, exchange)
    name = fields["filePath"].replace("\\", "/").rpartition("/")[2] or "resource"
    described = {
        "Content-Type": "application/octet-stream",
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
    }
    with Stream(exchange, described) as stream:
        if reply := await exchange.gateway.platform.download(
            fields, exchange.request_id, stream, retry=retry
        ):
            return envelope_answer(reply.body)
    return stream.response


async def _command(operation: Operation, exchange: Exchange) -> web.Response:
    request = exchange.request
    command, dropped = await inputs.read_body(exchange, partial(_command_in, operation, request))
    headers.or_flaw(exchange, headers.may_retry)
    key, repeat_of = (
        headers.or_flaw(exchange, headers.idempotency_key),
        headers.or_flaw(exchange, headers.repeat_of),
    )
    drive = headers.or_flaw(exchange, headers.drive)
    if drive and operation.path != "controlDog":
        exchange.flaws.append(Fault("Drive-Id", "applies only to controlDog"))
        drive = None
    dropped += [flaw.field for flaw in exchange.flaws]
    not_after, stop_after, age = None, None, 0.0
    if not command.is_stop:  # A stop ignores these.
        not_after, stop_after = headers.not_after(request), headers.stop_after(request)
        if stop_after and command.action != "camera_start":
            raise Invalid(
                Fault("Stop-After", "applies only to a camera start: a listed cameraCtrl with value 1")
            )
        age = headers.first_try_age(request)
    intent = Intent(command, exchange.caller.caller, key, repeat_of, not_after, stop_after, tuple(dropped))
    if drive:
        key = key if command.is_stop else key_of(*drive)
        intent = intent._replace(key=key, repeat_of=None, drive=drive[0], sequence=drive[1])
    call = Call(intent=intent, request_id=exchange.request_id, arrived_at=exchange.arrived_at, wait=0)
    if age:
        call.first_try_at = max(0, call.arrived_at - exchange.gateway.clock.elapsed(age))
    return await submit(exchange, call)


def _command_in(operation: Operation, request: web.Request, raw: bytes) -> tuple[Command, list[str]]:
    """The command, and what it goes without. Only a stop is taken from a body that is not valid."""
    body, mislabelled = None, []
    try:
        body = inputs.object_in(request, raw)
        return Command.of(operation.path, validate(operation.request, body).as_sent()), []
    except Invalid as invalid:
        if body is None:
            mislabelled = ["Content-Encoding" if "Content-Encoding" in request.headers else "Content-Type"]
            try:
                body = read_object(raw.decode(json.detect_encoding(raw), errors="replace"))
            except Invalid:
                raise invalid from None
        if (stop := recognise(operation.path, body)) is None:
            raise
        return stop[0], mislabelled + stop[1]


async def submit(exchange: Exchange, call: Call) -> web.Response:
    """Put a call through, waiting as its `Prefer` header asks."""
    if exchange.flaws and not call.intent.command.is_stop:
        raise Invalid(*exchange.flaws)
    gateway, prefer = exchange.gateway, headers.preferences(exchange.request)
    call.reads_all, call.permit = exchange.caller.role.reads_all, gateway.permits.of(exchange.caller)
    if call.intent.command.is_stop:
        note_stop(exchange.request)
    usual = gateway.settings.commands.wait
    call.allow(usual if prefer.wait is None else prefer.wait)
    if prefer.respond_async:
        call.accepts_early, call.wait = True, prefer.wait or 0
    call.is_present = partial(is_connected, exchange.request)  # The exchange's own would make a cycle.
    call.traceparent = gateway.tracing.traceparent()
    outcome = await gateway.commands.submit(call, exchange.over_limit)
    if (own := outcome.entry) and own.is_unresolved and own.id == call.own_entry != call.opened:
        gateway.entries.note_retry(own, call.arrived_at)
    if prefer.wait is None and vendor_sdk.is_caller(exchange.request):
        outcome = await vendor_sdk.await_result(exchange, call, outcome)
    if outcome.entry and outcome.entry.request_id != call.request_id:
        gateway.entries.note_request(outcome.entry.id, call.request_id)
    response = command_answer(exchange, call, outcome)
    if prefer.wait is not None:
        response.headers.add("Preference-Applied", f"wait={prefer.wait:g}")
    return response


COMMAND_PROBLEMS = (
    *("BLOCKED", "ALREADY_APPLIED", "SUPERSEDED", "PARTLY_APPLIED", "EXPIRED", "IDEMPOTENCY_KEY_REUSED"),
    *("IDEMPOTENCY_KEY_EXPIRED", "PLATFORM_REFUSED", "NOT_SENT", "LEDGER_UNAVAILABLE", "RESULT_UNKNOWN"),
    *("LOCKED_OUT", "IN_USE", "DRIVE_ENDED"),
)
_OWN_HEADERS = {"cameraCtrl": ["Stop-After"], "controlDog": ["Drive-Id", "Drive-Sequence"]}
READ_PROBLEMS = ("PLATFORM_ERROR", "PLATFORM_UNREACHABLE", "PLATFORM_TIMEOUT", "OVERLOADED")
_POLICY = {
    Kind.QUERY: "Two attempts: the second only after a connection failure or a timeout. "
    "Equal queries share a read that began after each arrived, unless `Cache-Control` accepts an older one.",
    Kind.DOWNLOAD: "Two attempts, streamed. If the file cannot be completed, the connection is broken off. "
    "A refusal by the platform is a 200 with a JSON envelope in place of the file.",
    Kind.COMMAND: "Exactly one attempt, recorded in the ledger. "
    "Retry with the same `Idempotency-Key` until the answer is definite.",
}


def _route(operation: Operation) -> Route:
    kind, envelope = operation.kind, Envelope[operation.data]  # type: ignore[name-defined]
    is_command = kind is Kind.COMMAND
    answers: dict[int, Any] = {200: "application/octet-stream" if kind is Kind.DOWNLOAD else envelope}
    honoured = ["X-Retry-Policy", "Cache-Control"] if kind is Kind.QUERY else ["X-Retry-Policy"]
    if is_command:
        answers[202] = EntrySummary
        honoured = ["Idempotency-Key", "Prefer", "Not-After", "Repeat-Of", "First-Try-Age"]
        honoured += _OWN_HEADERS.get(operation.path, [])
    return Route(
        method="POST",
        path=f"/remoteApi/{operation.path}",
        handler=partial(
            {Kind.QUERY: _query, Kind.DOWNLOAD: _download, Kind.COMMAND: _command}[kind], operation
        ),
        role=Role.SERVICE if is_command else Role.READER,
        also=[Role.GUARD] if not is_command or operation.path in HARMLESS_PATHS else [],
        operation_id=operation.operation_id,
        name=operation.path,
        summary=operation.summary,
        description=f"{_POLICY[kind]} A 200 can carry `success: false`.",
        tag="commands" if is_command else "queries",
        body=operation.request,
        headers=honoured,
        answers=answers,
        problems=COMMAND_PROBLEMS if is_command else READ_PROBLEMS,
        extensions={"x-attempt-policy": {"class": kind.value, "attempts": ATTEMPTS[kind]}},
        may_stop=is_command,
    )


ROUTES = [_route(operation) for operation in OPERATIONS.values()]
