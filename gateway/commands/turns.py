"""Taking turns on named things, within one process."""

import asyncio
from collections.abc import Hashable, Sequence


class Turns:
    """Locks by name, taken all at once or not at all, and granted in the order asked for."""

    def __init__(self) -> None:
        self._taken: dict[Hashable, asyncio.Event] = {}

    def take_free(self, names: Sequence[Hashable]) -> bool:
        """Take them if none is taken."""
        free = self._taken.keys().isdisjoint(names)
        if free:
            self._taken.update(dict.fromkeys(names, asyncio.Event()))
        return free

    async def take(self, names: Sequence[Hashable]) -> None:
        while not self.take_free(names):
            await next(self._taken[name] for name in names if name in self._taken).wait()

    def give_back(self, names: Sequence[Hashable]) -> None:
        for name in names:
            self._taken.pop(name).set()
