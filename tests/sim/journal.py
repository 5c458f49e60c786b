"""The engine's `StopJournal` on a simulated machine's disk."""

import asyncio

_SYNC = 0.005


class MemoryJournal:
    """One process's view of it. It waits for events where the real one polls, which would cost most of a run."""

    def __init__(self, disk, database, dice):
        self._disk, self._database, self._dice = disk, database, dice
        self._unwritten = {}
        self._posts_seen = -1

    async def keep(self, stop):
        stop = stop._replace(delivery=stop.delivery and stop.delivery._replace(body=None))
        self._unwritten[name := (stop.entry.id, stop.delivery is not None)] = stop
        await asyncio.sleep(_SYNC)  # A crash until then loses it.
        if self._unwritten.pop(name, None):
            self._disk[name] = stop
        self._database.announce()

    def read(self):
        if not (self._disk or self._unwritten):
            return []
        stops = self._disk | self._unwritten
        return list({name[0]: stops[name] for name in sorted(stops)}.values())

    async def drop(self, entry_id):
        for name in ((entry_id, False), (entry_id, True)):
            self._unwritten.pop(name, None)
            self._disk.pop(name, None)

    async def next_poll(self):
        if self._posts_seen == self._database.posts:
            self._database.listeners.append(posted := asyncio.get_running_loop().create_future())
            await posted
        await asyncio.sleep(self._dice.random())
        self._posts_seen = self._database.posts
