"""What the ledger knows of a call: the facts for its decision that may have to be read from the database."""

import asyncio
from collections.abc import Collection
from typing import NamedTuple

from gateway.clock import Clock
from gateway.commands.book import Book, NoSuchEntry
from gateway.commands.call import Call
from gateway.commands.live import Live
from gateway.commands.order import StopTimes
from gateway.commands.ports import LedgerUnavailable
from gateway.store.entries import Entries
from policies import refusals, repeats
from policies.actions import UNMAKES
from policies.entry import Entry
from policies.states import TOOK_EFFECT


class Facts(NamedTuple):
    live: Live
    """The rest of a situation is in here. If the book has replaced it, these facts are stale."""
    prior: Entry | None
    stopped: bool
    unmade: Collection[str]
    since_prior: Collection[Entry]
    """Later entries on its targets, where the decision depends on them."""


class Recall:
    def __init__(
        self, book: Book, entries: Entries, stop_times: StopTimes, clock: Clock, window: float
    ) -> None:
        self._book = book
        self._entries = entries
        self._stop_times = stop_times
        self._clock = clock
        self._window = window

    async def facts(self, call: Call, seconds: float) -> Facts:
        self._book.require_open()
        live, intent, command = self._book.live, call.intent, call.intent.command
        try:
            async with asyncio.timeout(seconds):
                prior = await self._prior(call)
                if prior and prior.command.fingerprint == command.fingerprint:
                    call.first_try_at = min(call.first_try_at, prior.first_try_at)
                since, now = call.first_try_at, self._clock.now()
                retried = since < call.arrived_at and (not prior or repeats.may_go_again(prior))
                stopped = retried and await self._stop_times.recorded_since(command, since, now)
                unmade = await self._unmade(call) if command.makes and not intent.key else ()
                later = []
                if prior and (call.operator or (not intent.key and prior.state in TOOK_EFFECT)):
                    later = await self._entries.on_targets(command.codes, prior.created_at)
        except TimeoutError:
            raise LedgerUnavailable("the database does not answer") from None
        return Facts(live, prior, stopped, unmade, later)

    def open_question(self, call: Call) -> Entry | None:
        """An earlier try of this call that may have run, as far as memory tells. It needs no ledger."""
        live, intent = self._book.last_live, call.intent
        if intent.key:
            entry = live.by_key(intent.caller, intent.key)
        else:
            entry = repeats.keyless_retry_of(
                intent, live.twins(intent.command), call.first_try_at, self._window
            )
        return entry if entry and entry.may_have_acted and not entry.answered else None

    async def _prior(self, call: Call) -> Entry | None:
        """The newest entry of the chain that this call retries, if it is a retry."""
        intent = call.intent
        named = await self._named(call) if intent.repeat_of else None
        entry = await (self._by_key(intent.caller, intent.key) if intent.key else self._by_twin(call))
        by_twin = entry is not None and not intent.key
        if named and repeats.may_go_again(named) and (call.operator or not entry):
            entry, by_twin = named, False
        own = None
        while entry:
            own = entry if entry.caller == intent.caller else own
            if not entry.repeated_by:
                break
            try:
                entry = await self._book.get(entry.repeated_by)
            except NoSuchEntry:
                break
        if own and by_twin and own.answered:
            return None
        if own and not call.operator and own.command.fingerprint == intent.command.fingerprint:
            call.own_entry = own.id
            if not own.answered:
                self._book.note(own.id, "tried_at", self._clock.now())
        return entry

    async def _by_key(self, caller: str, key: str) -> Entry | None:
        return self._book.live.by_key(caller, key) or await asyncio.shield(self._entries.by_key(caller, key))

    async def _by_twin(self, call: Call) -> Entry | None:
        """Tries that were turned away count too, and may have gone on for longer than memory keeps an entry."""
        intent, live = call.intent, self._book.live
        twins = live.twins(intent.command)
        if call.first_try_at < call.arrived_at and not twins:
            stored = await self._entries.on_targets(intent.command.codes, 0)
            twins = [
                live.get(e.id) or e for e in stored if e.command.fingerprint == intent.command.fingerprint
            ]
        return repeats.keyless_retry_of(intent, twins, call.first_try_at, self._window)

    async def _named(self, call: Call) -> Entry:
        try:
            named = await self._book.get(call.intent.repeat_of or "")
        except NoSuchEntry:
            raise refusals.bad_repeat_of() from None
        if named.command.fingerprint != call.intent.command.fingerprint:
            raise refusals.bad_repeat_of()
        return named

    async def _unmade(self, call: Call) -> set[str]:
        """The twins whose execution has since been stopped, or whose template deleted."""
        command = call.intent.command
        made = {twin.result: twin for twin in self._book.live.twins(command) if twin.result}
        if not made:
            return set()
        later = await self._entries.on_targets(list(made), min(twin.created_at for twin in made.values()))
        enders = (entry for entry in later if entry.command.action in UNMAKES[command.action])
        ended = {code for entry in enders if entry.state in TOOK_EFFECT for code in entry.command.codes}
        return {twin.id for code, twin in made.items() if code in ended}
