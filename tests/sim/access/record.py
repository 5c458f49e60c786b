"""What lockers and drivers asked for and were told, and what the platform's runs really did."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.proof.record import Try

PLATFORM = "the platform"
"""The caller of what the platform starts by itself."""


class Asked(NamedTuple):
    """One call to `/v1/lockouts` or `/v1/drives`."""

    caller: str
    this: Try
    body: dict
    """The answer's, if that arrived."""

    def got(self, status):
        """Whether the gateway gave that status, even if it was lost on the way."""
        return (self.this.answered or "").startswith(str(status))


@dataclass(eq=False)
class Claimed:
    """A lockout or a drive that somebody wants, through any number of calls."""

    name: str
    owner: str
    robot: str | None
    id: str | None = None
    begins: list[Asked] = field(default_factory=list)
    ends: list[Asked] = field(default_factory=list)

    def covers(self, robots):
        return self.robot is None or self.robot in robots

    @property
    def rightful_ends(self):
        return [each for each in self.ends if each.caller in (self.owner, "operator")]


@dataclass(eq=False)
class Hold(Claimed):
    """A lockout. Its `name` is its reason."""

    stop: bool = False


@dataclass(eq=False)
class Ride(Claimed):
    """A drive. Its steps are the intents that name its id."""

    ending: str | None = None
    """What the gateway says in the end."""


class RunChange(NamedTuple):
    at: float
    run: str
    robots: tuple
    status: str


class Alert(NamedTuple):
    """A `lockout.breached`, as it was committed."""

    at: float
    lockout: str
    reason: str
    run: str


@dataclass
class AccessRecord:
    holds: list[Hold] = field(default_factory=list)
    rides: list[Ride] = field(default_factory=list)
    runs: list[RunChange] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    robots: dict = field(default_factory=dict)
    """By code, the true robots of each robot, camera, point, template and run."""
    gone: list = field(default_factory=list)
    """The templates and runs that have left the platform's lists."""
    platform_delay: float = 0
    database_delay: float = 0
    """The longest usual seconds of one way."""
