"""Which robots an entry is for, where its command names only a camera, a template or a run.

The platform is asked afterwards, so that no command waits for it: within a minute, or when a search needs it.
"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple

from sqlalchemy import bindparam, delete, exists, select

from confirmers import NoEvidence, Site
from confirmers.owners import owners
from gateway.commands.ports import Conflict, LedgerUnavailable
from gateway.inventory import Inventory
from gateway.store.database import Database
from gateway.store.entry_rows import ADD_ROBOT, read_entries
from gateway.store.tables import UNKNOWN_ROBOT, entries, robots, targets
from gateway.store.writer import Row, Writer
from gateway.tasks import Tasks, done_within
from policies.actions import ACTIONS
from policies.entry import Entry
from policies.fields import MAX_CODES
from policies.robots import points_of, split_codes

_PAUSE = 60.0
_PATIENCE = 3.0
"""Seconds that a search waits for the platform."""
_AT_ONCE = 500

_UNKNOWN = select(robots.c.entry_id).where(robots.c.code == UNKNOWN_ROBOT).order_by(robots.c.entry_id)
_OLDEST_UNKNOWN = (
    select(entries)
    .join(robots, (robots.c.entry_id == entries.c.id) & (robots.c.code == UNKNOWN_ROBOT))
    .where(robots.c.entry_id > bindparam("after"))
    .where(entries.c.action.not_in(bindparam("skipped", expanding=True)))
    .order_by(robots.c.entry_id)
    .limit(_AT_ONCE)
)
_DELETIONS = select(entries).where(
    entries.c.operation == "removeTaskModelByCodes",
    exists().where(
        targets.c.entry_id == entries.c.id, targets.c.code.in_(bindparam("codes", expanding=True))
    ),
)
_ASKED = delete(robots).where(robots.c.entry_id == bindparam("asked"), robots.c.code == bindparam("unknown"))

_Lists = dict[str, dict[str, str | None] | None]
"""By kind of target, what `owners` gave. None where it could not be read."""


class Found(NamedTuple):
    codes: list[str]
    is_whole: bool
    """False if a search for them may miss entries, because the platform could not be asked."""


class RobotIndex:
    def __init__(self, database: Database, writer: Writer, site: Site, inventory: Inventory) -> None:
        self._database = database
        self._writer = writer
        self._site = site
        self._inventory = inventory
        self._updating: asyncio.Task[None] | None = None
        self._tasks = Tasks(LedgerUnavailable, Conflict)

    async def find(self, typed: str) -> Found:
        """The codes that a robot's name or code stands for, once every entry has its robots."""
        await self.catch_up()
        async with self._database.reading() as connection:
            is_behind = await connection.scalar(_UNKNOWN.limit(1))
            uses = (select(table.c.code).where(table.c.code == typed).limit(1) for table in (targets, robots))
            if any([await connection.scalar(each) for each in uses]):
                return Found([typed], not is_behind)
        is_named = await self._inventory.has_fresh_names()
        return Found(self._inventory.codes_for(typed), is_named and not is_behind)

    async def catch_up(self) -> None:
        """Give every entry its robots, as far as the platform answers in time."""
        await done_within(self._update(), _PATIENCE)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_PAUSE)
            await asyncio.wait([self._update()])

    def _update(self) -> asyncio.Task[None]:
        if self._updating is None or self._updating.done():
            self._updating = self._tasks.spawn(self._fill())
        return self._updating

    async def _fill(self) -> None:
        lists: _Lists = {}
        async for page in _unindexed(self._database, lists):
            await self._writer.write()  # A standby gets no further.
            found = await _robots_of(page, self._database, self._site, lists)
            await self._writer.write([row for each in found.items() for row in _rows(*each)])

    async def close(self) -> None:
        await self._tasks.close()


async def not_yet_indexed(database: Database, site: Site) -> dict[str, list[str]]:
    """By entry, the robots that the index still lacks, as far as the platform answers in time.

    It writes nothing, so it also serves a standby, and a ledger whose gateway has stopped.
    """
    found: dict[str, list[str]] = {}
    lists: _Lists = {}
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            async for page in _unindexed(database, lists):
                found |= await _robots_of(page, database, site, lists)
    return found


async def _unindexed(database: Database, lists: _Lists) -> AsyncIterator[list[Entry]]:
    """Oldest first. A kind whose list has proved unreadable is not even loaded, since those pile up."""
    after = ""
    skipped: list[str] = []
    while page := _before_its_runs(
        await read_entries(database, _OLDEST_UNKNOWN, after=after, skipped=skipped)
    ):
        yield page
        after = page[-1].id
        unreadable = {kind for kind, listed in lists.items() if listed is None}
        skipped = [name for name, action in ACTIONS.items() if action.target in unreadable]


async def _robots_of(
    page: list[Entry], database: Database, site: Site, lists: _Lists
) -> dict[str, list[str]]:
    """By entry. One whose kind of target cannot be read just now is left out. `lists` serves the next page too."""
    subjects = sorted({target for entry in page for target in _subjects(entry)})
    known: dict[str, Collection[str]] = {}
    made = [target for target in subjects if target.startswith(("template:", "execution:"))]
    for start in range(0, len(made), MAX_CODES):
        known |= await _recorded(database, set(made[start : start + MAX_CODES]))
    lists.pop("execution", None)
    for kind, names in groupby(subjects, lambda target: target.partition(":")[0]):
        if kind not in lists:
            lists[kind] = None
            with suppress(NoEvidence):
                lists[kind] = await owners(
                    site, kind, {name.partition(":")[2] for name in names if name not in known}
                )
    return {entry.id: codes for entry in page if (codes := _codes(entry, lists, known)) is not None}


async def _recorded(database: Database, subjects: set[str]) -> dict[str, Collection[str]]:
    """What other entries tell of things that the platform may no longer list."""
    found: defaultdict[str, set[str]] = defaultdict(set)
    has_robot = (robots.c.entry_id == entries.c.id) & (robots.c.code != UNKNOWN_ROBOT)
    async with database.reading() as connection:
        made = (
            select(entries.c.claim, robots.c.code)
            .join(robots, has_robot)
            .where(entries.c.claim.in_(subjects))
        )
        for target, robot in await connection.execute(made):
            found[target].add(robot)
    codes = [target.removeprefix("template:") for target in subjects if target.startswith("template:")]
    for deletion in await read_entries(database, _DELETIONS, codes=codes) if codes else ():
        for code, before in deletion.baseline.items() if isinstance(deletion.baseline, dict) else ():
            found[f"template:{code}"].update(
                split_codes(before.get("robots")) if isinstance(before, dict) else ()
            )
    return dict(found)


def _codes(entry: Entry, lists: _Lists, known: Mapping[str, Collection[str]]) -> list[str] | None:
    codes: set[str] = set()
    for target in _subjects(entry):
        kind, _, code = target.partition(":")
        if (listed := lists[kind]) is None:
            return None
        codes.update(split_codes(listed.get(code)) or known.get(target, ()))
    return sorted(codes)


def _rows(entry_id: str, codes: list[str]) -> list[Row]:
    rows: list[Row] = [(ADD_ROBOT, {"entry_id": entry_id, "code": code}) for code in codes]
    return [*rows, (_ASKED, {"asked": entry_id, "unknown": UNKNOWN_ROBOT})]


def _before_its_runs(page: list[Entry]) -> list[Entry]:
    """As much of a page as comes before a command for a run or template that the page itself made."""
    made: set[str] = set()
    for index, entry in enumerate(page):
        if not made.isdisjoint(entry.command.targets):
            return page[:index]
        made.update([entry.command.made(entry.result)] if entry.result else ())
    return page


def _subjects(entry: Entry) -> list[str]:
    """Its targets. A new template's name may be another's too, so it goes by its code, or else by its points."""
    if (command := entry.command).action != "create":
        return [*command.targets]
    return [command.made(entry.result)] if entry.result else [f"point:{code}" for code in points_of(command)]
