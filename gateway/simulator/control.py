"""The control routes under `/sim`: what the Python interface offers, for tests in another process."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from aiohttp import web
from pydantic import BaseModel, Field, TypeAdapter, ValidationError, validate_call
from pydantic_core import to_json

from .faults import Fault
from .log import Arrival
from .platform import SimulatedPlatform
from .station import ACTIONS
from .station.refusal import Refusal

_FAULTS = TypeAdapter(list[Fault])
_OBJECT = TypeAdapter(dict[str, Any])
_SECRETS = {"access_token", "secret_key", "camera_password"}


class _LogQuery(BaseModel, extra="forbid"):
    after: int = Field(0, ge=0)
    limit: int | None = Field(None, ge=1)


class _ArrivedQuery(BaseModel, extra="forbid"):
    path: str
    count: int = Field(1, ge=1)
    timeout: float = Field(30, ge=0, le=3600)


def explain(error: ValidationError) -> str:
    """One line that names each bad field and does not repeat its value."""
    problems = ((".".join(map(str, item["loc"])), item["msg"]) for item in error.errors())
    return "; ".join(f"{place}: {text}" if place else text for place, text in problems)


def _arrival(arrival: Arrival) -> dict[str, Any]:
    return asdict(arrival) | {"acted": arrival.acted}


async def _body(request: web.Request) -> Any:
    return json.loads(await request.read() or b"{}")


def _route(method: str, path: str, answer: Callable[[web.Request], Awaitable[Any]]) -> web.RouteDef:
    async def handle(request: web.Request) -> web.Response:
        try:
            status, result = 200, await answer(request)
        except ValidationError as error:
            status, result = 400, {"error": explain(error)}
        except (ValueError, Refusal) as error:
            status, result = 400, {"error": str(error)}
        except TimeoutError as error:
            status, result = 504, {"error": str(error)}
        body = to_json(result, inf_nan_mode="strings")
        response = web.Response(status=status, body=body, content_type="application/json")
        if isinstance(result, list) and any(isinstance(item, Fault) and item.immediate for item in result):
            response.force_close()  # the outage spared this connection only for this answer
        return response

    return web.route(method, f"/sim{path}", handle)


class Control:
    """The control routes' handlers. They need no credentials and are not logged."""

    def __init__(self, platform: SimulatedPlatform, addresses: Callable[[], dict[str, Any]]) -> None:
        """`addresses` gives the URLs that `GET /sim` lists, which are known only once the ports are open."""
        self._sim = platform
        self._addresses = addresses

    def routes(self) -> list[web.RouteDef]:
        return [
            _route("GET", "", self._describe),
            _route("POST", "/faults", self._order),
            _route("GET", "/faults", self._pending),
            _route("DELETE", "/faults", self._clear),
            _route("POST", "/release", self._release),
            _route("GET", "/log", self._log),
            _route("GET", "/arrived", self._arrived),
            _route("GET", "/patrols", self._patrols),
            _route("POST", "/options", self._change_options),
            _route("POST", "/actions/{name}", self._act),
        ]

    async def _describe(self, request: web.Request) -> dict[str, Any]:
        return self._addresses() | {"options": self._sim.options.model_dump(exclude=_SECRETS)}

    async def _order(self, request: web.Request) -> list[Fault]:
        body = await _body(request)
        faults = _FAULTS.validate_python(body if isinstance(body, list) else [body])
        return [self._sim.order(fault, spare=request.transport) for fault in faults]

    async def _pending(self, request: web.Request) -> list[Fault]:
        return self._sim.pending_faults

    async def _clear(self, request: web.Request) -> None:
        self._sim.clear_faults()

    async def _release(self, request: web.Request) -> dict[str, int]:
        body = await _body(request)
        return {"released": self._sim.release(_FAULTS.validate_python([body])[0] if body else None)}

    async def _log(self, request: web.Request) -> list[dict[str, Any]]:
        query = _LogQuery.model_validate(dict(request.query))
        end = query.limit and query.after + query.limit
        return [_arrival(arrival) for arrival in self._sim.log[query.after : end]]

    async def _arrived(self, request: web.Request) -> dict[str, Any]:
        query = _ArrivedQuery.model_validate(dict(request.query))
        return _arrival(await self._sim.arrived(query.path, query.count, timeout=query.timeout))

    async def _patrols(self, request: web.Request) -> list[dict[str, Any]]:
        code = request.query.get("task_code")
        runs = self._sim.patrols(code) if code else self._sim.station.executions.values()
        return [run.record() | {"issuedBy": run.issued_by, "vanished": run.vanished} for run in runs]

    async def _change_options(self, request: web.Request) -> dict[str, Any]:
        changes = _OBJECT.validate_python(await _body(request))
        # Try them on a copy first, so that one bad value changes nothing.
        for options in (self._sim.options.model_copy(), self._sim.options):
            for name, value in changes.items():
                setattr(options, name, value)
        return self._sim.options.model_dump(exclude=_SECRETS)

    async def _act(self, request: web.Request) -> dict[str, Any]:
        if (name := request.match_info["name"]) not in ACTIONS:
            raise ValueError(f"no action {name!r}; there are {', '.join(ACTIONS)}")
        arguments = _OBJECT.validate_python(await _body(request))
        return {"result": validate_call(getattr(self._sim.station, name))(**arguments)}
