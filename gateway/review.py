"""The parts of an operator's work that need the history or the platform, for the API and the console alike."""

import asyncio

from confirmers import NoEvidence, Site, made
from gateway.commands.service import CommandService
from gateway.store.alerts import open_alerts
from gateway.store.database import Database
from gateway.store.entries import Entries
from policies import alerts, readings
from policies.entry import Change, Entry, say
from policies.fields import MAX_ITEMS
from policies.records import Execution
from policies.states import IN_DOUBT, State
from policies.verdicts import VerdictRefused
from policies.views import EntryDetail

_PATIENCE = 6.0
"""Seconds that a person waits for the platform's lists."""
_UNCHECKED = say(
    "The platform's list cannot be read just now, so the code cannot be checked. Try again, or leave it out."
)


class Review:
    def __init__(self, commands: CommandService, entries: Entries, database: Database, site: Site) -> None:
        self._commands = commands
        self._entries = entries
        self._database = database
        self._site = site

    async def detail(self, entry: Entry) -> EntryDetail:
        detail = await self._entries.detail(entry)
        return readings.with_latest(detail, self._commands.confirmation.latest.get(entry.id))

    async def give_verdict(
        self, entry_id: str, verdict: State, *, operator: str, note: str, result: str | None
    ) -> Entry:
        """Settle an entry. A code is handed to its caller as the truth, so the platform must have listed it."""
        entry = await self._commands.ledger.get(entry_id)
        gives_code = verdict is State.APPLIED and entry.command.makes and entry.state in IN_DOUBT
        if result and gives_code and (reason := await self._why_not_made(entry, result)):
            raise VerdictRefused(reason, await self._commands.ledger.get(entry_id))
        return await self._commands.operators.give_verdict(
            entry_id, verdict, operator=operator, note=note, result=result
        )

    async def _why_not_made(self, entry: Entry, code: str) -> str | None:
        if code in readings.found_codes(await self.detail(entry)):
            return None
        try:
            return await asyncio.wait_for(made.why_not_made(self._site, entry, code), _PATIENCE)
        except (NoEvidence, TimeoutError):
            return _UNCHECKED

    async def runs_since(self, issue: Entry) -> dict[str, Execution] | None:
        """The runs that its template has had since. None if they cannot be read."""
        try:
            return await asyncio.wait_for(made.runs_since(self._site, issue), _PATIENCE)
        except (NoEvidence, TimeoutError):
            return None

    async def open_alerts(self, entry_id: str) -> list[alerts.Raised]:
        return await open_alerts(self._database, MAX_ITEMS, entry_id)

    async def acknowledge(self, entry_id: str, *, operator: str, note: str, through: int | None) -> Entry:
        """Close an entry's open alerts. They are read again if it takes a step meanwhile, which may raise one."""
        ledger, change = self._commands.ledger, None

        def rule(entry: Entry) -> Change | None:
            nonlocal change
            if entry.version == read.version:
                change = alerts.on_acknowledgement(
                    entry, open_, operator=operator, note=note, through=through
                )
            return change

        read = await ledger.get(entry_id)
        while change is None:
            open_ = await self.open_alerts(entry_id)
            read = await ledger.change(entry_id, rule)
        return read
