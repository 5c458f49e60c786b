"""The receiving end of a webhook."""

import asyncio
import hmac
import json
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from ssl import SSLContext
from typing import Literal

from standardwebhooks import Webhook

from gateway.client.client import Client
from gateway.client.errors import GatewayError, TransportError
from gateway.client.event import MAX_EVENT_BYTES, Event, Seen, tell
from gateway.client.wire import pauses

Refusal = Literal["signature", "skew", "parse"]

log = logging.getLogger("gateway.client")

_TOLERANCE = 300
_STATUS: dict[Refusal, int] = {"signature": 401, "skew": 401, "parse": 400}


class WebhookReceiver:
    """Gives `handler` each genuine event, one at a time. If it raises, the gateway sends that event again.

    The gateway waits 10 s for the answer, so put long work on a queue. With several secrets, as during
    a rotation, a signature by any of them is genuine.
    """

    def __init__(
        self,
        secret: str | Sequence[str],
        handler: Callable[[Event], object],
        *,
        on_refusal: Callable[[Refusal], object] | None = None,
    ) -> None:
        self._signers = [Webhook(each.strip()) for each in ([secret] if isinstance(secret, str) else secret)]
        self._handler = handler
        self._on_refusal = on_refusal
        self._seen = Seen()
        self._turn = asyncio.Lock()

    async def receive(self, body: bytes, headers: Mapping[str, str]) -> int:
        """For any web framework: takes a request's raw body, and returns the status to answer with."""
        event = self._verified(body, {name.lower(): value for name, value in headers.items()})
        if not isinstance(event, Event):
            log.warning("Refused a webhook delivery: %s", event)
            await tell(self._on_refusal, event)
            return _STATUS[event]
        async with self._turn:  # After a timeout, an event comes again while its handler is still at work.
            if event not in self._seen:
                try:
                    await tell(self._handler, event)
                except Exception:
                    log.exception("The handler failed on event %s, which will come again", event.id)
                    return 500
                self._seen.add(event)
        return 204

    def _verified(self, body: bytes, headers: Mapping[str, str]) -> Event | Refusal:
        """The signature comes first, so that `skew` always means a wrong clock or a replay."""
        try:
            sent_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
            expected = [
                each.sign(headers["webhook-id"], sent_at, body.decode()).encode() for each in self._signers
            ]
            offered = headers["webhook-signature"].encode().split()
        except (KeyError, ValueError, OverflowError, OSError):
            return "signature"
        if not any(hmac.compare_digest(ours, theirs) for ours in expected for theirs in offered):
            return "signature"
        if abs(time.time() - sent_at.timestamp()) > _TOLERANCE:
            return "skew"
        try:
            return Event.of(json.loads(body))
        except ValueError:
            return "parse"

    @asynccontextmanager
    async def serving(
        self, host: str, port: int, *, client: Client, webhook_id: str, ssl: SSLContext | None = None
    ) -> AsyncIterator[None]:
        """Listen on every path, and then recover the webhook, so that what waited for this receiver comes.

        A refusal to recover is raised. While the gateway cannot be reached, it keeps trying in the background.
        """
        from aiohttp import web  # Slow to import, and only this needs it.

        async def handle(request: web.Request) -> web.Response:
            return web.Response(status=await self.receive(await request.read(), request.headers))

        app = web.Application(client_max_size=MAX_EVENT_BYTES)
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
