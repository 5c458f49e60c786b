"""What only an operator can ask of an entry: a verdict, a repeat, and the end of a suspension."""

from functools import partial

from gateway.commands.confirmation import Confirmation
from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, Conflict
from policies import verdicts
from policies.call import Call, Intent
from policies.entry import Change, Entry, say
from policies.states import State
from policies.verdicts import VerdictRefused


class Operators:
    def __init__(self, ledger: Ledger, confirmation: Confirmation, clock: Clock) -> None:
        self._ledger = ledger
        self._state = ledger.state
        self._timing = ledger.state.timing
        self._confirmation = confirmation
        self._clock = clock

    async def give_verdict(
        self, entry_id: str, verdict: State, *, operator: str, note: str, result: str | None = None
    ) -> Entry:
        """Settle an entry. Raises `VerdictRefused`, with the entry as it stands, if that is not legal now."""

        def rule(entry: Entry) -> Change:
            now, timing = self._clock.now(), self._timing
            return verdicts.on_verdict(
                entry, verdict, operator=operator, note=note, result=result, now=now, timing=timing
            )

        try:
            return await self._ledger.change(entry_id, rule)
        except Conflict:
            reason = say("That code belongs to another entry.")
            raise VerdictRefused(reason, await self._ledger.get(entry_id)) from None

    async def repeat_call(self, entry_id: str, *, operator: str, request_id: str) -> Call:
        """An operator's retry of an entry, in its caller's name and with its key. Pass it to `submit`."""
        entry = await self._ledger.get(entry_id)
        if reason := verdicts.why_not_again(entry.state):
            raise VerdictRefused(reason, entry)
        intent = Intent(command=entry.command, caller=entry.caller, key=entry.key, repeat_of=entry.id)
        now, wait = self._clock.now(), self._timing.wait
        return Call(
            intent=intent, request_id=request_id, arrived_at=now, wait=wait, operator=operator, reads_all=True
        )

    async def resume_clearing(self, operator: str) -> int:
        """Let confirmers say `not_applied` again. Returns how many entries had suspended that."""
        self._ledger.require_open()
        rule, suspending = partial(verdicts.on_resumed_clearing, operator=operator), self._state.suspending()
        for entry in suspending:
            await self._ledger.change(entry.id, rule)
        self._confirmation.look_at_all()
        return len(suspending)
