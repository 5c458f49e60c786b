"""Delivers one webhook's events, one at a time and in order, as https://www.standardwebhooks.com describes."""

import secrets
import time
from dataclasses import replace
from functools import cached_property, partial

import aiohttp
import standardwebhooks

from gateway.events.courier import SAVE_PLACE, Courier, new_session
from gateway.events.keys import Key
from gateway.store.events import CursorGone
from policies.events import Audience, Sample, SampleEvent, types_of
from policies.sealing import REASONS, REFUSAL_HEADER
from policies.views import moment
from policies.webhooks import OVERRUN, REFUSALS, Attempt, Refused, WebhookStatus

_PAGE = 100


class StandardCourier(Courier):
    @cached_property
    def _audience(self) -> Audience:
        return Audience(types_of(self.hook.types), sees_all=True)

    async def _deliver(self, http: aiohttp.ClientSession, key: Key) -> None:
        began = self.hook.cursor
        try:
            page = await self._depot.reader.page(began, self._audience, _PAGE, SAVE_PLACE)
        except CursorGone:
            if self.hook.cursor == began:  # Or else an operator has just moved it on.
                await self.halt(WebhookStatus.OVERRUN, OVERRUN)
            return
        for event in page.events:
            sealed_for = self.hook.public_key
            attempt = await self._send(http, key, event.id, event.json)
            if attempt.error and self.hook.public_key != sealed_for:  # The new key has had no attempt yet.
                await self._save(self.hook.counted(attempt, self._depot.clock.now()))
                return
            if attempt.error:
                await self._note_failure(attempt)
                return
            await self._save(self.hook.delivered(event.cursor, self._depot.clock.now()))
        if page.cursor > self.hook.cursor:
            await self._save(replace(self.hook, cursor=page.cursor))

    async def send_sample(self, key: Key) -> Attempt:
        event = SampleEvent(
            id=f"evt_{secrets.token_hex(11)}",
            cursor=str(self.hook.cursor),
            type="webhook.test",
            timestamp=moment(self._depot.clock.now()),
            site=self._depot.settings.site,
            data=Sample(webhook_id=self.hook.id),
        )
        async with new_session() as http:
            return await self._send(http, key, event.id, event.model_dump_json().encode())

    async def _send(self, http: aiohttp.ClientSession, key: Key, event_id: str, event: bytes) -> Attempt:
        sent_at = int(time.time())  # The receiver compares it with a real clock.
        body, headers = await self._wrapped(key, event_id, sent_at, event)
        headers |= {"webhook-id": event_id, "webhook-timestamp": str(sent_at)}
        return await self._post(http, self._url(key), body, headers, partial(_judge, event_id))

    async def _wrapped(
        self, key: Key, event_id: str, sent_at: int, event: bytes
    ) -> tuple[bytes, dict[str, str]]:
        """The body to post, and the headers that depend on it."""
        signatures = (
            standardwebhooks.Webhook(key.secret(secret_id)).sign(event_id, moment(sent_at), event.decode())
            for secret_id in self.hook.signing(self._depot.clock.now())
        )
        return event, {"webhook-signature": " ".join(signatures)}


async def _judge(event_id: str, response: aiohttp.ClientResponse) -> Attempt:
    """Anyone on the way can write the answer, so a reason counts only if it is one of ours."""
    status, retry_after = response.status, response.headers.get("Retry-After", "")
    if 200 <= status < 300:
        return Attempt(None, status)
    if reason := REASONS.get(response.headers.get(REFUSAL_HEADER, "").strip().lower()):
        return Attempt(
            f"HTTP {status} {reason}: {REFUSALS[reason]}", status, retry_after, Refused(reason, event_id)
        )
    return Attempt(f"HTTP {status}", status, retry_after)
