"""A drive: one caller's sole right to steer a robot, which it keeps by sending steps."""

from dataclasses import dataclass, field
from typing import Literal

from policies.call import Call, Intent
from policies.entry import GATEWAY, Entry
from policies.lockouts import Lockout
from policies.robots import Robots, may_include, named_by
from policies.timing import DRIVE_SILENCE

Ending = Literal["ended", "replaced", "silence", "lockout", "stop", "restart"]
"""`ended` by its driver or an operator, `replaced` by its driver's next drive, or by what the name says."""


@dataclass(slots=True, eq=False)
class Drive:
    id: str
    robot: str
    driver: str
    began_at: float
    ended_at: float | None = None
    ended_by: str | None = None
    ending: Ending | None = None
    # The rest is not stored, since no drive outlives the instance's hold on the ledger.
    sequence: int = -1
    """The highest that has arrived."""
    heard_at: float = 0
    last_sent: str = ""
    """The id of the last step to have left."""
    round_trip: float = 0
    """How long the platform took over the last step that it answered."""

    @property
    def silent_at(self) -> float:
        return max(self.began_at, self.heard_at) + DRIVE_SILENCE

    def is_live(self, now: float) -> bool:
        return self.ended_at is None and now < self.silent_at

    def covers(self, robots: Robots) -> bool:
        return may_include(robots, self.robot)

    def has_let_pass(self, start: Entry) -> bool:
        """Whether an issue or resume is another caller's and was admitted meanwhile, and so is another robot's."""
        is_meanwhile = self.began_at < start.created_at < min(self.ended_at or self.silent_at, self.silent_at)
        return is_meanwhile and start.caller != self.driver

    def end(self, ending: Ending, by: str, now: float) -> None:
        if self.ended_at is None:
            is_late = now >= self.silent_at and ending != "restart"
            self.ending, self.ended_by = ("silence", GATEWAY) if is_late else (ending, by)
            self.ended_at = now


@dataclass(slots=True)
class Drives:
    """Those under way, and those that have just ended. Part of `LedgerState`."""

    by_id: dict[str, Drive] = field(default_factory=dict)

    def live(self, now: float) -> list[Drive]:
        return [drive for drive in self.by_id.values() if drive.is_live(now)]

    def own(self, intent: Intent) -> Drive | None:
        """The drive that a command names, if it is its caller's and for its robot."""
        drive = self.by_id.get(intent.drive or "")
        is_own = drive and drive.driver == intent.caller and drive.covers(named_by(intent.command) or ())
        return drive if is_own else None

    def hear(self, call: Call) -> None:
        """Count a call of a drive as it arrives. A stop's sequence outranks the steps that are still on their way.

        A stop that names no drive of its own goes all the same, without one.
        """
        intent, now = call.intent, call.arrived_at
        if (drive := self.own(intent)) and drive.is_live(now):
            drive.heard_at, drive.sequence = now, max(drive.sequence, intent.sequence)
        elif not drive and intent.command.is_stop:
            call.intent = intent._replace(drive=None, dropped=(*intent.dropped, "Drive-Id"))

    def note_leaving(self, step: Entry) -> None:
        if step.is_step and (drive := self.by_id.get(step.drive or "")):
            drive.last_sent = step.id

    def is_followed(self, entry: Entry) -> bool:
        """Whether a later step of its drive has left."""
        return (drive := self.by_id.get(entry.drive or "")) is not None and drive.last_sent > entry.id

    def note_reply(self, step: Entry) -> None:
        if (drive := self.by_id.get(step.drive or "")) and step.sent_at and step.ended_at and step.reply:
            drive.round_trip = step.ended_at - step.sent_at

    def note_lockout(self, lockout: Lockout, now: float) -> None:
        """A lockout ends the drives of the robots that it holds."""
        for drive in self.live(now):
            if lockout.covers((drive.robot,)):
                drive.end("lockout", lockout.placed_by, now)

    def note_stop(self, stop: Entry, robots: Robots, now: float) -> None:
        """Another caller's stop ends a drive. The driver's own and the gateway's do not."""
        for drive in self.by_id.values():
            is_anothers = stop.caller != drive.driver and not stop.is_gateways_own
            if is_anothers and stop.created_at > drive.began_at and drive.covers(robots or ()):
                drive.end("stop", stop.caller, now)


def key_of(drive: str, sequence: int) -> str:
    return f"drive:{drive}:{sequence}"
