"""What the ledger has to say of a period: counted as it is read, so that only what is listed stays in memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from sqlalchemy import select

from confirmers import Site
from gateway.console.report.period import Period
from gateway.robot_index import not_yet_indexed
from gateway.store import access, periods
from gateway.store.database import Database
from gateway.store.entry_rows import read_entries
from gateway.store.periods import Beginning, Recorded
from gateway.store.tables import UNKNOWN_ROBOT, entries, lockouts
from gateway.tasks import map_in_slices
from policies.advice import Advice, advise
from policies.command import Command
from policies.elapsed import DAY
from policies.history import Line, doubt_of, with_moves
from policies.lockouts import Lockout
from policies.measuring import Outages, Spread, Times, effect_of
from policies.timing import Timing
from policies.verdicts import VERDICTS

MOST_ALERTS = 500
"""So many are listed, and all are counted. What people did is listed whole."""


class Listed(NamedTuple):
    """A step that the report lists."""

    line: Line
    entry_id: str
    state: str
    """The entry's, now."""


@dataclass(slots=True)
class Settler:
    """The doubts that a person, the confirmers, the gateway or the platform settled."""

    took: Spread = field(default_factory=Spread)
    overturned: int = 0


@dataclass(slots=True)
class Account:
    period: Period
    made_at: float
    timing: Timing
    outages: Outages
    unindexed: Mapping[str, list[str]]
    """By entry, the robots that the ledger does not name yet."""
    by_caller: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    by_robot: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """These two count entries by state."""
    settlers: defaultdict[str, Settler] = field(default_factory=lambda: defaultdict(Settler))
    open_doubts: Spread = field(default_factory=Spread)
    alert_counts: Counter[str] = field(default_factory=Counter)
    alerts: list[Listed] = field(default_factory=list)
    verdicts: list[Listed] = field(default_factory=list)
    other_steps: list[Listed] = field(default_factory=list)
    """What else people did."""
    lockouts: list[Lockout] = field(default_factory=list)
    """Those that were in force at any time in the period, oldest first."""
    commands: dict[str, Command] = field(default_factory=dict)
    """Of the entries that are listed."""
    times: Times = field(default_factory=Times)
    advice: dict[str, Advice] = field(default_factory=dict)
    beginning: Beginning = field(default_factory=lambda: Beginning(None, is_cut=False))

    def add(self, recorded: Recorded) -> None:
        """Count an entry of the period, with all that has become of it since."""
        sent, history, robots = recorded
        self.by_caller[sent.caller][sent.state] += 1
        for robot in robots or self.unindexed.get(sent.id) or [UNKNOWN_ROBOT]:
            self.by_robot[robot][sent.state] += 1
        self.times.add_reply(sent, self.outages)
        if history:
            self._add_doubt(history)
            self._list(recorded)
            if effect := effect_of(sent, history, self.outages, self.timing):
                self.times.add_effect(sent, effect)

    def add_older(self, recorded: Recorded) -> None:
        """List what happened in the period to an entry from before it. A late effect then counts here too."""
        sent, history, _ = recorded
        self._list(recorded)
        effect = effect_of(sent, history, self.outages, self.timing)
        if effect and effect.is_late and self.period.has(effect.seen_at):
            self.times.add_effect(sent, effect)

    def _add_doubt(self, history: list[Line]) -> None:
        if doubt := doubt_of(history, self.made_at):
            spread = self._settler(doubt.settled_by).took if doubt.settled_by else self.open_doubts
            spread.add(doubt.seconds)
            for by in doubt.overturned:
                self._settler(by).overturned += 1

    def _settler(self, by: str) -> Settler:
        return self.settlers["confirmer" if by.startswith("confirmer:") else by]

    def _list(self, recorded: Recorded) -> None:
        for line, is_move in with_moves(recorded.history):
            if (line.is_persons or line.alert) and self.period.has(line.at):
                listed = Listed(line, recorded.sent.id, recorded.sent.state)
                if line.is_persons:
                    is_verdict = is_move and line.state in VERDICTS
                    (self.verdicts if is_verdict else self.other_steps).append(listed)
                elif line.alert:
                    self.alert_counts[line.alert] += 1
                    self.alerts.append(listed)
        if len(self.alerts) > 2 * MOST_ALERTS:
            self.alerts = _in_order(self.alerts)[-MOST_ALERTS:]


def _in_order(steps: list[Listed]) -> list[Listed]:
    return sorted(steps, key=attrgetter("line.at"))


async def read_account(database: Database, site: Site, period: Period, timing: Timing, now: float) -> Account:
    outages = await periods.outages_since(database, period.since - DAY)
    account = Account(period, now, timing, outages, await not_yet_indexed(database, site))
    async for page in periods.carried_into(database, period.since):
        await map_in_slices(account.add_older, page)
    async for page in periods.made_between(database, *period):
        await map_in_slices(account.add, page)
    account.alerts = _in_order(account.alerts)[-MOST_ALERTS:]
    account.verdicts, account.other_steps = _in_order(account.verdicts), _in_order(account.other_steps)

    ids = [*{listed.entry_id for listed in (*account.alerts, *account.verdicts, *account.other_steps)}]
    for first in range(0, len(ids), periods.PAGE):
        listed = select(entries).where(entries.c.id.in_(ids[first : first + periods.PAGE]))
        account.commands |= {entry.id: entry.command for entry in await read_entries(database, listed)}
    lasted = access.IN_FORCE | (lockouts.c.released_at >= period.since)
    account.lockouts = await access.read_lockouts(database, lockouts.c.placed_at < period.until, lasted)
    account.lockouts.reverse()
    account.advice = advise(account.times, timing, was_ever_late=await periods.has_late_effect(database))
    account.beginning = await periods.beginning(database)  # Last, since retention may be at work meanwhile.
    return account
