"""A lockout: one person's hold on a robot, or on the whole site, against every command but a stop."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.command import Command
from policies.robots import Robots, called, may_include

WATCH_PAUSE = 5.0
"""Seconds between two looks at a locked robot's runs."""
_SEARCH_PAUSE = 60.0


class Lockout(NamedTuple):
    id: str
    robot: str | None
    """None covers the site."""
    reason: str
    placed_by: str
    placed_at: float
    stop: bool = False
    """It was to pause the run under way and cancel motion too."""
    released_by: str | None = None
    released_at: float | None = None
    runs: Mapping[str, str] | None = None
    """The status of each run that was last seen to have begun. None until the platform has been asked."""
    breaches: tuple[str, ...] = ()
    """The runs that the robot has begun in spite of it."""
    key: str | None = None
    """Its call's `Idempotency-Key`."""
    is_listed: bool | None = True
    """Whether the platform has such a robot. None until it could be asked."""

    def covers(self, robots: Robots) -> bool:
        """Whether it holds one of these. If its own robot is not listed, any may be the one that was misspelt."""
        return self.robot is None or self.is_listed is False or may_include(robots, self.robot)

    def checked_against(self, names: Mapping[str, str]) -> "Lockout":
        """One that was placed while the platform could not be asked for its robots, now that it has been."""
        codes = called(self.robot or "", names)
        robot = codes[0] if len(codes) == 1 else self.robot
        return self._replace(robot=robot, is_listed=len(codes) == 1, runs=None)


class SeenRun(NamedTuple):
    """A run as the platform lists it."""

    code: str
    name: str | None
    robots: Robots
    status: str
    """`queued`, `running`, `paused` or `ended`."""
    began_at: float | None
    """In the ledger's time, and never later than the truth."""


@dataclass(slots=True)
class Lockouts:
    """Those in force, and each robot's last one to be released. Part of `LedgerState`."""

    in_force: dict[str, Lockout] = field(default_factory=dict)
    releasing: set[str] = field(default_factory=set)
    """The ids of those whose release is being committed."""
    _released: dict[str | None, Lockout] = field(default_factory=dict)

    def put(self, lockout: Lockout) -> None:
        if lockout.released_at is None:
            self.in_force[lockout.id] = lockout
            return
        self.in_force.pop(lockout.id, None)
        if (self._released.get(lockout.robot, lockout).released_at or 0) <= lockout.released_at:
            self._released[lockout.robot] = lockout

    def since(self, first_try_at: float) -> list[Lockout]:
        """Those that bear on a command first tried then. Nothing that waited for a release is sent after it."""
        released = (each for each in self._released.values() if (each.released_at or 0) > first_try_at)
        return [*self.in_force.values(), *released]

    def same_as(self, new: Lockout, *, may_release: bool) -> Lockout | None:
        """The one that a retry has placed already, or that a caller who can release none has.

        Otherwise each call places its own: two people may share a token, and one must not release the other's.
        """
        for old in self.in_force.values():
            is_own = (old.placed_by, old.robot) == (new.placed_by, new.robot) and old.id not in self.releasing
            if is_own and (old.key == new.key if new.key else old.reason == new.reason and not may_release):
                return old
        return None


def search_since(held: Iterable[Lockout], searched_at: float | None, now: float) -> float | None:
    """From when on a look also searches the runs that have ended, for one that came and went unseen."""
    if searched_at is None:
        return min(lockout.placed_at for lockout in held)
    return searched_at if now >= searched_at + _SEARCH_PAUSE else None


def begun(lockout: Lockout, runs: Iterable[SeenRun]) -> list[SeenRun]:
    """The runs that have begun, or been resumed, since the last look."""

    def is_new(run: SeenRun) -> bool:
        before = (lockout.runs or {}).get(run.code)
        if lockout.runs is not None and run.status == "running":
            return before not in ("running", "pausing")
        is_known = before is not None or run.code in lockout.breaches
        return not is_known and run.began_at is not None and run.began_at > lockout.placed_at

    return [run for run in runs if run.status != "queued" and lockout.covers(run.robots) and is_new(run)]


def after_look(lockout: Lockout, runs: Sequence[SeenRun], paused: Collection[str] = ()) -> Lockout:
    """A lockout that remembers what a look has seen, so that each run raises one alert.

    A run that it has just `paused` gets one more look in which to show that.
    """
    new = [run.code for run in begun(lockout, runs)]
    own = (run for run in runs if lockout.covers(run.robots))
    seen = {run.code: run.status for run in own if run.status in ("running", "paused") or run.code in new}
    seen |= {code: "paused" for code, status in (lockout.runs or {}).items() if status == "pausing"}
    seen |= dict.fromkeys(paused, "pausing")
    breaches = tuple(dict.fromkeys([*lockout.breaches, *new]))
    return lockout._replace(runs={**(lockout.runs or {}), **seen}, breaches=breaches)


def pauses(lockout: Lockout, runs: Iterable[SeenRun]) -> list[Command]:
    """What `stop` does to runs. It terminates none: the robot could then set off for its charger or its next run."""
    running = (run for run in runs if run.status == "running" and lockout.covers(run.robots))
    return [Command.pause(run.code) for run in running]
