"""What an operator does with webhooks. The active instance keeps a courier for each."""

import asyncio
import secrets
from collections.abc import Sequence
from functools import partial

from yarl import URL

from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.events.courier import KEY_CHANGED, OVERRUN, Courier, Depot
from gateway.events.keys import Key, KeyPlace
from gateway.events.reader import EventReader
from gateway.settings import WebhookSettings
from gateway.store.database import Database
from gateway.store.webhooks import read_webhooks, row_to_add, row_to_remove
from gateway.store.writer import Writer
from gateway.tasks import Tasks
from gateway.telemetry import Metrics
from policies.events import types_of
from policies.problems import Problem
from policies.webhooks import CreatedWebhook, Webhook, WebhookStatus, WebhookView

MAX_WEBHOOKS = 100
MAX_SECRETS = 10
"""That sign one delivery."""
_NO_SUCH = "There is no webhook with that id."


class Webhooks:
    def __init__(
        self,
        database: Database,
        writer: Writer,
        reader: EventReader,
        clock: Clock,
        settings: WebhookSettings,
        metrics: Metrics,
    ) -> None:
        deliveries = metrics.counter("webhook_deliveries", "Attempts on webhooks", "result")
        self._depot = Depot(reader, writer, clock, settings, deliveries)
        self._database = database
        self._log = reader.log
        self._key_place = KeyPlace(settings, database.file)
        self._couriers: dict[str, tuple[Courier, asyncio.Task[None]]] = {}
        self._tasks = Tasks()
        self._turn = asyncio.Lock()
        self._is_running = False
        gauge = metrics.gauge("webhooks", "Webhooks of the active instance", "status")
        for status in WebhookStatus:
            gauge.labels(status).set_function(partial(self._count, status))

    async def run(self) -> None:
        try:
            while not await self._take_up():  # noqa: ASYNC110 - nothing announces the database's return
                await asyncio.sleep(1)
            await asyncio.Future()
        finally:
            self._is_running = False
            self._couriers.clear()
            await self._tasks.close()

    async def _take_up(self) -> bool:
        async with self._turn:
            try:
                hooks = await read_webhooks(self._database)
            except LedgerUnavailable:
                return False
            key = await asyncio.to_thread(self._key_place.read) if hooks else None
            for hook in hooks:
                self._dispatch(hook, key)
            self._is_running = True
            return True

    async def all(self) -> list[WebhookView]:
        """Oldest first. A standby can answer this too."""
        hooks = await read_webhooks(self._database)
        return [WebhookView.of(hook, await self._pending(hook)) for hook in hooks]

    async def get(self, hook_id: str) -> WebhookView:
        for hook in await read_webhooks(self._database):
            if hook.id == hook_id:
                return WebhookView.of(hook, await self._pending(hook))
        raise Problem("NOT_FOUND", _NO_SUCH)

    async def create(self, url: str, types: Sequence[str], operator: str) -> CreatedWebhook:
        """It gets the events from now on."""
        async with self._turn:
            self._require_running()
            if len(self._couriers) >= MAX_WEBHOOKS:
                raise Problem("INVALID_REQUEST", f"There are {MAX_WEBHOOKS} webhooks already. Delete one.")
            if (key := await asyncio.to_thread(self._key_place.read_or_make)) is None:
                cause = f"The key file {self._key_place.file} cannot be made or read"
                raise Problem("WEBHOOK_KEY_UNUSABLE", f"{cause}. Mend that, or set webhooks.secret_key.")
            hook_id, address = f"wh_{secrets.token_hex(12)}", URL(url)
            hook = Webhook(
                id=hook_id,
                url=str(address.with_query(None).with_fragment(None)),
                sealed_query=key.seal(address.raw_query_string),
                types=types,
                key_id=key.id,
                secret_ids=[hook_id],
                created_at=self._depot.clock.now(),
                created_by=operator,
                cursor=await self._log.newest(),
            )
            await self._depot.writer.write([row_to_add(hook)])
            if self._is_running:
                self._dispatch(hook, key)
        return CreatedWebhook.of(hook, 0, secret=key.secret(hook_id))

    async def delete(self, hook_id: str) -> None:
        async with self._turn:
            _, task = self._find(hook_id)
            await self._depot.writer.write([row_to_remove(hook_id)])
            self._couriers.pop(hook_id, None)
            task.cancel()
            await asyncio.wait([task])

    async def recover(self, hook_id: str, *, accept_gap: bool = False) -> WebhookView:
        """Back to `ready`. One that has lost events goes on, from the oldest left, only with `accept_gap`."""
        async with self._turn:
            courier, _ = self._find(hook_id)
            key = await self._key_of(courier.hook)
            cursor = courier.hook.cursor
            if not await self._log.has(cursor):
                if not accept_gap:
                    await courier.halt(WebhookStatus.OVERRUN, OVERRUN)
                    raise Problem("CURSOR_GONE", f"{OVERRUN} Recover with acceptGap to go on without them.")
                cursor = await self._log.floor()
            pending = await self._pending(courier.hook)
            return WebhookView.of(await courier.resume(key, cursor), pending)

    async def rotate(self, hook_id: str, overlap: float) -> CreatedWebhook:
        """Give it a new secret. The earlier ones sign beside it for `overlap` seconds."""
        async with self._turn:
            courier, _ = self._find(hook_id)
            key = await self._key_of(courier.hook)
            pending = await self._pending(courier.hook)
            if overlap and len(courier.hook.signing(self._depot.clock.now())) >= MAX_SECRETS:
                remedy = "Wait until oldSecretsUntil, or rotate with an overlap of 0."
                raise Problem("INVALID_REQUEST", f"{MAX_SECRETS} secrets sign for it already. {remedy}")
            secret_id = secrets.token_hex(12)  # No counter: after a restore it would give a retired secret.
            await courier.rotate(secret_id, overlap)
            return CreatedWebhook.of(courier.hook, pending, secret=key.secret(secret_id))

    async def _key_of(self, hook: Webhook) -> Key:
        key = await asyncio.to_thread(self._key_place.read)
        if key is None or key.id != hook.key_id:
            remedy = "Put the old key back, or delete the webhook and make it anew."
            raise Problem("WEBHOOK_KEY_UNUSABLE", f"{KEY_CHANGED} {remedy}")
        return key

    def _dispatch(self, hook: Webhook, key: Key | None) -> None:
        courier = Courier(hook, key, self._depot)
        self._couriers[hook.id] = courier, self._tasks.spawn(courier.run())

    def _require_running(self) -> None:
        if not self._is_running:
            raise LedgerUnavailable("this instance is not the active one")

    def _find(self, hook_id: str) -> tuple[Courier, asyncio.Task[None]]:
        self._require_running()
        if hook_id not in self._couriers:
            raise Problem("NOT_FOUND", _NO_SUCH)
        return self._couriers[hook_id]

    async def _pending(self, hook: Webhook) -> int:
        return await self._log.count(hook.cursor, types_of(hook.types))

    def _count(self, status: WebhookStatus) -> int:
        return sum(courier.hook.status is status for courier, _ in self._couriers.values())
