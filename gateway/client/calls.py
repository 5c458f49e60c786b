"""Calls to the gateway, and when each kind is tried again. The client's other methods are made of these."""

import asyncio
import random
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

from gateway.client.errors import BusinessError, GatewayError, keyed
from gateway.client.outcome import Outcome
from gateway.client.paging import walk
from gateway.client.record import Record
from gateway.client.wire import Answer, Wire, line, pauses
from policies.classification import COMMANDS, action_of

Json = dict[str, Any]
T = TypeVar("T")
R = TypeVar("R", bound=Record)

DOWNLOAD = "result/resource"
CALL_TIMEOUT = 30.0
COMMAND_TIMEOUT = 300.0
"""Longer than it takes the gateway, with its defaults, to clear a command twice."""
_MAX_UNFINISHED = 10_000
_BY_HAND = ("controlDog", "cameraCtrl")
_MANUAL_TIMEOUT = 3.0
_LONGEST_WAIT = 9.0
_GRACE = 2.0
"""Seconds that an answer gets beyond the wait that the gateway was asked for."""


class Calls:
    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        self._first_tries: dict[str, float] = {}
        """When each key that has no definite answer yet was first tried."""

    async def query(
        self, operation: str, body: Mapping[str, Any] | None = None, *, max_age: float = 0
    ) -> Any:
        """The `data` of one of the platform's queries, such as `dogPage`. It may be up to `max_age` old."""
        if operation in COMMANDS:
            raise ValueError(f"{operation} is a command: use command()")
        if operation == DOWNLOAD:
            raise ValueError(f"{operation} gives a file: use download()")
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
        is_stop = action_of(operation, body).stop
        key = _option("key", key, is_stop)
        options = {
            "Not-After": _option("not_after", not_after, is_stop),
            "Repeat-Of": _option("repeat_of", repeat_of or None, is_stop),
            "Stop-After": stop_after,
        }
        headers = {name: str(value) for name, value in options.items() if value is not None}
        if timeout is None:
            timeout = _MANUAL_TIMEOUT if operation in _BY_HAND and not is_stop else COMMAND_TIMEOUT
        return await self._command(operation, dict(body), headers, timeout=timeout, key=key)

    async def _command(
        self, operation: str, body: Json, headers: dict[str, str], *, timeout: float, key: str | None = None
    ) -> Outcome:
        with keyed(key) as key:
            headers = headers | {"Idempotency-Key": key, "X-Request-Id": str(uuid.uuid4())}
            answer, doubt = await self._until_definite(operation, body, headers, timeout)
        if doubt:
            raise doubt.doubt(key) from _obstacle(answer)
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
            names_entry = "X-Ledger-Id" in answer.headers
            if names_entry and answer.is_definite:
                self._first_tries.pop(key, None)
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

    async def _read(self, operation: str, body: Json, read: Callable[[Any], T], max_age: float) -> T:
        return read(await self.query(operation, body, max_age=max_age))

    async def _required(
        self, operation: str, body: Json, read: Callable[[Any], T | None], max_age: float
    ) -> T:
        """A platform may answer a code that it does not know with a refusal, or with no data. Both raise."""
        if (data := await self._read(operation, body, read, max_age)) is None:
            raise BusinessError(f"The platform has nothing for {operation} with {body}")
        return data

    async def _rows(self, operation: str, body: Json, row: type[R], keys: Sequence[str]) -> AsyncIterator[R]:
        async for fields in walk(
            lambda number, size: self.query(operation, body | {"pageNo": number, "pageSize": size}), keys
        ):
            yield row(fields)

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
                    raise doubt.doubt(key) from _obstacle(answer)
                raise answer.error(key=key)
            await asyncio.sleep(pause)
        return answer.json

    async def _call(
        self,
        method: str,
        path: str,
        timeout: float = CALL_TIMEOUT,
        headers: Mapping[str, str] | None = None,
        *,
        if_unknown: str = "",
        **options: Any,
    ) -> Answer:
        """Only a 429 is tried again: the gateway has already made a query's second attempt.

        `if_unknown` is the advice for a lost answer, where the call cannot simply be made again.
        """
        deadline, waits = time.monotonic() + timeout, pauses(0.1, 5)
        while not (answer := await self._wire.send(method, path, timeout, headers, **options)).is_ok:
            pause = _pause(answer, waits)
            if answer.status != 429 or time.monotonic() + pause >= deadline:
                raise (
                    answer.doubt(None, if_unknown)
                    if if_unknown and answer.may_have_written
                    else answer.error()
                )
            await asyncio.sleep(pause)
        return answer


def given(fields: Mapping[str, object]) -> Json:
    """A body from a typed method's arguments, without those that were left out."""
    return {name: _plain(value) for name, value in fields.items() if value is not None}


def _plain(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, str | int | float):
        return value
    return [_plain(each) for each in value] if isinstance(value, Iterable) else str(value)


def _obstacle(last: Answer) -> GatewayError | None:
    """A refusal that ended the tries of a write in doubt, such as a revoked token."""
    return last.error() if last.is_definite and not last.is_ok else None


def _pause(answer: Answer, waits: Iterator[float]) -> float:
    return max(answer.retry_after, next(waits) * random.uniform(0.5, 1))


def _option(name: str, value: str | datetime | None, is_stop: bool) -> str | None:
    """A command's option as a header's text. A stop goes without one that is flawed."""
    try:
        if not isinstance(value, datetime):
            return None if value is None else line(name, value)
        if not value.tzinfo:
            raise ValueError(f"{name} needs a time zone")
        return value.isoformat()
    except ValueError:
        if is_stop:
            return None
        raise
