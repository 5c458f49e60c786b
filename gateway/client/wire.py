"""One HTTP request to the gateway, and what its answer means."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass, field
from ssl import SSLContext
from typing import Any

import aiohttp
from yarl import URL

from gateway.client.errors import (
    BusinessError,
    Closed,
    CursorGone,
    DriveEnded,
    GatewayError,
    InUse,
    InvalidToken,
    LockedOut,
    ResultUnknown,
    TransportError,
    same_key,
)
from policies.definite import is_definite
from policies.envelopes import said
from policies.pasted import pasted, unquoted

_CONNECT_TIMEOUT = 3.0
_BYTES = "application/octet-stream"
_PAGES = ("/console", "/docs", "/remoteApi")
"""What is often copied along with a gateway's address."""
_BY_CODE = {"LOCKED_OUT": LockedOut, "IN_USE": InUse, "DRIVE_ENDED": DriveEnded}


def pauses(first: float, longest: float) -> Iterator[float]:
    while True:
        yield first
        first = min(2 * first, longest)


@dataclass(frozen=True, slots=True)
class Answer:
    """`status` is 0 if none came, and `failure` then says why."""

    status: int = 0
    headers: Mapping[str, str] = field(default_factory=dict)
    json: dict[str, Any] = field(default_factory=dict)
    """Empty if the body is no JSON object, as from a proxy."""
    failure: str = ""
    was_sent: bool = True
    file: aiohttp.ClientResponse | None = None
    """A download that has begun. Whoever asked for it must release it."""

    @property
    def is_problem(self) -> bool:
        return "resultUnknown" in self.json

    @property
    def is_ok(self) -> bool:
        return self.status == 204 or (200 <= self.status < 300 and bool(self.json or self.file))

    @property
    def is_definite(self) -> bool:
        return self.is_ok or is_definite(self.status, self.json.get("code"))

    @property
    def may_have_acted(self) -> bool:
        return bool(self.json["resultUnknown"]) if self.is_problem else self.may_have_written

    @property
    def may_have_written(self) -> bool:
        """The same for a call that is no command. A write that the gateway gave up on may yet be committed."""
        return self.was_sent and not self.is_definite and self.status != 429

    @property
    def retry_after(self) -> float:
        if isinstance(milliseconds := self.json.get("retryAfterMs"), int):
            return milliseconds / 1000
        seconds = self.headers.get("Retry-After", "")
        return float(seconds) if seconds.isdecimal() else 0

    def error(self, key: str | None = None) -> GatewayError:
        code = self.json.get("code")
        kind = {401: InvalidToken, 410: CursorGone}.get(self.status, _BY_CODE.get(str(code), BusinessError))
        if self.is_problem:
            message = f"{code}: {self.json.get('detail')}"
        elif self.is_ok:
            message = f"The platform refused it: {self.json.get('msg')} (code {code})"
        else:
            message = self._trouble
        return self._as(kind if self.is_definite else TransportError, message, key)

    def doubt(self, key: str | None, advice: str = "") -> GatewayError:
        """The error for a write that this answer leaves in doubt. Its advice is the only advice."""
        message = f"The result is unknown: {self._cause.rstrip('.')}. {advice or same_key(key)}"
        return self._as(ResultUnknown, message, key)

    @property
    def _cause(self) -> str:
        """Why it leaves a write in doubt. A refusal's "Nothing was sent" is true only of the last try."""
        code, entry = self.json.get("code"), self.headers.get("X-Ledger-Id")
        if not self.is_problem:
            return self._trouble
        if code == "BLOCKED":
            return f"the same command is unresolved, as entry {entry}"
        if self.json["resultUnknown"] and code not in ("RESULT_UNKNOWN", "INTERNAL_ERROR"):
            return f"an earlier try may have taken effect, as entry {entry}, and the last met {code}"
        return str(self.json.get("detail")).partition(" Retry")[0].removeprefix("Try again shortly: ")

    @property
    def _trouble(self) -> str:
        return self.failure or f"HTTP {self.status}, with a body that is not the gateway's"

    def _as(self, kind: type[GatewayError], message: str, key: str | None) -> GatewayError:
        return kind(
            message,
            code=self.json.get("code"),
            ledger_id=self.headers.get("X-Ledger-Id"),
            request_id=self.headers.get("X-Request-Id"),
            key=key,
            result=self.json.get("result"),
        )

    def data(self, key: str | None = None) -> Any:
        """Of a platform envelope, where a 200 can carry a refusal."""
        if self.is_ok and said(self.json):
            return self.json.get("data")
        raise self.error(key=key)


async def pieces(file: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    try:
        async for piece in file.content.iter_any():
            yield piece
    except (aiohttp.ClientError, OSError) as error:
        raise TransportError(f"The download broke off ({type(error).__name__}). Nothing was kept.") from None


def line(name: str, text: str) -> str:
    """An argument as it comes from a file or a clipboard, fit for a header."""
    try:
        return pasted(text)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None


def bare(name: str, text: str) -> str:
    """The same without quotes around it, for what can have none of its own."""
    return line(name, unquoted(text))


class Wire:
    def __init__(
        self,
        url: str,
        token: str,
        session: aiohttp.ClientSession | None = None,
        ssl: SSLContext | None = None,
    ) -> None:
        base = URL(bare("url", url))
        has_more = base.user or base.password or base.query_string or base.fragment
        if base.scheme not in ("http", "https") or not base.host or has_more:
            raise ValueError("url must be http://HOST:PORT or https://HOST:PORT, with no login, query or #")
        if base.path.rstrip("/").endswith(_PAGES):
            raise ValueError(f"url must be the gateway's own address, without {', '.join(_PAGES)}")
        self.url = str(base).rstrip("/")
        self.credentials = {"X-Access-Token": bare("token", token)}
        self.is_closed = False
        self._session = session
        self._ssl = ssl
        self._owns_session = session is None

    @property
    def session(self) -> aiohttp.ClientSession:
        if self.is_closed:
            raise Closed
        if self._session is None:
            # No limit: a stop must never queue for a connection behind commands that are waiting.
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, ssl=self._ssl or True)
            )
        return self._session

    async def send(
        self,
        method: str,
        path: str,
        timeout: float,
        headers: Mapping[str, str] | None = None,
        *,
        file: bool = False,
        **options: Any,
    ) -> Answer:
        """For a `file`, `timeout` bounds each silence and not the whole."""
        total, silence = (None, timeout) if file else (timeout, None)
        try:
            response = await self.session.request(
                method,
                self.url + path,
                headers={**self.credentials, **(headers or {})},
                timeout=aiohttp.ClientTimeout(
                    total, connect=min(_CONNECT_TIMEOUT, timeout / 2), sock_read=silence
                ),
                allow_redirects=False,  # A redirect would take the token, and a command, somewhere else.
                **options,
            )
            if (
                file
                and response.status == 200
                and response.headers.get("Content-Type", "").startswith(_BYTES)
            ):
                return Answer(200, response.headers, file=response)
            async with response:
                body = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            return Answer(failure=f"{self.url} cannot be reached ({type(error).__name__})", was_sent=False)
        except (aiohttp.ClientError, OSError) as error:
            return Answer(failure=f"No whole answer came from {self.url} ({type(error).__name__})")
        try:
            fields = json.loads(body)
        except ValueError:
            fields = {}
        return Answer(response.status, response.headers, fields if isinstance(fields, dict) else {})

    async def close(self) -> None:
        self.is_closed = True
        if self._session and self._owns_session:
            await self._session.close()
