"""What a person can do about an alert: send the stop that it asks for, and acknowledge it."""

from collections.abc import Collection
from typing import NamedTuple

from policies.command import Command
from policies.entry import Alert, Change, Entry, say
from policies.verdicts import VerdictRefused

ACKNOWLEDGED = say("An operator acknowledged its alerts.")
"""The store knows an acknowledgement by this sentence, so it cannot be reworded."""
_ASK_FOR_A_STOP = (Alert.MAY_FOLLOW_STOP, Alert.STOP_AFTER_FAILED, Alert.STOP_FAILED)


class Raised(NamedTuple):
    """An open alert."""

    entry: Entry
    alert: Alert
    reason: str
    detail: str | None
    at: float
    step: int
    """Its place in the entry's history, from 1."""


def on_acknowledgement(
    entry: Entry, open_: Collection[Raised], *, operator: str, note: str, through: int | None
) -> Change:
    """The step that closes an entry's open alerts. Its operator has read the history `through` that step."""
    if not open_:
        raise VerdictRefused(say("The entry has no open alert."), entry)
    if through is not None and any(raised.step > through for raised in open_):
        raise VerdictRefused(say("A new alert has come meanwhile. Read it, and acknowledge again."), entry)
    return Change(entry.state, f"operator:{operator}", ACKNOWLEDGED, note)


def stop_for(command: Command) -> Command | None:
    """The stop that ends what a command sets going. For a stop, it is that stop again."""
    code = command.codes[0]
    match command.action:
        case "camera_start" | "camera_other" | "go_to" | "move" | "robot_other":
            return command.matching_stop()
        case "charge" | "charge_other":
            return Command.of("chargeCtrl", {"dogCode": code, "command": "2"})
        case "resume" | "task_other":
            return Command.pause(code)
        case "issue" | "enable":
            return Command.of("switchTaskModelStatus", {"taskCode": code, "isEnable": 0})
    return command if command.is_stop else None


def calls_for_stop(entry: Entry, alerts: Collection[Alert]) -> bool:
    """Whether a person should be offered that stop, given the entry's open alerts."""
    command = entry.command
    may_be_moving = command.moves_equipment and (entry.is_unresolved or bool(alerts))
    is_asked = any(alert in _ASK_FOR_A_STOP for alert in alerts)
    return stop_for(command) is not None and (may_be_moving or is_asked)
