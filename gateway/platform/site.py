"""The read-only port that confirmers look through, and the pace at which they may."""

import asyncio
import re
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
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
from gateway.platform.sharing import SharedReads
from gateway.platform.worker import QUICK
from gateway.settings import LimitSettings
from policies.catalogue import OPERATIONS, Kind
from policies.classification import Fields
from policies.envelopes import code_of, said
from policies.freshness import SHORTEST_HOLD
from policies.validation import Invalid, validate

_LONGEST_HOLD = 0.1
"""How long a look waits to share a read. It is short, since a look has several reads and one time limit."""
_GIVE_WAY = 0.05
"""How long a background read stands back while callers are being served. Bounded, so that none starves."""
_MASKED_NAME = re.compile(rb'"(?:code|name|\w+(?:Code|Name))"\s*:\s*"(?:[^"\\]|\\.)*?' + REDACTED.encode())
"""A confirmer would not recognise that row, and could take it for absent."""


class Reads:
    """Confirmation reads: shared, and capped, with half of the cap kept for those that someone awaits.

    The others are paced, so that a platform that has just come back is not flooded.
    Each lane shares by itself, so that none waits in a slower one's queue. No earlier answer is ever used.
    """

    def __init__(self, platform: Platform, limits: LimitSettings) -> None:
        self._platform = platform
        self.set_limits(limits)
        self._next_at = 0.0
        self.worker = platform.worker
        saved = platform.metrics.reads_saved.labels("confirmers")
        self._lanes: dict[Lane, SharedReads[bytes]] = {
            Lane.BASELINE: SharedReads(SHORTEST_HOLD, saved),
            Lane.AWAITED: SharedReads(_LONGEST_HOLD, saved, lambda: self._all),
            Lane.BACKGROUND: SharedReads(_LONGEST_HOLD, saved, self._background_turn),
        }

    def set_limits(self, limits: LimitSettings) -> None:
        """Reads that are under way or waiting end under the limits that they met."""
        self._all = asyncio.Semaphore(limits.confirmation_reads)
        self._background = asyncio.Semaphore(limits.confirmation_reads // 2)
        self._gap = 1 / limits.confirmation_rate

    async def read(self, path: str, fields: Fields, lane: Lane) -> bytes:
        """The body of a read that began after this call."""

        async def read(_: float) -> bytes:
            return (await self._platform.read(path, fields, f"confirm-{uuid.uuid4()}")).body

        return await self._lanes[lane].get((path, orjson.dumps(fields)), read)

    @asynccontextmanager
    async def _background_turn(self) -> AsyncIterator[None]:
        async with self._background:
            now = asyncio.get_running_loop().time()
            at = max(self._next_at, now)
            self._next_at = at + self._gap
            await asyncio.sleep(max(at - now, _GIVE_WAY if self._platform.callers_waiting else 0))
            async with self._all:
                yield

    async def close(self) -> None:
        for lane in self._lanes.values():
            await lane.close()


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
            valid = validate(declared.request, fields).as_sent()
            worker = self._reads.worker
            body = public = await self._reads.read(operation, valid, self._lane)
            if operation == "streamPage":
                public = await worker.take_apart(without_camera_secrets, body)
            reply = await worker.take_apart(envelopes.parse, public, inline=QUICK)
            masked_names = await worker.scan(_MASKED_NAME.findall, body) if REDACTED.encode() in body else []
        except (Invalid, PlatformError) as error:
            failure = NoEvidence(f"{operation}: {error}")
            failure.status = error.status if isinstance(error, PlatformError) else None
            raise failure from None
        match said(reply):
            case True if masked_names:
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
