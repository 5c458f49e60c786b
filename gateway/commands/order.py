"""What came first, a command's first try or a stop: the facts behind "a retry never undoes a stop"."""

from collections import OrderedDict
from collections.abc import Iterator

from gateway.commands.call import Call
from gateway.store.entries import Entries
from gateway.store.entry_rows import row_of_waiter
from gateway.store.writer import Row
from policies.command import Command
from policies.entry import Entry
from policies.timing import MAX_WAIT

_KEYED_TRY_LIFE = 24 * 3600
_MAX_TRIES = 50_000


class FirstTries:
    """When each intent that has no entry yet, and no definite answer, was first tried."""

    def __init__(self, repeat_window: float) -> None:
        self._window = repeat_window
        self._tries: OrderedDict[tuple[str, str], tuple[float, float]] = OrderedDict()
        self._refused: dict[tuple[str, str], frozenset[str]] = {}
        """The targets of those that were turned away and that no stop has yet taken to the ledger."""

    async def load(self, entries: Entries, now: float) -> None:
        for caller, identity, first, last in await entries.blocked_tries(now - _KEYED_TRY_LIFE, _MAX_TRIES):
            self._note((caller, identity), first, last)

    def note(self, call: Call) -> None:
        call.first_try_at = self._note(call.identity, call.arrived_at, call.arrived_at)

    def _note(self, identity: tuple[str, str], first: float, last: float) -> float:
        life = _KEYED_TRY_LIFE if identity[1].startswith("key:") else self._window
        if (known := self._tries.pop(identity, None)) and first - known[1] <= life:
            first, last = min(first, known[0]), max(last, known[1])
        self._tries[identity] = (first, last)
        if len(self._tries) > _MAX_TRIES:
            self._refused.pop(self._tries.popitem(last=False)[0], None)
        return first

    def forget(self, call: Call) -> None:
        self._tries.pop(call.identity, None)
        self._refused.pop(call.identity, None)

    def note_refusal(self, call: Call) -> None:
        if call.identity in self._tries:
            self._refused[call.identity] = frozenset(call.intent.command.targets)

    def overtaken_by(self, stop: Entry) -> Iterator[Row]:
        """Rows to commit with a stop, so that it outranks these tries after a restart too."""
        targets = stop.command.targets
        for identity in [name for name, own in self._refused.items() if not own.isdisjoint(targets)]:
            del self._refused[identity]
            yield row_of_waiter(stop.id, *identity, *self._tries[identity], tries=0)


class StopTimes:
    """When each target was last told to stop. Whether that stop worked does not matter: it was meant."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._last: dict[str, float] = {}
        self.active_since = float("inf")
        """From then on, a stop is in the ledger only if this process saw it."""

    def note(self, command: Command, at: float) -> None:
        for target in command.targets:
            self._last[target] = max(at, self._last.get(target, at))

    def came_since(self, command: Command, since: float) -> bool:
        """Of the stops that this process saw during the last few minutes, recorded or not."""
        return any(self._last.get(target, 0) > since for target in command.targets)

    async def recorded_since(self, command: Command, since: float, now: float) -> bool:
        """Of the stops that `came_since` may not know of."""
        if since > max(self.active_since, now - MAX_WAIT):
            return False
        stops = await self._entries.stops_since(command.codes, since)
        return any(stop.command.bears_on(command) for stop in stops)

    def sweep(self, now: float) -> None:
        """Forget what no call under way can need. Only while every stop is in the ledger."""
        self._last = {target: at for target, at in self._last.items() if now - at < 2 * MAX_WAIT}
