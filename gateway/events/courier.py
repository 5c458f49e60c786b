"""What delivering to any webhook takes: its key, its pauses, one attempt over HTTP, and saving how it stands."""

import asyncio
import contextlib
import random
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

import aiohttp
import structlog
from prometheus_client import Counter
from yarl import URL

from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.events.keys import Key
from gateway.events.reader import EventReader
from gateway.settings import Settings
from gateway.store.webhooks import row_to_save
from gateway.store.writer import Writer
from gateway.tasks import set_within
from policies.webhooks import KEY_CHANGED, Attempt, Webhook, WebhookStatus

log = structlog.get_logger()

SAVE_PLACE = 60.0
"""Seconds between saves of a place that moves only over unwanted events."""
_HEADER_BYTES, _HEADERS = 64 * 1024, 512
"""HTTP sets no limit, and aiohttp's own would make a failure of a 2xx with one large cookie."""


@dataclass(frozen=True, slots=True)
class Depot:
    """What all couriers share."""

    reader: EventReader
    writer: Writer
    clock: Clock
    settings: Settings
    deliveries: Counter
    refusals: Counter


def new_session() -> aiohttp.ClientSession:
    # A receiver may close a connection after any answer, and the next event would lose an attempt on it.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(force_close=True),
        cookie_jar=aiohttp.DummyCookieJar(),
        headers={
            "Content-Type": "application/json",
            "User-Agent": "station-gateway",
            "Accept-Encoding": "identity",
        },
        auto_decompress=False,  # A 2xx counts, whatever its body says that it is.
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
        max_headers=_HEADERS,
    )


class Courier(ABC):
    """Serves one webhook. A subclass knows its format."""

    def __init__(self, hook: Webhook, key: Key | None, depot: Depot) -> None:
        self.hook = hook
        self._key = key
        self._depot = depot
        self._resumed = asyncio.Event()

    @abstractmethod
    async def _deliver(self, http: aiohttp.ClientSession, key: Key) -> None:
        """Wait a while for something to deliver, and deliver it."""

    @abstractmethod
    async def send_sample(self, key: Key) -> Attempt:
        """Beside the deliveries, and without changing the webhook."""

    async def note_sample(self, key: Key, attempt: Attempt) -> None:
        now = self._depot.clock.now()
        await self._save(self.hook.counted(attempt, now).tested(attempt.error, now))

    async def resume(self, key: Key, cursor: int) -> Webhook:
        """Try at once, with all attempts to spend. A delivery under way is left to end."""
        self._key = key
        self._resumed.set()
        resumed = replace(self.hook.recovered(), cursor=max(cursor, self.hook.cursor))
        await self._save(resumed)
        return resumed

    async def rotate(self, secret_id: str, overlap: float) -> None:
        """Sign with a new secret from the next delivery on."""
        await self._save(self.hook.rotated(secret_id, self._depot.clock.now(), overlap))

    async def replace_key(self, public_key: Mapping[str, str]) -> None:
        """Seal for another key from the next try on, and make that try soon."""
        now, delays = self._depot.clock.now(), self._depot.settings.webhooks.retry_delays
        log.info("webhook key replaced", webhook=self.hook.id, kid=public_key["kid"])
        self._resumed.set()
        await self._save(self.hook.rekeyed(public_key, now, delays[0]))

    async def halt(self, status: WebhookStatus, why: str) -> None:
        await self._save(self.hook.halted(status, why))

    async def run(self) -> None:
        async with new_session() as http:
            while True:
                try:
                    await self._take_step(http)
                except LedgerUnavailable:
                    await asyncio.sleep(1)
                except Exception as error:  # It must not pass for ready, nor be silent until a restart.
                    log.error("a delivery failed inside the gateway", webhook=self.hook.id, exc_info=error)
                    with contextlib.suppress(LedgerUnavailable):
                        await self._note_failure(Attempt(f"the gateway failed ({type(error).__name__})"))

    async def _take_step(self, http: aiohttp.ClientSession) -> None:
        hook, key = self.hook, self._key
        if key is None or key.id != hook.key_id:
            if hook.is_served:
                await self.halt(WebhookStatus.KEY_CHANGED, KEY_CHANGED)
            else:
                await self._rest(None)
        elif hook.status is WebhookStatus.KEY_CHANGED:
            await self._save(hook.recovered())
        elif not hook.is_served:
            await self._rest(None)
        elif (pause := (hook.next_try_at or 0) - self._depot.clock.now()) > 0:
            await self._rest(pause)
        else:
            await self._deliver(http, key)

    async def _rest(self, seconds: float | None) -> None:
        self._resumed.clear()
        await set_within(self._resumed, seconds)

    def _url(self, key: Key) -> URL:
        hook = self.hook
        path = key.unseal(hook.sealed_path) if hook.sealed_path else ""
        return URL(f"{hook.url}{path}?{key.unseal(hook.sealed_query)}", encoded=True)

    async def _post(
        self,
        http: aiohttp.ClientSession,
        url: URL,
        body: bytes,
        headers: Mapping[str, str],
        judge: Callable[[aiohttp.ClientResponse], Awaitable[Attempt]],
    ) -> Attempt:
        timeout = self._depot.settings.webhooks.timeout
        try:
            async with (
                asyncio.timeout(timeout),
                http.post(url, data=body, headers=headers, allow_redirects=False) as response,
            ):
                attempt = await judge(response)
        except TimeoutError:
            attempt = Attempt(f"No answer in {timeout:g} s")
        except aiohttp.ClientResponseError:
            attempt = Attempt("The answer is not valid HTTP")
        except (aiohttp.ClientError, OSError, ValueError) as failure:
            attempt = Attempt(type(failure).__name__)  # Its text quotes the URL.
        self._depot.deliveries.labels("failed" if attempt.error else "delivered").inc()
        if attempt.refused:
            self._depot.refusals.labels(attempt.refused.reason).inc()
        if attempt.error:
            log.warning(
                "webhook delivery failed",
                webhook=self.hook.id,
                eventId=headers.get("webhook-id"),
                error=attempt.error,
            )
        return attempt

    async def _note_failure(self, attempt: Attempt) -> None:
        now, delays = self._depot.clock.now(), self._depot.settings.webhooks.retry_delays
        await self._save(self.hook.counted(attempt, now).failed(attempt, now, delays, random.random()))

    async def _save(self, hook: Webhook) -> None:
        if hook.status is not self.hook.status:
            log.warning("webhook status changed", webhook=hook.id, status=hook.status, detail=hook.last_error)
        self.hook = hook
        await self._depot.writer.write([row_to_save(hook)])
