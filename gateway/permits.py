"""Holding a limited token's commands to its limits. The rules are in `policies.rights`."""

import asyncio
from functools import partial

from confirmers import NoEvidence, Site, reads
from confirmers.owners import Told, read_robots
from gateway.commands.ledger import Ledger
from gateway.commands.ports import Clock, LedgerUnavailable
from gateway.store.tokens import Token
from gateway.tasks import Tasks, done_within
from policies import refusals, rights
from policies.call import Call, Outcome, Permit
from policies.command import Command
from policies.entry import Entry
from policies.problems import Problem
from policies.rights import Limits
from policies.robots import named_by
from policies.timing import MIN_TIME_TO_SEND, STOP_PATIENCE

_MAX_KNOWN = 10_000


class Permits:
    def __init__(self, site: Site, ledger: Ledger, clock: Clock) -> None:
        self._site = site
        self._ledger = ledger
        self._clock = clock
        self._known: dict[str, tuple[str, ...]] = {}
        """The robots that a target was last found to have. Only a harmless stop may rest on it."""
        self._refreshing: dict[str, asyncio.Task[Told]] = {}
        self._tasks = Tasks()

    def of(self, token: Token) -> Permit | None:
        """What a call must carry as its `permit`."""
        return partial(self._check, token) if rights.is_limited(token.role, token.limits) else None

    async def _check(self, token: Token, call: Call, prior: Entry | None) -> Outcome | None:
        command, limits = call.intent.command, token.limits
        refusal = rights.may_send(token.role, limits, command, in_drive=call.intent.drive is not None)
        is_sure = True
        if limits.robots and not refusal:
            told = await self._robots_of(call, limits)
            if told.robots:
                refusal = rights.may_act_on(limits, told.robots)
            else:
                refusal = rights.robots_untold(limits, command, was_read=told.was_read, prior=prior)
                is_sure = False
        if refusal is None or call.operator:  # An operator repeats only what had no effect.
            return refusal
        return await self._unless_tried(call, refusal, is_sure=is_sure)

    async def _robots_of(self, call: Call, limits: Limits) -> Told:
        command, clock = call.intent.command, self._clock
        if named := named_by(command):
            return Told(named)
        if command.action in rights.HARMLESS_STOPS:
            told = await self._ask_briefly(command, limits)
        else:
            seconds = max(call.send_by - clock.now(), MIN_TIME_TO_SEND) / 2
            told = await reads.within(seconds, self._ask(command), Told())
            call.robots, call.platform_answered = told  # Lockouts and drives need not ask again.
        if command.is_stop:
            call.begin_again(clock.now())
        return told

    async def _ask(self, command: Command) -> Told:
        try:
            if (robots := await read_robots(self._site, command)) is None:
                await reads.platform_time(self._site)  # A platform that refuses every call names none either.
        except NoEvidence:
            return Told()
        if robots and len(command.targets) == 1:
            self._known[command.targets[0]] = robots
            if len(self._known) > _MAX_KNOWN:
                del self._known[next(iter(self._known))]
        return Told(robots, was_read=True)

    async def _ask_briefly(self, stop: Command, limits: Limits) -> Told:
        """A stop for what was last known as the token's own does not wait. The read goes on, for the next."""
        [target] = stop.targets
        if (asking := self._refreshing.get(target)) is None:
            asking = self._refreshing[target] = self._tasks.spawn(self._ask(stop))
            asking.add_done_callback(lambda _: self._refreshing.pop(target))
        if target not in self._known or rights.may_act_on(limits, self._known[target]):
            await done_within(asking, STOP_PATIENCE)
        return Told(self._known.get(target))

    async def _unless_tried(self, call: Call, refusal: Problem, *, is_sure: bool) -> Outcome:
        """The refusal, unless it would hide an earlier try that admission has not looked for."""
        ledger, intent, chain = self._ledger, call.intent, []
        if intent.command.is_stop:
            try:
                with ledger.pinned():
                    chain = await asyncio.wait_for(ledger.recall_chain(call), MIN_TIME_TO_SEND)
            except (LedgerUnavailable, TimeoutError):
                cause = "the ledger cannot tell of an earlier try"
                return refusal if is_sure else refusals.ledger_unavailable(cause)
        if intent.key or is_sure:
            return rights.refused_retry(call, refusal, chain)
        since = self._clock.now() - ledger.state.timing.repeat_window
        return rights.refused_twin(call, refusal, ledger.state.on_targets(intent.command.targets), since)

    async def close(self) -> None:
        await self._tasks.close()
