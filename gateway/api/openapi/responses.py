"""What each route can answer: its own statuses, and its problems."""

from http import HTTPStatus
from typing import Any

from gateway.api.answers import ProblemDetails
from gateway.api.openapi import examples
from gateway.api.openapi.schemas import Json, Schemas
from gateway.api.remote import Envelope
from gateway.api.routes import Route
from policies.problems import PROBLEMS
from policies.rights import Role, may_use
from policies.webhooks import CreatedWebhook

_FILE = "application/octet-stream"
_ENTRY = ("X-Ledger-Id", "X-Outcome", "Location")
_COMMAND = (*_ENTRY, "Preference-Applied", "Retry-After")
_PROBLEM_HEADERS = {
    401: ("WWW-Authenticate",),
    405: ("Allow",),
    429: ("Retry-After",),
    **dict.fromkeys((409, 422, 502, 503, 504), _COMMAND),
}
ALWAYS_USED = (ProblemDetails, Envelope[Any])


def responses(route: Route, schemas: Schemas) -> Json:
    problems = {
        status: {"$ref": f"#/components/responses/{_name(codes)}"}
        for status, codes in _problems(route).items()
    }
    own = {status: _answer(route, status, schemas) for status in route.answers}
    return {str(status): response for status, response in sorted((problems | own).items())}


def problem_responses(route: Route, schemas: Schemas) -> Json:
    """The shared responses that `responses` refers to."""
    return {_name(codes): _problem(status, codes, schemas) for status, codes in _problems(route).items()}


def wrong_method_response(schemas: Schemas) -> Json:
    """The 405. It belongs to no operation, since it answers the methods that have none."""
    return {"METHOD_NOT_ALLOWED": _problem(405, ["METHOD_NOT_ALLOWED"], schemas)}


def _name(codes: list[str]) -> str:
    return "-or-".join(codes)


def _problems(route: Route) -> dict[int, list[str]]:
    possible = {"INVALID_REQUEST", "INTERNAL_ERROR", *route.problems}
    if route.role:
        possible |= {"TOKEN_INVALID", "RATE_LIMITED"}
    if route.role and any(may_use(role, route.role, route.also) for role in Role):
        possible.add("FORBIDDEN")
    if route.body:
        possible.add("PAYLOAD_TOO_LARGE")
    by_status: dict[int, list[str]] = {}
    for code in sorted(possible):
        by_status.setdefault(PROBLEMS[code][0], []).append(code)
    return by_status


def _problem(status: int, codes: list[str], schemas: Schemas) -> Json:
    content: Json = {"schema": schemas.of(ProblemDetails)}
    example = examples.PROBLEM_DETAILS
    if example["code"] not in codes:  # Or Swagger UI would make one up, with another status's code.
        code = codes[0]
        example = {
            "type": f"urn:station-gateway:problem:{code.lower().replace('_', '-')}",
            "title": PROBLEMS[code][1],
            "status": status,
            "detail": "The cause, and what to do.",
            "success": False,
            "code": code,
            "requestId": example["requestId"],
            "operation": example["operation"],
            "resultUnknown": False,
        }
    return {
        "description": "\n".join(f"- `{code}`: {PROBLEMS[code][1]}." for code in codes),
        "x-problem-codes": codes,
        "headers": _headers("Vary", *_PROBLEM_HEADERS.get(status, ())),
        "content": {"application/problem+json": content | {"example": example}},
    }


def _answer(route: Route, status: int, schemas: Schemas) -> Json:
    kind, description = route.answers[status], HTTPStatus(status).phrase
    headers: list[str] = []
    content: Json = {}
    if kind == _FILE:
        description = "The file, or the platform's refusal as JSON. Check `Content-Type`."
        headers = ["Content-Disposition"]
        content[_FILE] = {"schema": {"type": "string", "format": "binary"}}
        content["application/json"] = {"schema": schemas.of(Envelope[Any])}
    elif isinstance(kind, str):
        content[kind] = {"schema": {"type": "string"}}
    elif kind is not None:
        content["application/json"] = {"schema": schemas.of(kind)}
        if isinstance(kind, type) and issubclass(kind, Envelope):
            description = "The platform's envelope. It can carry `success: false`."
            if route.operation_id in examples.ANSWERS:
                content["application/json"]["examples"] = examples.ANSWERS[route.operation_id]
    if "Prefer" in route.headers:
        headers += ["Preference-Applied", "Vary"]
    if "Cache-Control" in route.headers:
        headers.append("Age")
    if kind == "text/csv":
        headers += ["Content-Disposition", "Cache-Control"]
    if status == HTTPStatus.CREATED:
        headers.append("Location")
    if kind is CreatedWebhook:
        headers.append("Cache-Control")
    if route.may_stop:
        headers += [*_ENTRY, "Idempotent-Replayed"]
        if status == HTTPStatus.ACCEPTED:
            description = "For `Prefer: respond-async`: the entry is committed. Follow `Location`."
    return {
        "description": description,
        "headers": _headers(*headers),
        **({"content": content} if content else {}),
    }


def _headers(*names: str) -> Json:
    return {name: {"$ref": f"#/components/headers/{name}"} for name in ("X-Request-Id", *names)}
