"""The read-only port that confirmers look through, and the pace at which they may."""

import asyncio
import re
import uuid
from dataclasses import dataclass
from typing import Any

import orjson

from confirmers import CameraStatus, NoEvidence, Refused
from confirmers.settings import ConfirmSettings
from gateway.commands.ports import Lane
from gateway.masking import REDACTED
from gateway.platform import envelopes
from gateway.platform.camera_secrets import without_camera_secrets
from gateway.platform.cameras import Cameras
from gateway.platform.client import Platform
from gateway.platform.errors import PlatformError
from gateway.tasks import Tasks
from policies.catalogue import OPERATIONS, Kind
from policies.classification import Fields
from policies.envelopes import code_of, said
from policies.validation import Invalid, validate

_GIVE_WAY = 0.05
"""How long a background read stands back while callers are being served. Bounded, so that none starves."""
_MASKED_NAME = re.compile(rb'"(?:code|name|\w+(?:Code|Name))"\s*:\s*"(?:[^"\\]|\\.)*?' + REDACTED.encode())
"""A confirmer would not recognise that row, and could take it for absent."""


class Reads:
    """Confirmation reads: capped, with half of the cap kept for those that someone awaits."""

    def __init__(self, platform: Platform, limit: int) -> None:
        self._platform = platform
        self._all = asyncio.Semaphore(limit)
        self._background = asyncio.Semaphore(limit // 2)
        self._queued: dict[bytes, asyncio.Task[bytes]] = {}
        self._tasks = Tasks(PlatformError)

    async def read(self, path: str, fields: Fields, lane: Lane) -> bytes:
        """Equal reads are shared only while queued: one that has begun may be older than the question."""
        if lane is Lane.BASELINE:
            return await self._read(path, fields)
        name = orjson.dumps([lane.name, path, fields])
        if name not in self._queued:
            queue = self._in_background if lane is Lane.BACKGROUND else self._in_turn
            self._queued[name] = self._tasks.spawn(queue(name, path, fields))
        return await asyncio.shield(self._queued[name])

    async def _in_background(self, name: bytes, path: str, fields: Fields) -> bytes:
        async with self._background:
            if self._platform.callers_waiting:
                await asyncio.sleep(_GIVE_WAY)
            return await self._in_turn(name, path, fields)

    async def _in_turn(self, name: bytes, path: str, fields: Fields) -> bytes:
        async with self._all:
            del self._queued[name]
            return await self._read(path, fields)

    async def _read(self, path: str, fields: Fields) -> bytes:
        return (await self._platform.read(path, fields, f"confirm-{uuid.uuid4()}")).body

    async def close(self) -> None:
        await self._tasks.close()


@dataclass(frozen=True, slots=True)
class PlatformSite:
    _reads: Reads
    _cameras: Cameras
    _lane: Lane
    settings: ConfirmSettings

    async def query(self, operation: str, **fields: Any) -> Any:
        declared = OPERATIONS.get(operation)
        if declared is None or declared.kind is not Kind.QUERY:
            raise NoEvidence(f"{operation} is not one of the platform's queries.")
        try:
            valid = validate(declared.request, fields).model_dump(by_alias=True, exclude_none=True)
            body = await self._reads.read(operation, valid, self._lane)
            reply = envelopes.parse(without_camera_secrets(body) if operation == "streamPage" else body)
        except (Invalid, PlatformError) as error:
            failure = NoEvidence(f"{operation}: {error}")
            failure.status = error.status if isinstance(error, PlatformError) else None
            raise failure from None
        match said(reply):
            case True if REDACTED.encode() in body and _MASKED_NAME.search(body):
                raise NoEvidence(
                    f"{operation}: A name or code holds the gateway's credential. Change one of them."
                )
            case True:
                return reply.get("data")
            case False:
                refused = Refused(f"{operation}: The platform answered with a failure envelope.")
                refused.code = code_of(reply)
                raise refused
        raise NoEvidence(f"{operation}: The platform's reply says neither success nor failure.")

    async def camera(self, code: str) -> CameraStatus | None:
        return await self._cameras.status(code)
