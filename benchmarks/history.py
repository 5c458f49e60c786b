"""Filling a ledger with 80 days of settled commands, each with its history and event, and a dozen open ones."""

import asyncio
import uuid
from pathlib import Path

from gateway.clock import Clock, new_id
from gateway.commands.ports import Step
from gateway.store.database import Database
from gateway.store.entry_rows import events_of, rows_of
from gateway.store.schema import migrate
from gateway.store.writer import NewEvent, Row, Writer
from policies.call import Call, Intent
from policies.command import Command
from policies.delivery import Delivery, on_delivery, on_opening
from policies.timing import Timing

_SPAN = 80 * 24 * 3600
_OPEN = 12
_AT_ONCE = 5000
_TIMING = Timing()


def _command(number: int, at: float, *, lost: bool) -> tuple[list[Row], list[NewEvent]]:
    if lost or number % 2:
        robot = f"LOST-{number}" if lost else f"DOG-{number % 101}"
        command = Command.of(
            "controlDog", {"dogCode": robot, "type": 2, "command": 1, "value": "0.3", "speed": 1}
        )
    else:
        command = Command.of("ptzReset", {"cameraCode": f"CAM-{number % 101}"})
    intent = Intent(command=command, caller=f"service-{number % 7}", key=str(uuid.uuid4()))
    call = Call(intent=intent, request_id=str(uuid.uuid4()), arrived_at=at, wait=0)
    entry = call.open(new_id(at), at, None, answered=not lost)
    acknowledged = Delivery(at, None, 200, {"success": True, "code": 200, "msg": "OK", "data": None})
    change = on_delivery(entry, Delivery(at, "CONNECTION_LOST") if lost else acknowledged, _TIMING)
    ended = Step(entry, entry.after(change, at), change, at)
    rows = [*rows_of(Step(None, entry, on_opening(entry), at)), *rows_of(ended)]
    if not lost:  # Its scope is taken, then freed.
        rows = [
            (statement, values) for statement, values in rows if values.keys().isdisjoint(("scope", "holder"))
        ]
    return rows, list(events_of(ended))


async def fill(ledger: Path, count: int) -> None:
    database, clock = Database(f"sqlite:///{ledger}"), Clock()
    await migrate(database)
    writer, start = Writer(database, clock), clock.now() - _SPAN
    await writer.begin_epoch()
    writing = asyncio.create_task(writer.run())
    for first in range(0, count, _AT_ONCE):
        numbers = range(first, min(first + _AT_ONCE, count))
        commands = [_command(n, start + _SPAN * n / count, lost=n >= count - _OPEN) for n in numbers]
        await writer.write(
            [row for rows, _ in commands for row in rows], [e for _, events in commands for e in events]
        )
    writer.end_epoch("it is full")
    await writing
    await database.close()
