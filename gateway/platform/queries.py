"""Callers' queries: answered from a kept answer if the caller accepts one, or else from a shared read."""

import asyncio

import orjson

from gateway.platform.camera_secrets import without_camera_secrets
from gateway.platform.client import Platform
from gateway.platform.kept import KeptAnswers, Reading
from gateway.platform.sharing import SharedReads
from gateway.settings import Settings
from policies import freshness
from policies.classification import Fields
from policies.entry import Change, Entry


class Queries:
    def __init__(self, platform: Platform, settings: Settings) -> None:
        self._platform = platform
        metrics = platform.metrics
        self.kept = KeptAnswers(settings.limits.cache_bytes)
        platform.on_command = self.kept.end
        metrics.gauge("cache_bytes", "Answers kept for max-age").set_function(lambda: self.kept.size)
        self._found = metrics.reads_saved.labels("max_age")
        longest_hold = settings.platform.read_timeout / 10
        self._shared = SharedReads[Reading](longest_hold, metrics.reads_saved.labels("callers"))

    async def answer(
        self, path: str, fields: Fields, request_id: str, *, retry: bool, max_age: float, camera_secrets: bool
    ) -> tuple[Reading, float | None]:
        """The answer, and its age in seconds if it is from a read that began before this call.

        Callers with other rights share nothing, and a read is shared only by those that want its attempts.
        """
        clock = asyncio.get_running_loop().time
        hides_secrets = path == "streamPage" and not camera_secrets
        query = orjson.dumps(fields).decode()  # Its bytes would keep all of orjson's buffer.
        key = (path, query, hides_secrets)
        if max_age and (found := self.kept.find(key, max_age, now := clock())):
            self._found.inc()
            return found, now - found.began_at

        async def read(held: float) -> Reading:
            began_at, step = clock(), self.kept.next_step()
            body, success = await self._platform.query(path, fields, request_id, retry=retry, held=held)
            if hides_secrets:
                body = await self._platform.worker.take_apart(without_camera_secrets, body)
            reading = Reading(body, request_id, began_at, step)
            if success:
                self.kept.keep(key, len(query), reading, freshness.subjects_of(path, fields))
            else:
                self.kept.forget(key)
            return reading

        return await self._shared.get((*key, retry), read), None

    def notice(self, old: Entry | None, new: Entry, _: Change) -> None:
        """Hear of a change in the ledger. A command whose reply was lost may act long after its attempt."""
        if old and old.state is not new.state:
            self.kept.end(new.command)

    async def close(self) -> None:
        await self._shared.close()
