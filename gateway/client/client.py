"""The client for asyncio: patrols, downloads and the gateway's own API, beside the platform's operations."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from ssl import SSLContext
from typing import Any, Literal, Self
from urllib.parse import quote
from weakref import WeakSet

import aiohttp

from gateway.client.calls import CALL_TIMEOUT, DOWNLOAD, Json
from gateway.client.commands import Commands
from gateway.client.drive import Drive
from gateway.client.errors import BusinessError, GatewayError, keyed
from gateway.client.files import name_for, save
from gateway.client.jwk import Jwk, key_field
from gateway.client.queries import Queries
from gateway.client.record import many, text
from gateway.client.run import Run, read_results
from gateway.client.stream import EventStream, Status
from gateway.client.views import DriveView, EntryDetail, LockoutDetail, LockoutView, TaskResult
from gateway.client.wire import Wire, bare, line, pieces

_DRIVE_TIMEOUT = 10.0
"""To begin, stop or end a drive. Someone is waiting, and the gateway stops a silent robot by itself."""
_DOWNLOAD_SILENCE = 120.0
"""The gateway's second attempt is silent while it reads past what the first has sent."""
_FILE_KINDS = {"map": 1, "result": 2}


class Client(Queries, Commands):
    """`async with Client(url, token) as gateway:`. Times are in seconds.

    Give `ssl` for a private CA, or a `session` of your own for a proxy. That is left open.
    """

    def __init__(
        self,
        url: str,
        token: str,
        *,
        session: aiohttp.ClientSession | None = None,
        ssl: SSLContext | None = None,
    ) -> None:
        super().__init__(Wire(url, token, session, ssl))
        self._steering = WeakSet[Drive]()
        """The drives that were begun for a block."""

    def __repr__(self) -> str:
        return f"<Client of {self._wire.url}>"

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Close it, after stopping any robot that a `drive` block is still steering."""
        stops = [drive.close() for drive in self._steering if not drive.is_closed]
        try:
            await asyncio.gather(*stops, return_exceptions=True)
        finally:
            await self._wire.close()

    async def patrol(
        self,
        template: str,
        *,
        key: str | None = None,
        timeout: float | None = None,
        not_after: datetime | None = None,
        repeat_of: str | None = None,
    ) -> Run:
        """Start a run of a template, as `command` would. The same `key` gives the same run, and no second one."""
        outcome = await self.issue_task(
            template, key=key, timeout=timeout, not_after=not_after, repeat_of=repeat_of
        )
        return Run(self._call, outcome.data, outcome)

    def run(self, code: str) -> Run:
        """A run that has been started already, by its `taskExecuteCode`."""
        return Run(self._call, bare("code", code))

    async def download(
        self,
        file: Mapping[str, Any] | str,
        folder: str | os.PathLike[str],
        *,
        kind: Literal["result", "map"] = "result",
    ) -> Path:
        """Save one of a result's `files`, or a path on the platform, in `folder`. Returns where it is.

        It appears only when it is whole, and replaces nothing: beside another of its name it gets a longer one.
        """
        path = file if isinstance(file, str) else text(file.get("filePath")) or ""
        body, target = {"filePath": path, "type": _FILE_KINDS[kind]}, Path(folder).expanduser()  # noqa: ASYNC240
        answer = await self._call("POST", f"/remoteApi/{DOWNLOAD}", _DOWNLOAD_SILENCE, file=True, json=body)
        if not answer.file:
            answer.data()  # Raises for a refusal.
            raise BusinessError(f"The platform answered without the file {path}")
        async with answer.file:
            return await save(pieces(answer.file), target, name_for(path))

    async def entry(self, ledger_id: str, *, wait: float = 0) -> EntryDetail:
        """A ledger entry with its history, after waiting up to `wait` for it to be resolved."""
        path = f"/v1/ledger/{quote(ledger_id, safe='')}"
        return EntryDetail(
            (await self._call("GET", path, wait + CALL_TIMEOUT, {"Prefer": f"wait={wait}"})).json
        )

    async def results(self, task_execute_code: str) -> list[TaskResult]:
        """What is known just now of an execution's results, one for each point. `Run.results` waits for all."""
        return (await read_results(self._call, bare("task_execute_code", task_execute_code)))[0]

    async def place_lockout(
        self,
        robot: str | None,
        reason: str,
        *,
        stop: bool = False,
        key: str | None = None,
        timeout: float = CALL_TIMEOUT,
    ) -> LockoutDetail:
        """Hold a robot, or with None the whole site. Read the answer's `not_held` and `warnings`.

        It is retried with one key, which gives the same lockout for as long as that is in force.
        """
        body = {"robot": robot, "reason": reason, "stop": stop}
        with keyed(key and line("key", key)) as key:
            return LockoutDetail(await self._write("POST", "/v1/lockouts", timeout, key, json=body))

    async def lockouts(self, *, released: bool = False) -> list[LockoutView]:
        """Those in force, newest first, and on request the latest released ones after them."""
        query = {"released": str(released).lower()}
        return many(LockoutView._of)((await self._call("GET", "/v1/lockouts", params=query)).json["items"])

    async def release_lockout(self, lockout_id: str, *, timeout: float = CALL_TIMEOUT) -> None:
        await self._write("DELETE", f"/v1/lockouts/{quote(lockout_id, safe='')}", timeout)

    @asynccontextmanager
    async def lockout(
        self, robot: str | None, reason: str, *, stop: bool = False, key: str | None = None
    ) -> AsyncIterator[LockoutDetail]:
        """A lockout for the length of a block. An exception leaves it in force, since the work may not be over."""
        placed = await self.place_lockout(robot, reason, stop=stop, key=key)
        try:
            yield placed
        except BaseException as error:
            error.add_note(f"Lockout {placed.id} stays in force.")
            raise
        try:
            await self.release_lockout(placed.id)
        except BaseException as error:
            error.add_note(f"Lockout {placed.id} may still be in force.")
            raise

    async def begin_drive(self, robot: str) -> Drive:
        """Take a robot's manual motion, in place of any drive that you have of it."""
        begun = await self._write("POST", "/v1/drives", _DRIVE_TIMEOUT, json={"robot": robot})
        send_stop = partial(self._command, "controlDog", timeout=_DRIVE_TIMEOUT)
        return Drive(begun["id"], begun["robot"], self._wire, send_stop, self.end_drive)

    async def drives(self) -> list[DriveView]:
        """Those under way, newest first."""
        return many(DriveView._of)((await self._call("GET", "/v1/drives")).json["items"])

    async def end_drive(self, drive_id: str) -> None:
        """End a drive of yours, or as an operator anyone's. The robot is stopped a second after its last step."""
        await self._write("DELETE", f"/v1/drives/{quote(drive_id, safe='')}", _DRIVE_TIMEOUT)

    @asynccontextmanager
    async def drive(self, robot: str) -> AsyncIterator[Drive]:
        """A drive for the length of a block. However that is left, the robot is stopped and the drive ended."""
        self._steering.add(drive := await self.begin_drive(robot))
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
        body = {"url": url, "types": wanted, **sealed}
        advice = "If GET /v1/webhooks lists it, delete it before you make another: its secret is lost."
        return (await self._call("POST", "/v1/webhooks", if_unknown=advice, json=body)).json

    async def replace_webhook_key(self, webhook_id: str, public_key: Jwk) -> None:
        """Have a sealed webhook's events sealed for another key, also those that wait."""
        await self._call("PUT", f"{_webhook(webhook_id)}/key", json=key_field(public_key))

    async def recover_webhook(self, webhook_id: str, *, accept_gap: bool = False) -> int:
        """Make it `ready`. Returns how many events wait for it."""
        path = f"{_webhook(webhook_id)}/recover"
        return int((await self._call("POST", path, json={"acceptGap": accept_gap})).json["pendingCount"])

    async def rotate_webhook(self, webhook_id: str, *, overlap: int = 24 * 3600) -> str:
        """Returns its new secret, or signing key. The earlier ones sign too for `overlap` seconds."""
        path, advice = f"{_webhook(webhook_id)}/rotate", "Rotate it again, for a secret that you know."
        rotated = (await self._call("POST", path, if_unknown=advice, json={"overlap": overlap})).json
        return str(rotated["secret"] or rotated["signingKey"])

    async def delete_webhook(self, webhook_id: str) -> None:
        advice = "Call again: NOT_FOUND then means that it is gone."
        await self._call("DELETE", _webhook(webhook_id), if_unknown=advice)


def _webhook(webhook_id: str) -> str:
    return f"/v1/webhooks/{quote(webhook_id, safe='')}"
