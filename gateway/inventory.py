"""What the platform calls things, and its road maps. A page never depends on the platform to answer."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from dataclasses import dataclass
from typing import Any

from sqlalchemy import select

from confirmers import NoEvidence, Site, reads
from confirmers.owners import owners
from gateway.clock import Clock
from gateway.status import Link
from gateway.store.database import Database
from gateway.store.entry_rows import parsed
from gateway.store.tables import entries
from gateway.tasks import Tasks, done_within
from policies.command import Command
from policies.pasted import plain
from policies.records import PAUSED, RUNNING, WAITING, Dock, Edge, Task
from policies.robots import named_by, points_of, split_codes

_FRESH = 300.0
_JUST_NOW = 10.0
_AFTER_FAILURE = 5.0
_PATIENCE = 1.5
"""Seconds that a page waits for what has never been read."""
_MAX_REMEMBERED = 20_000
_MAX_RUNS_SOUGHT = 500


@dataclass(frozen=True, slots=True)
class Thing:
    name: str
    robots: tuple[str, ...] = ()
    """The codes of the robots that carry it or carry it out."""


@dataclass(frozen=True, slots=True)
class RoadMap:
    edges: list[Edge]
    docks: list[Dock]


class Inventory:
    def __init__(self, site: Site, platform: Link, database: Database, clock: Clock) -> None:
        self._site = site
        self._platform = platform
        self._database = database
        self._clock = clock
        self._things: dict[str, Thing] = {}
        """By target, such as `robot:DOG-7`. A name outlives its thing, since the ledger still speaks of it."""
        self._points: dict[str, tuple[str, ...]] = {}
        """The robots of each inspection point."""
        self._sought: set[str] = set()
        self._maps: dict[str, RoadMap] = {}
        self._reads: dict[str, asyncio.Task[None]] = {}
        self._good_until: dict[str, float] = {}
        self._names_read_at = 0.0
        self._tasks = Tasks()

    def get(self, target: str) -> Thing | None:
        return self._things.get(target)

    def name(self, target: str) -> str:
        """Its code, where no name is known."""
        return thing.name if (thing := self._things.get(target)) else target.partition(":")[2]

    def robots(self) -> dict[str, str]:
        """Names by code."""
        things = self._things.items()
        return {target[6:]: thing.name for target, thing in things if target.startswith("robot:")}

    def robots_of(self, command: Command) -> list[str]:
        """The codes of the robots that it is for, as far as they have been learnt."""
        each = [self._points.get(point, ()) for point in points_of(command)]
        each += [thing.robots for thing in map(self.get, command.targets) if thing]
        return [*dict.fromkeys(named_by(command) or (code for codes in each for code in codes))]

    def codes_for(self, typed: str) -> list[str]:
        """The codes that a name or code stands for. A robot's comes first, and may be given in part."""
        wanted = plain(typed)
        things = [(*target.partition(":")[::2], thing) for target, thing in self._things.items()]
        named = [(kind, code) for kind, code, thing in things if wanted in (plain(code), plain(thing.name))]
        codes = [code for kind, code in named if kind == "robot"] or [code for _, code in named]
        codes = codes or [code for code, name in self.robots().items() if wanted in plain(name)]
        return list(dict.fromkeys([typed, *codes]))

    async def learn(self, commands: Iterable[Command]) -> None:
        """Read the names afresh if they are old, or if one of these commands has a target not yet sought."""
        named = (command.targets[:_MAX_RUNS_SOUGHT] for command in commands if command.action != "create")
        targets = {target for each in named for target in each}
        new = targets - self._things.keys() - self._sought
        if len(self._sought) > _MAX_REMEMBERED:
            self._sought.clear()
        self._sought |= new
        if new:
            self._good_until.pop("names", None)
        await self._refresh("names", self._read_names, wait=bool(new) or not self._things)
        if runs := [target for target in targets - self._things.keys() if target.startswith("execution:")]:
            await self._name_after_templates(runs[:_MAX_RUNS_SOUGHT])

    async def learn_points(self, commands: Iterable[Command]) -> None:
        """Read whose the points of these new templates are. A site has many, so they are read only on demand."""
        if any(point not in self._points for command in commands for point in points_of(command)):
            await self._refresh("points", self._read_points, wait=True)

    async def has_fresh_names(self) -> bool:
        """Read the names, unless that was done a moment ago. Returns whether they are that fresh."""
        if self._clock.now() > self._names_read_at + _JUST_NOW:
            self._good_until.pop("names", None)
            await self._refresh("names", self._read_names, wait=True)
        return self._clock.now() <= self._names_read_at + _JUST_NOW

    async def _name_after_templates(self, runs: list[str]) -> None:
        """The platform cannot be asked for one run that has ended, but the ledger knows who issued it."""
        statement = select(entries.c.claim, entries.c.request).where(entries.c.claim.in_(runs))
        async with self._database.reading() as connection:
            for run, request in await connection.execute(statement):
                if template := self._things.get(f"template:{parsed(request)['taskCode']}"):
                    self._things[run] = template

    async def road_map(self, robot: str) -> RoadMap | None:
        await self._refresh(f"map:{robot}", lambda: self._read_map(robot), wait=robot not in self._maps)
        return self._maps.get(robot)

    async def _refresh(self, name: str, read: Callable[[], Coroutine[Any, Any, None]], *, wait: bool) -> None:
        clock = self._clock

        async def attempt() -> None:
            life = _FRESH
            try:
                await read()
            except NoEvidence:
                life = _AFTER_FAILURE
            finally:
                self._good_until[name] = clock.now() + life
                del self._reads[name]

        if name not in self._reads and clock.now() >= self._good_until.get(name, 0):
            self._reads[name] = self._tasks.spawn(attempt())
        if wait and name in self._reads and self._platform.status == "connected":
            await done_within(self._reads[name], _PATIENCE)

    async def _read_names(self) -> None:
        site, things = self._site, self._things
        for code, robot in (await reads.robots(site)).seen.items():
            things[f"robot:{code}"] = Thing(robot.dog_name or code)
        self._names_read_at = self._clock.now()
        for code, camera in (await reads.cameras(site)).seen.items():
            things[f"camera:{code}"] = Thing(camera.name or code, split_codes(camera.bind_device_code))
        for code, template in (await reads.templates(site)).seen.items():
            things[f"template:{code}"] = _task(code, template)
        live = await reads.executions(site, statusArr=f"{RUNNING},{PAUSED},{WAITING}")
        for code, run in live.seen.items():
            things[f"execution:{code}"] = _task(code, run)
        runs = [target for target in things if target.startswith("execution:")]
        for target in runs[:-_MAX_REMEMBERED]:
            del things[target]

    async def _read_points(self) -> None:
        listed = await owners(self._site, "point", ())
        self._points = {code: split_codes(robots) for code, robots in listed.items()}

    async def _read_map(self, robot: str) -> None:
        edges = await self._site.query("roadMapList", dogCode=robot)
        docks = await self._site.query("dockList", dogCode=robot)
        if not isinstance(edges, list | None) or not isinstance(docks, list | None):
            raise NoEvidence("the road map has an unexpected shape")
        self._maps[robot] = RoadMap(
            [reads.parse(Edge, edge, "roadMapList") for edge in edges or ()],
            [reads.parse(Dock, dock, "dockList") for dock in docks or ()],
        )

    async def close(self) -> None:
        await self._tasks.close()


def _task(code: str, task: Task) -> Thing:
    return Thing(task.task_name or code, split_codes(task.dog_code))
