"""What a route is, and what its handler is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web
from pydantic import BaseModel

from gateway.service import Gateway
from gateway.store.tokens import Token
from policies.pasted import plain, unquoted
from policies.problems import Problem
from policies.rights import Role
from policies.validation import Fault


@dataclass(slots=True)
class Exchange:
    """One request, from a caller whose token has been checked."""

    gateway: Gateway
    request: web.Request
    operation: str
    request_id: str
    arrived_at: float
    token: Token | None = None
    over_limit: Problem | None = None
    """For a route that `may_stop`: the rate limit's refusal, which is its own to give."""
    flaws: list[Fault] = field(default_factory=list)
    """For a route that `may_stop`: the headers and parameters that are not valid. They refuse all but a stop."""
    on_delivery: Callable[[], None] | None = None
    """Called once the answer has been handed to a caller that is still there."""
    routine: bool = False
    """Nobody asked for it, as when a page refreshes itself, so it is logged only at `debug`."""
    cors: Mapping[str, str] | None = None
    """The headers that let a page of another origin read the answer."""
    logged: dict[str, Any] = field(default_factory=dict)

    @property
    def caller(self) -> Token:
        assert self.token is not None, "this route takes no token"
        return self.token

    @property
    def path_id(self) -> str:
        """The `{id}` of its path, as it is stored. One that a database could not take is blank."""
        given = unquoted(plain(self.request.match_info["id"]))
        return given if given.isprintable() else ""

    def link(self, path: str) -> str:
        """One of the gateway's paths, as callers must ask for it."""
        return self.gateway.settings.public_path + path

    def is_revoked(self) -> bool:
        """Whether its token is revoked or expired by now. Asking counts as a use of the token."""
        return self.gateway.tokens.use(self.caller) is None

    def is_present(self) -> bool:
        return is_connected(self.request)


def is_connected(request: web.Request) -> bool:
    transport = request.transport
    return transport is not None and not transport.is_closing()


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    method: str
    path: str
    handler: Callable[[Exchange], Awaitable[web.StreamResponse]]
    role: Role | None
    """The least role that may call it. None needs no token."""
    also: Sequence[Role] = ()
    """Other roles that may call it: `AUDITOR` where it changes nothing, `GUARD` where a guard needs it."""
    operation_id: str
    summary: str
    tag: str
    name: str | None = None
    """Its `operation` in problems, logs and metrics, if that is not its `operation_id`."""
    description: str = ""
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    headers: Sequence[str] = ()
    """Names of the request headers that it honours, besides `X-Request-Id`."""
    answers: Mapping[int, Any] = field(default_factory=dict)
    """For each status that is no problem: a type, a media type as text, or None for no body."""
    problems: Sequence[str] = ()
    """The problem codes that are particular to it."""
    extensions: Mapping[str, Any] = field(default_factory=dict)
    may_stop: bool = False
    is_rate_limited: bool = True
    is_shared: bool = False
    """Pages of the allowed origins may read its answers."""


def redirect(path: str, target: str) -> Route:
    """A route that sends a browser on to another of the gateway's paths."""

    async def send_on(exchange: Exchange) -> web.Response:
        return web.Response(status=302, headers={"Location": exchange.link(target)})

    return Route(
        method="GET", path=path, handler=send_on, role=None, operation_id="redirect", summary="", tag=""
    )
