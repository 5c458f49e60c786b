"""What a confirmer is, what it is told, and the read-only port that it looks through."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from pydantic import JsonValue

from confirmers.settings import ConfirmSettings
from policies.command import Command
from policies.entry import Entry
from policies.judgement import Judgement
from policies.states import State


class NoEvidence(Exception):
    """A read failed or was incomplete. Let it pass: the gateway records its text and looks again."""

    status: int | None = None
    """The HTTP status of the platform's answer, if it refused the read."""


class Incomplete(NoEvidence):
    """The platform answered every read, but a list was too long, or its pages did not add up."""


class Disturbed(NoEvidence):
    """A list grew or shrank between its pages. That passes, and says nothing against the platform."""


class Refused(NoEvidence):
    """The platform answered with a failure envelope. Its codes are not known, so this is not "not found"."""

    status = 200
    code: int | None = None
    """The envelope's, if it is a number."""


@dataclass(frozen=True, slots=True)
class CameraStatus:
    """An ONVIF `GetStatus` answer, in the camera's own units. None is "not reported"."""

    pan: float | None = None
    tilt: float | None = None
    zoom: float | None = None
    head_moving: bool | None = None
    zoom_moving: bool | None = None


class Site(Protocol):
    """A confirmer's only way to the world. It can read and cannot send."""

    @property
    def settings(self) -> ConfirmSettings: ...

    async def query(self, operation: str, **fields: Any) -> Any:
        """Run one of the platform's queries and return its envelope's `data`, or raise `NoEvidence`."""

    async def camera(self, code: str) -> CameraStatus | None:
        """Ask a camera over ONVIF, or raise `NoEvidence`. None if no address is configured for it."""


@dataclass(frozen=True, slots=True)
class Neighbour:
    """Another ledger entry that may have changed what a confirmer sees."""

    command: Command
    state: State
    result: str | None
    later: bool
    """It came after the command being judged."""


@dataclass(frozen=True, slots=True)
class Case:
    """A command whose effect is in question."""

    command: Command
    baseline: Any
    """What `baseline` returned. None for a stop, and when it failed or took too long."""
    age: float
    """Seconds since the command was recorded, just before it was sent."""
    quiet: bool
    """It is too late for the platform to act on it, or for a read to miss that it did."""
    acknowledged: bool = False
    """The platform said yes. What is wanted is the code, or whether the run was dispatched."""
    result: str | None = None
    """The code that the platform's reply gave."""
    neighbours: tuple[Neighbour, ...] = ()
    """Commands on the same targets from shortly before it until now, unless they provably had no effect.

    For an issue they include every stop and cancel of an execution since; for a create, every delete.
    Those that name only what other entries made are left out.
    """
    cleared: bool = False
    """It was found `not_applied`, refused or called moot, and is being watched for a late effect."""
    asks_motion: bool = False
    """The gateway needs `under_way`: a stop has passed the command."""
    refused: bool = False
    """The platform has just answered it with a failure envelope, which this look may override."""

    @classmethod
    def of(
        cls, entry: Entry, neighbours: Iterable[Entry], now: float, *, asks_motion: bool, refused: bool
    ) -> Self:
        return cls(
            command=entry.command,
            baseline=entry.baseline,
            age=now - entry.created_at,
            quiet=entry.is_quiet(now),
            acknowledged=entry.acknowledged or entry.took_effect,
            result=entry.result,
            neighbours=tuple(Neighbour(n.command, n.state, n.result, n.id > entry.id) for n in neighbours),
            cleared=entry.is_presumed_idle,
            asks_motion=asks_motion,
            refused=refused,
        )


class Confirmer(Protocol):
    """Registered in the entry-point group `station_gateway.confirmers`, as a class without arguments."""

    @property
    def covers(self) -> Collection[str]:
        """The actions that it judges: keys of `policies.actions.ACTIONS`."""

    async def baseline(self, command: Command, site: Site) -> JsonValue:
        """Read what `judge` will compare with. It runs just before the send, and is stored with the entry."""

    async def judge(self, case: Case, site: Site) -> Judgement:
        """Look once, and say what is seen."""
