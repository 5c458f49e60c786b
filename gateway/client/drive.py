"""Steering a robot: steps that are tried once, and a stop that is retried."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from gateway.client.errors import DriveEnded
from gateway.client.outcome import Outcome
from gateway.client.wire import Wire
from policies.classification import action_of

_STEP_TIMEOUT = 3.0
"""A step waits in the gateway for about a second at most, and for another on the platform."""


@dataclass(frozen=True, slots=True)
class Step:
    """What became of a step. None is sent again: go on with the next."""

    sequence: int
    status: Literal["accepted", "superseded", "unanswered"]
    """`superseded` by a newer step or a stop. Unless it is `accepted`, it may or may not have moved the robot."""
    ledger_id: str | None


class Drive:
    """From `Client.drive` or `Client.begin_drive`. Its calls may overlap: the one that began last wins."""

    def __init__(
        self,
        drive_id: str,
        robot: str,
        wire: Wire,
        send_stop: Callable[[dict[str, Any], dict[str, str]], Awaitable[Outcome]],
        end: Callable[[str], Awaitable[None]],
    ) -> None:
        self.id = drive_id
        self.robot = robot
        self._wire = wire
        self._send_stop = send_stop
        self._end = end
        self._sequences = itertools.count(1)
        self._closing: asyncio.Task[None] | None = None

    @property
    def is_closed(self) -> bool:
        """Whether `close` has run to its end, well or badly."""
        return self._closing is not None and self._closing.done()

    async def step(self, command: int, value: float | str) -> Step:
        """Try a move once: 1/2 forward/back, 3/4 turn, 11/12 side step. `value` is its amplitude, within ±0.6."""
        body = self._motion(command) | {"value": value}
        if action_of("controlDog", body).name != "move":
            raise ValueError(f"{command!r} is no move: use stop(), or Client.command()")
        if self._closing:
            raise DriveEnded("DRIVE_ENDED: You have closed that drive.", code="DRIVE_ENDED")
        headers = self._headers(sequence := next(self._sequences))
        answer = await self._wire.send("POST", "/remoteApi/controlDog", _STEP_TIMEOUT, headers, json=body)
        ledger_id = answer.headers.get("X-Ledger-Id")
        if answer.may_have_acted:
            return Step(sequence, "unanswered", ledger_id)
        if answer.json.get("code") == "SUPERSEDED":
            return Step(sequence, "superseded", ledger_id)
        answer.data()  # Raises for every other refusal.
        return Step(sequence, "accepted", ledger_id)

    async def stop(self) -> Outcome:
        """Cancel motion, retrying until the answer is definite. It outranks earlier steps, and the drive goes on."""
        return await self._send_stop(self._motion(0), self._headers(next(self._sequences)))

    async def close(self) -> None:
        """Stop the robot, and end the drive even if that fails. Neither a step nor a cancellation comes between."""
        closing = self._closing
        if closing is None or (closing.done() and (closing.cancelled() or closing.exception())):
            closing = self._closing = asyncio.create_task(self._stop_and_end())
        await asyncio.shield(closing)

    async def _stop_and_end(self) -> None:
        try:
            await self.stop()
        finally:
            await self._end(self.id)

    def _motion(self, command: int) -> dict[str, Any]:
        return {"dogCode": self.robot, "type": 2, "command": command}

    def _headers(self, sequence: int) -> dict[str, str]:
        return {"Drive-Id": self.id, "Drive-Sequence": str(sequence)}
