"""The receiving end of a webhook."""

import asyncio
import hmac
import json
import logging
import re
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from ssl import SSLContext
from typing import TYPE_CHECKING, NamedTuple, Self

from standardwebhooks import Webhook

from gateway.client.client import Client
from gateway.client.errors import GatewayError, TransportError
from gateway.client.event import MAX_EVENT_BYTES, MAX_SEALED_BYTES, Event, Seen, tell
from gateway.client.jwk import Jwk
from gateway.client.wire import pauses
from policies.pasted import unquoted
from policies.sealing import REFUSAL_HEADER, SIGNING_KEY_PREFIX, Reason

if TYPE_CHECKING:
    from gateway.client.opening import Opener

log = logging.getLogger("gateway.client")

_TOLERANCE = 300
_PUBLICATIONS, _WINDOW = 3, 60
"""A key is published at most so often in so many seconds, since another receiver may be putting its own back."""
_PUBLISH_TIMEOUT = 5
"""Less than the gateway waits for the answer."""


class Refusal(str):
    """Why a delivery did not reach the handler. It is the reason's own text, and so compares equal to it."""

    reason: Reason
    event_id: str | None
    """From the header, which after `signature` anyone may have written. None if that holds no id."""

    def __new__(cls, reason: Reason, event_id: str | None = None) -> Self:
        refusal = super().__new__(cls, reason)
        refusal.reason, refusal.event_id = reason, event_id
        return refusal


class Reply(NamedTuple):
    """What to answer a delivery with. The headers tell the gateway why it was refused."""

    status: int
    headers: dict[str, str]


class WebhookReceiver:
    """Gives `handler` each genuine event, one at a time. If it raises, the gateway sends that event again.

    The gateway waits 10 s for the answer, so put long work on a queue. With several secrets, as during
    a rotation, a signature by any of them is genuine.

    For a sealed webhook, `secret` is its `signingKey`, and `private_key` and `webhook_id` are needed too. Any
    of several private keys opens a delivery. If none does, `client` publishes the first one's public half.
    """

    def __init__(
        self,
        secret: str | Sequence[str],
        handler: Callable[[Event], object],
        *,
        private_key: Jwk | Sequence[Jwk] | None = None,
        webhook_id: str | None = None,
        client: Client | None = None,
        on_refusal: Callable[[Refusal], object] | None = None,
    ) -> None:
        secrets = [secret] if isinstance(secret, str) else list(secret)
        self._webhook_id = unquoted(webhook_id or "")
        self._opener = None if private_key is None else _opener(secrets, private_key, self._webhook_id)
        self._signers = [] if self._opener else [_signer(each) for each in secrets]
        self._handler = handler
        self._client = client
        self._on_refusal = on_refusal
        self._seen = Seen()
        self._turn = asyncio.Lock()
        self._published_at: deque[float] = deque(maxlen=_PUBLICATIONS)
        self.refusals: Counter[Reason] = Counter()
        """How many deliveries it has refused, by reason."""

    async def receive(self, body: bytes, headers: Mapping[str, str]) -> int:
        """`answer`, for a caller that can only give a status."""
        return (await self.answer(body, headers)).status

    async def answer(self, body: bytes, headers: Mapping[str, str]) -> Reply:
        """For any web framework: takes a request's raw body, and returns what to answer with."""
        headers = {name.lower(): value for name, value in headers.items()}
        event = self._verified(body, headers)
        if not isinstance(event, Event):
            return await self._refuse(event, headers.get("webhook-id", ""))
        async with self._turn:  # After a timeout, an event comes again while its handler is still at work.
            if event not in self._seen:
                try:
                    await tell(self._handler, event)
                except Exception:
                    log.exception("The handler failed on event %s, which will come again", event.id)
                    return Reply(500, {})
                self._seen.add(event)
        return Reply(204, {})

    def _verified(self, body: bytes, headers: Mapping[str, str]) -> Event | Reason:
        """The signature comes first, so that every other reason is about what the gateway really sent."""
        try:
            event_id, sent_at = headers["webhook-id"], int(headers["webhook-timestamp"])
            if not self._is_signed(event_id, sent_at, body, headers["webhook-signature"].split()):
                return "signature"
        except (KeyError, ValueError, OverflowError, OSError):
            return "signature"
        if abs(time.time() - sent_at) > _TOLERANCE:
            return "skew"
        opened = self._opener.open(event_id, body) if self._opener else body
        if isinstance(opened, str):
            return opened
        try:
            event = Event.of(json.loads(opened))
        except ValueError:
            return "parse"
        return "parse" if self._opener and event.id != event_id else event

    def _is_signed(self, event_id: str, sent_at: int, body: bytes, signatures: Sequence[str]) -> bool:
        if self._opener:
            return self._opener.is_signed(event_id, sent_at, body, signatures)
        at = datetime.fromtimestamp(sent_at, UTC)
        expected = [each.sign(event_id, at, body.decode()).encode() for each in self._signers]
        return any(hmac.compare_digest(ours, theirs.encode()) for ours in expected for theirs in signatures)

    async def _refuse(self, reason: Reason, claimed_id: str) -> Reply:
        event_id = claimed_id if re.fullmatch(r"[\w-]{1,100}", claimed_id, re.ASCII) else None
        self.refusals[reason] += 1
        log.warning("Refused the delivery of event %s: %s", event_id, reason)
        if reason == "no_wrap":
            await self._publish_key()
        try:
            await tell(self._on_refusal, Refusal(reason, event_id))
        except Exception:
            log.exception("on_refusal failed")
        return Reply(401 if reason in ("signature", "skew") else 400, {REFUSAL_HEADER: reason})

    async def _publish_key(self) -> None:
        """Before the answer, so that the gateway tries again at once. If this fails, a later refusal repeats it."""
        if not (self._client and self._opener):
            log.error(
                "Webhook %s has another key, and there is no client to publish this one", self._webhook_id
            )
            return
        now = asyncio.get_running_loop().time()
        if len(self._published_at) == _PUBLICATIONS and now - self._published_at[0] < _WINDOW:
            log.error(
                "Webhook %s keeps losing its key. Do its receivers have different ones?", self._webhook_id
            )
            return
        self._published_at.append(now)
        try:
            async with asyncio.timeout(_PUBLISH_TIMEOUT):
                await self._client.replace_webhook_key(self._webhook_id, self._opener.public_key)
        except (GatewayError, TimeoutError) as error:
            log.error("The key of webhook %s was not published: %r", self._webhook_id, error)

    @asynccontextmanager
    async def serving(
        self,
        host: str,
        port: int,
        *,
        client: Client | None = None,
        webhook_id: str | None = None,
        ssl: SSLContext | None = None,
    ) -> AsyncIterator[None]:
        """Listen on every path, and then recover the webhook, so that what waited for this receiver comes.

        It needs `client` and `webhook_id`, here or in the constructor. A refusal to recover is raised. While the
        gateway cannot be reached, it keeps trying in the background.
        """
        from aiohttp import web  # Slow to import, and only this needs it.

        client, webhook_id = client or self._client, unquoted(webhook_id or self._webhook_id)
        if not (client and webhook_id) or self._webhook_id not in ("", webhook_id):
            raise ValueError("serving needs a client, and one webhook_id")
        self._client = client

        async def handle(request: web.Request) -> web.Response:
            status, headers = await self.answer(await request.read(), request.headers)
            return web.Response(status=status, headers=headers)

        app = web.Application(client_max_size=MAX_SEALED_BYTES if self._opener else MAX_EVENT_BYTES)
        app.router.add_post("/{path:.*}", handle)
        runner = web.AppRunner(app, access_log=None)
        await runner.setup()
        retrying = None
        try:
            await web.TCPSite(runner, host, port, ssl_context=ssl).start()
            try:
                await client.recover_webhook(webhook_id)
            except TransportError:
                retrying = asyncio.create_task(_recover_later(client, webhook_id))
            yield
        finally:
            if retrying:
                retrying.cancel()
                await asyncio.wait([retrying])
            await runner.cleanup()


def _signer(secret: str) -> Webhook:
    if SIGNING_KEY_PREFIX in secret:
        raise ValueError("That is a sealed webhook's signingKey: give its private_key and webhook_id too")
    return Webhook(unquoted(secret))


def _opener(signing_keys: Sequence[str], private_key: Jwk | Sequence[Jwk], webhook_id: str) -> "Opener":
    from gateway.client.opening import Opener

    if not webhook_id:
        raise ValueError("With a private_key, give the webhook_id too: each event is sealed for one webhook")
    keys = private_key if isinstance(private_key, list | tuple) else [private_key]
    return Opener(signing_keys, keys, webhook_id)


async def _recover_later(client: Client, webhook_id: str) -> None:
    for pause in pauses(1, 30):
        await asyncio.sleep(pause)
        try:
            await client.recover_webhook(webhook_id)
            return
        except TransportError as error:
            log.warning("Webhook %s is not recovered yet: %s", webhook_id, error)
        except GatewayError as error:
            log.error("Webhook %s cannot be recovered: %s", webhook_id, error)
            return
