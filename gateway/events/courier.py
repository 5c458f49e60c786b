"""Delivers one webhook's events, one at a time and in order, as https://www.standardwebhooks.com describes."""

import asyncio
import contextlib
import random
import time
from dataclasses import dataclass, replace

import aiohttp
import standardwebhooks
import structlog
from prometheus_client import Counter
from yarl import URL

from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.events.keys import Key
from gateway.events.reader import EventReader
from gateway.settings import WebhookSettings
from gateway.store.events import CursorGone, StoredEvent
from gateway.store.webhooks import row_to_save
from gateway.store.writer import Writer
from policies.events import Audience, types_of
from policies.views import moment
from policies.webhooks import Webhook, WebhookStatus

log = structlog.get_logger()

OVERRUN = "Events that it waited for are no longer in the log."
KEY_CHANGED = "The key that its secret came from is missing or has changed."

_PAGE = 100
_SAVE_PLACE = 60.0
"""Seconds between saves of a place that moves only over unwanted events."""
_HEADER_BYTES, _HEADERS = 64 * 1024, 512
"""HTTP sets no limit, and aiohttp's own would make a failure of a 2xx with one large cookie."""


@dataclass(frozen=True, slots=True)
class Depot:
    """What all couriers share."""

    reader: EventReader
    writer: Writer
    clock: Clock
    settings: WebhookSettings
    deliveries: Counter


class Courier:
    def __init__(self, hook: Webhook, key: Key | None, depot: Depot) -> None:
        self.hook = hook
        self._key = key
        self._depot = depot
        self._audience = Audience(types_of(hook.types), sees_all=True)
        self._resumed = asyncio.Event()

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

    async def halt(self, status: WebhookStatus, why: str) -> None:
        await self._save(self.hook.halted(status, why))

    async def run(self) -> None:
        # A receiver may close a connection after any answer, and the next event would lose an attempt on it.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(force_close=True),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,  # Only the status counts, whatever the body is.
            max_line_size=_HEADER_BYTES,
            max_field_size=_HEADER_BYTES,
            max_headers=_HEADERS,
        ) as http:
            while True:
                try:
                    await self._take_step(http)
                except LedgerUnavailable:
                    await asyncio.sleep(1)

    async def _take_step(self, http: aiohttp.ClientSession) -> None:
        hook, key = self.hook, self._key
        if key is None or key.id != hook.key_id:
            if hook.status is WebhookStatus.READY:
                await self.halt(WebhookStatus.KEY_CHANGED, KEY_CHANGED)
            else:
                await self._rest(None)
        elif hook.status is WebhookStatus.KEY_CHANGED:
            await self._save(hook.recovered())
        elif hook.status is not WebhookStatus.READY:
            await self._rest(None)
        elif (pause := (hook.next_try_at or 0) - self._depot.clock.now()) > 0:
            await self._rest(pause)
        else:
            await self._deliver_page(http, key)

    async def _rest(self, seconds: float | None) -> None:
        self._resumed.clear()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._resumed.wait()

    async def _deliver_page(self, http: aiohttp.ClientSession, key: Key) -> None:
        began = self.hook.cursor
        try:
            page = await self._depot.reader.page(began, self._audience, _PAGE, _SAVE_PLACE)
        except CursorGone:
            if self.hook.cursor == began:  # Or else an operator has just moved it on.
                await self.halt(WebhookStatus.OVERRUN, OVERRUN)
            return
        for event in page.events:
            if not await self._deliver(http, key, event):
                return
        if page.cursor > self.hook.cursor:
            await self._save(replace(self.hook, cursor=page.cursor))

    async def _deliver(self, http: aiohttp.ClientSession, key: Key, event: StoredEvent) -> bool:
        depot, status, retry_after = self._depot, 0, ""
        try:
            async with asyncio.timeout(depot.settings.timeout), self._post(http, key, event) as response:
                status, retry_after = response.status, response.headers.get("Retry-After", "")
            error = f"HTTP {status}"
        except TimeoutError:
            error = f"No answer in {depot.settings.timeout:g} s"
        except aiohttp.ClientResponseError:
            error = "The answer is not valid HTTP"
        except (aiohttp.ClientError, OSError, ValueError) as failure:
            error = type(failure).__name__  # Its text quotes the URL.
        delivered, now = 200 <= status < 300, depot.clock.now()
        depot.deliveries.labels("delivered" if delivered else "failed").inc()
        if delivered:
            await self._save(self.hook.delivered(max(event.cursor, self.hook.cursor), now))
            return True
        log.warning("webhook delivery failed", webhook=self.hook.id, eventId=event.id, error=error)
        if status == 410:
            await self.halt(WebhookStatus.DISABLED, error)
        else:
            await self._save(
                self.hook.failed(error, now, depot.settings.retry_delays, retry_after, random.random())
            )
        return False

    def _post(
        self, http: aiohttp.ClientSession, key: Key, event: StoredEvent
    ) -> contextlib.AbstractAsyncContextManager[aiohttp.ClientResponse]:
        hook, sent_at = self.hook, int(time.time())  # The receiver compares it with a real clock.
        signatures = (
            standardwebhooks.Webhook(key.secret(secret_id)).sign(
                event.id, moment(sent_at), event.json.decode()
            )
            for secret_id in hook.signing(self._depot.clock.now())
        )
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "station-gateway",
            "webhook-id": event.id,
            "webhook-timestamp": str(sent_at),
            "webhook-signature": " ".join(signatures),
        }
        url = URL(f"{hook.url}?{key.unseal(hook.sealed_query)}", encoded=True)
        return http.post(url, data=event.json, headers=headers, allow_redirects=False)

    async def _save(self, hook: Webhook) -> None:
        if hook.status is not self.hook.status:
            log.warning("webhook status changed", webhook=hook.id, status=hook.status, detail=hook.last_error)
        self.hook = hook
        await self._depot.writer.write([row_to_save(hook)])
