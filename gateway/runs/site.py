"""The platform's queries on callers' behalf, in the form that the confirmers' searches take."""

import uuid
from dataclasses import dataclass
from typing import Any

from confirmers import Refused
from confirmers.settings import ConfirmSettings
from gateway.platform import envelopes
from gateway.platform.queries import Queries
from gateway.platform.worker import QUICK, Worker
from policies.envelopes import code_of, said


@dataclass(slots=True)
class CallersSite:
    """It uses the callers' connections, so no flood starves a confirmer. A `PlatformError` passes as it is."""

    _queries: Queries
    _worker: Worker
    settings: ConfirmSettings
    reads: int = 0
    """How many it has made."""

    async def query(self, operation: str, **fields: Any) -> Any:
        self.reads += 1
        reading, _ = await self._queries.answer(
            operation, fields, f"run-{uuid.uuid4()}", retry=True, max_age=0, camera_secrets=False
        )
        reply = await self._worker.take_apart(envelopes.parse_as_text, reading.body, inline=QUICK)
        if not said(reply):
            raise Refused(f"{operation} was refused, with code {code_of(reply)}")
        return reply.get("data")

    async def camera(self, code: str) -> None:
        """Runs need none."""
