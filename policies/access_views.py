"""Lockouts and drives as callers see them, in answers and events."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from policies.drives import Drive, Ending
from policies.entry import Entry, say
from policies.lockouts import Lockout
from policies.states import State
from policies.views import EntrySummary, View, moment

NOT_PHYSICAL = say(
    "This is no physical lockout. The platform's own pages, its plans and a remote control can still move the robot."
)
GOES_ON = say("A trip or a run that is under way goes on. A return to the charger goes on even with stop.")
MAY_MOVE = say(
    "Terminating a run or cancelling a return may itself move the robot, to its charger or on to its next run."
)
NOT_ASKED = say("The platform could not be asked, so its runs and plans are not listed.")
NOT_STOPPED = say("Not every stop has been acknowledged. The gateway goes on trying.")
BY_LISTING = {
    None: say(
        "The platform could not be asked whether it has this robot. Until it can, no robot gets a command."
    ),
    False: say("The platform has no one robot of this code or name, so it holds every robot. Place it anew."),
}


class LockoutView(View):
    id: str
    robot: str | None = Field(description="Null covers the whole site")
    reason: str
    placed_by: str
    placed_at: datetime
    stop: bool
    released_by: str | None
    released_at: datetime | None
    is_listed: bool | None = Field(
        description="Whether the platform has the robot. Unless true, it holds all"
    )
    breaches: list[str] = Field(description="The runs that the robot has begun in spite of it")

    @classmethod
    def of(cls, lockout: Lockout, **more: object) -> Self:
        released_at = lockout.released_at and moment(lockout.released_at)
        times = {"placed_at": moment(lockout.placed_at), "released_at": released_at}
        return cls.model_validate(lockout._asdict() | times | more)


class LockoutList(View):
    items: list[LockoutView]


class BriefEntry(View):
    """As much of a ledger entry as any caller may know."""

    id: str
    state: State
    operation: str
    action: str
    target: str

    @classmethod
    def of(cls, entry: Entry) -> Self:
        return cls.model_validate(EntrySummary.of(entry), from_attributes=True)


class OpenRun(View):
    code: str
    name: str | None
    robots: list[str] | None
    status: Literal["queued", "running", "paused"]


class Plan(View):
    code: str | None
    name: str | None
    robots: list[str]
    schedule: str | None = Field(description="In the platform's words")


class NotHeldView(View):
    """What can still move the robot."""

    commands: list[BriefEntry] = Field(description="On the wire, or with a result that is not known")
    runs: list[OpenRun] = Field(description="Under way, or queued for the next two days")
    plans: list[Plan] = Field(description="Templates that the platform starts by itself")
    incomplete: bool = Field(description="The platform could not be asked for its runs and plans")


class LockoutDetail(LockoutView):
    not_held: NotHeldView | None = Field(description="Null once it is released")
    stops: list[BriefEntry] = Field(description="When it is placed with `stop`: those sent so far")
    warnings: list[str]


class Breach(LockoutView):
    """The `data` of a `lockout.breached` event."""

    run: str


class DriveView(View):
    id: str
    robot: str
    driver: str
    began_at: datetime
    ended_at: datetime | None
    ended_by: str | None
    ending: Ending | None = Field(description="Why it ended")

    @classmethod
    def of(cls, drive: Drive) -> Self:
        return cls(
            id=drive.id,
            robot=drive.robot,
            driver=drive.driver,
            began_at=moment(drive.began_at),
            ended_at=None if drive.ended_at is None else moment(drive.ended_at),
            ended_by=drive.ended_by,
            ending=drive.ending,
        )


class DriveList(View):
    items: list[DriveView]
