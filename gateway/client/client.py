"""Queries, commands and the rest of the API, for asyncio."""

import asyncio
import random
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from gateway.client.drive import Drive
from gateway.client.errors import GatewayError, ResultUnknown
from gateway.client.jwk import Jwk, key_field
from gateway.client.outcome import Outcome
from gateway.client.stream import EventStream, Status
from gateway.client.wire import Answer, Wire, pauses
from policies.classification import COMMANDS, action_of

Json = dict[str, Any]

_COMMAND_TIMEOUT = 300.0
"""Longer than it takes the gateway, with its defaults, to clear a command twice."""
_MAX_UNFINISHED = 10_000
_MANUAL_TIMEOUT = 3.0
_CALL_TIMEOUT = 30.0
_DRIVE_TIMEOUT = 10.0
"""To begin, stop or end a drive. Someone is waiting, and the gateway stops a silent robot by itself."""
_LONGEST_WAIT = 9.0
_GRACE = 2.0
"""Seconds that an answer gets beyond the wait that the gateway was asked for."""


class Client:
    """`async with Client(url, token) as gateway:`. Times are in seconds.

    Give a `session` of your own for a private CA or a proxy. It is left open.
    """

    def __init__(self, url: str, token: str, *, session: aiohttp.ClientSession | None = None) -> None:
        self._wire = Wire(url, token, session)
        self._first_tries: dict[str, float] = {}
        """When each key that has no definite answer yet was first tried."""

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._wire.close()

    async def query(
        self, operation: str, body: Mapping[str, Any] | None = None, *, max_age: float = 0
    ) -> Any:
        """The `data` of one of the platform's queries, such as `dogPage`. It may be up to `max_age` old."""
        if operation in COMMANDS:
            raise ValueError(f"{operation} is a command: use command()")
        path = f"/remoteApi/{quote(operation, safe='')}"
        headers = {"Cache-Control": f"max-age={max_age}"} if max_age else None
        return (await self._call("POST", path, headers=headers, json=dict(body or {}))).data()

    async def command(
        self,
        operation: str,
        body: Mapping[str, Any],
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
        stop_after: float | None = None,
    ) -> Outcome:
        """Send a command, with one key, until the answer is definite or `timeout` has passed.

        That is 300 s unless given, but 3 s for what moves a robot or a camera by hand, which must not
        happen late. Give a `key` that you have stored if the command must outlive this process.
        """
        if operation not in COMMANDS:
            raise ValueError(f"{operation} is not one of the commands: {', '.join(sorted(COMMANDS))}")
        if not_after and not not_after.tzinfo:
            raise ValueError("not_after needs a time zone")
        options = {
            "Not-After": not_after and not_after.isoformat(),
            "Repeat-Of": repeat_of,
            "Stop-After": stop_after,
        }
        headers = {name: str(value) for name, value in options.items() if value is not None}
        if timeout is None:
            timeout = _MANUAL_TIMEOUT if _is_manual(operation, body) else _COMMAND_TIMEOUT
        return await self._command(operation, dict(body), headers, timeout=timeout, key=key)

    async def _command(
        self, operation: str, body: Json, headers: dict[str, str], *, timeout: float, key: str | None = None
    ) -> Outcome:
        key = str(uuid.uuid4()) if key is None else key
        headers = headers | {"Idempotency-Key": key, "X-Request-Id": str(uuid.uuid4())}
        answer, doubt = await self._until_definite(operation, body, headers, timeout)
        if doubt:
            raise doubt.error(ResultUnknown, key) from (None if doubt is answer else answer.error())
        data, said = answer.data(key), answer.headers
        return Outcome(data, said["X-Outcome"], said["X-Ledger-Id"], key, "Idempotent-Replayed" in said)

    async def _until_definite(
        self, operation: str, body: Json, headers: dict[str, str], timeout: float
    ) -> tuple[Answer, Answer | None]:
        """The last answer, and the one that leaves the result in doubt, if any does."""
        deadline, waits = time.monotonic() + timeout, pauses(0.1, 5)
        doubt, key = None, headers["Idempotency-Key"]
        while True:
            wait = max(0, min(deadline - time.monotonic(), _LONGEST_WAIT))
            prefer = {"Prefer": f"wait={wait:.3f}"}
            answer = await self._wire.send(
                "POST", f"/remoteApi/{operation}", wait + _GRACE, headers | prefer | self._age(key), json=body
            )
            if answer.is_definite and "X-Ledger-Id" in answer.headers:
                self._first_tries.pop(key, None)
            names_entry = "X-Ledger-Id" in answer.headers
            if answer.may_have_acted or (answer.is_ok and not names_entry):
                doubt = doubt if doubt and doubt.is_problem and not answer.is_problem else answer
            elif names_entry and (answer.is_definite or answer.headers.get("X-Outcome") == "not_applied"):
                doubt = None  # Only the ledger can lift a doubt. A 401 says nothing of an earlier try.
            pause = _pause(answer, waits)
            if answer.is_definite or time.monotonic() + pause >= deadline:
                return answer, doubt
            await asyncio.sleep(pause)

    def _age(self, key: str) -> dict[str, str]:
        """The header that tells the gateway of earlier tries, which it may never have seen."""
        now = time.monotonic()
        if key in self._first_tries:
            return {"First-Try-Age": f"{now - self._first_tries[key]:.3f}"}
        self._first_tries[key] = now
        if len(self._first_tries) > _MAX_UNFINISHED:
            del self._first_tries[next(iter(self._first_tries))]
        return {}

    async def entry(self, ledger_id: str, *, wait: float = 0) -> Json:
        """A ledger entry with its history, after waiting up to `wait` for it to be resolved."""
        path = f"/v1/ledger/{quote(ledger_id, safe='')}"
        return (await self._call("GET", path, wait + _CALL_TIMEOUT, {"Prefer": f"wait={wait}"})).json

    async def results(self, task_execute_code: str) -> list[Json]:
        """An execution's merged results, one for each point."""
        found: list[Json] = []
        query = {"taskExecuteCode": task_execute_code, "cursor": ""}
        while query["cursor"] is not None:
            page = (await self._call("GET", "/v1/results", params=query)).json
            found += page["items"]
            query["cursor"] = page["nextCursor"]
        return found

    async def place_lockout(
        self,
        robot: str | None,
        reason: str,
        *,
        stop: bool = False,
        key: str | None = None,
        timeout: float = _CALL_TIMEOUT,
    ) -> Json:
        """Hold a robot, or with None the whole site. Read the answer's `notHeld` and `warnings`.

        It is retried with one key, which gives the same lockout for as long as that is in force.
        """
        body, key = (
            {"robot": robot, "reason": reason, "stop": stop},
            str(uuid.uuid4()) if key is None else key,
        )
        return await self._write("POST", "/v1/lockouts", timeout, key, json=body)

    async def lockouts(self, *, released: bool = False) -> list[Json]:
        """Those in force, newest first, and on request the latest released ones after them."""
        query = {"released": str(released).lower()}
        return list((await self._call("GET", "/v1/lockouts", params=query)).json["items"])

    async def release_lockout(self, lockout_id: str, *, timeout: float = _CALL_TIMEOUT) -> None:
        await self._write("DELETE", f"/v1/lockouts/{quote(lockout_id, safe='')}", timeout)

    @asynccontextmanager
    async def lockout(
        self, robot: str | None, reason: str, *, stop: bool = False, key: str | None = None
    ) -> AsyncIterator[Json]:
        """A lockout for the length of a block. An exception leaves it in force, since the work may not be over."""
        placed = await self.place_lockout(robot, reason, stop=stop, key=key)
        yield placed
        await self.release_lockout(placed["id"])

    async def begin_drive(self, robot: str) -> Drive:
        """Take a robot's manual motion, in place of any drive that you have of it."""
        begun = await self._write("POST", "/v1/drives", _DRIVE_TIMEOUT, json={"robot": robot})
        send_stop = partial(self._command, "controlDog", timeout=_DRIVE_TIMEOUT)
        return Drive(begun["id"], begun["robot"], self._wire, send_stop, self.end_drive)

    async def drives(self) -> list[Json]:
        """Those under way, newest first."""
        return list((await self._call("GET", "/v1/drives")).json["items"])

    async def end_drive(self, drive_id: str) -> None:
        """End a drive of yours, or as an operator anyone's. The robot is stopped a second after its last step."""
        await self._write("DELETE", f"/v1/drives/{quote(drive_id, safe='')}", _DRIVE_TIMEOUT)

    @asynccontextmanager
    async def drive(self, robot: str) -> AsyncIterator[Drive]:
        """A drive for the length of a block. However that is left, the robot is stopped and the drive ended."""
        drive = await self.begin_drive(robot)
        try:
            yield drive
        finally:
            await drive.close()

    def events(
        self,
        after: str | None = "now",
        types: Sequence[str] = (),
        *,
        on_status: Callable[[Status], object] | None = None,
        on_error: Callable[[GatewayError], object] | None = None,
        reconnect: tuple[float, float] = (1, 30),
        silence: float = 90,
    ) -> EventStream:
        """Events after a cursor, from `"now"`, or with None from the oldest.

        It connects again after a `TransportError` or `silence`, with a pause that grows as `reconnect` says.
        Any other error, such as `InvalidToken`, ends it. `on_error` hears of both kinds.
        """
        wanted = [types] if isinstance(types, str) else types
        return EventStream(self._wire, after, wanted, on_status, on_error, reconnect, silence)

    async def create_webhook(
        self, url: str, types: Sequence[str] = (), *, public_key: Jwk | None = None
    ) -> Json:
        """Keep the answer's `id`, and its `secret` or, with a `public_key`, `signingKey`: neither is shown again."""
        wanted = [types] if isinstance(types, str) else list(types)
        sealed = {} if public_key is None else key_field(public_key)
        return (await self._call("POST", "/v1/webhooks", json={"url": url, "types": wanted, **sealed})).json

    async def replace_webhook_key(self, webhook_id: str, public_key: Jwk) -> None:
        """Have a sealed webhook's events sealed for another key, also those that wait."""
        await self._call("PUT", f"/v1/webhooks/{quote(webhook_id, safe='')}/key", json=key_field(public_key))

    async def recover_webhook(self, webhook_id: str, *, accept_gap: bool = False) -> int:
        """Make it `ready`. Returns how many events wait for it."""
        path = f"/v1/webhooks/{quote(webhook_id, safe='')}/recover"
        return int((await self._call("POST", path, json={"acceptGap": accept_gap})).json["pendingCount"])

    async def rotate_webhook(self, webhook_id: str, *, overlap: int = 24 * 3600) -> str:
        """Returns its new secret, or signing key. The earlier ones sign too for `overlap` seconds."""
        path = f"/v1/webhooks/{quote(webhook_id, safe='')}/rotate"
        rotated = (await self._call("POST", path, json={"overlap": overlap})).json
        return str(rotated["secret"] or rotated["signingKey"])

    async def delete_webhook(self, webhook_id: str) -> None:
        await self._call("DELETE", f"/v1/webhooks/{quote(webhook_id, safe='')}")

    async def _write(
        self, method: str, path: str, timeout: float, key: str | None = None, **options: Any
    ) -> Json:
        """Try a write that does no harm twice, until the answer is definite."""
        deadline, waits, doubt = time.monotonic() + timeout, pauses(0.1, 5), None
        patience, headers = min(timeout, _LONGEST_WAIT), None if key is None else {"Idempotency-Key": key}
        while not (answer := await self._wire.send(method, path, patience, headers, **options)).is_ok:
            doubt = answer if answer.may_have_written else doubt
            pause = _pause(answer, waits)
            if answer.is_definite or time.monotonic() + pause >= deadline:
                if doubt and answer.status != 409:  # That is the gateway's word on how things stand now.
                    raise doubt.error(ResultUnknown, key) from (None if doubt is answer else answer.error())
                raise answer.error(key=key)
            await asyncio.sleep(pause)
        return answer.json

    async def _call(
        self,
        method: str,
        path: str,
        timeout: float = _CALL_TIMEOUT,
        headers: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Answer:
        """Only a 429 is tried again: the gateway has already made a query's second attempt."""
        deadline, waits = time.monotonic() + timeout, pauses(0.1, 5)
        while not (answer := await self._wire.send(method, path, timeout, headers, **options)).is_ok:
            pause = _pause(answer, waits)
            if answer.status != 429 or time.monotonic() + pause >= deadline:
                raise answer.error()
            await asyncio.sleep(pause)
        return answer


def _pause(answer: Answer, waits: Iterator[float]) -> float:
    return max(answer.retry_after, next(waits) * random.uniform(0.5, 1))


def _is_manual(operation: str, body: Mapping[str, Any]) -> bool:
    """Whether it moves a robot or a camera by hand. A stop does not."""
    return operation in ("controlDog", "cameraCtrl") and not action_of(operation, body).stop
