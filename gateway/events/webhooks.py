"""What an operator does with webhooks. The active instance keeps a courier for each."""

import asyncio
import secrets
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from yarl import URL

from gateway.clock import Clock
from gateway.commands.ports import LedgerUnavailable
from gateway.events.chat import LOOK, ChatCourier, NoticeSources
from gateway.events.courier import Courier, Depot
from gateway.events.keys import Key, KeyPlace
from gateway.events.reader import EventReader
from gateway.events.sealed import SealedCourier
from gateway.events.standard import StandardCourier
from gateway.settings import Settings
from gateway.store.database import Database
from gateway.store.webhooks import read_webhooks, row_to_add, row_to_remove, row_to_save
from gateway.store.writer import Writer
from gateway.tasks import Tasks
from gateway.telemetry import Metrics
from policies.events import types_of
from policies.notices import OUTAGES, chat_types
from policies.problems import Problem
from policies.sealing import REASONS
from policies.subscriptions import MendBody, WebhookBody, require_fit
from policies.validation import Fault, Invalid
from policies.webhooks import (
    KEY_CHANGED,
    OVERRUN,
    CreatedWebhook,
    SampleResult,
    Webhook,
    WebhookStatus,
    WebhookView,
)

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
        settings: Settings,
        metrics: Metrics,
        notices: NoticeSources,
    ) -> None:
        deliveries = metrics.counter("webhook_deliveries", "Attempts on webhooks", "result")
        refusals = metrics.counter("webhook_refusals", "Deliveries that a receiver refused", "reason")
        for reason in REASONS:
            refusals.labels(reason)  # From 0, or Prometheus would miss the first.
        self._depot = Depot(reader, writer, clock, settings, deliveries, refusals)
        self._database = database
        self._log = reader.log
        self._key_place = KeyPlace(settings.webhooks, database.file)
        self._notices = notices
        self._couriers: dict[str, tuple[Courier, asyncio.Task[None]]] = {}
        self._chats: dict[str, ChatCourier] = {}
        """They outlast the loss of the ledger, to tell of it."""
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

    async def watch_ledger(self) -> None:
        """Tell the chats when the ledger is down, which ends `run`. It lasts as long as the process."""
        told_at: dict[str, float | None] = {}
        while True:
            await asyncio.sleep(LOOK)
            chats = dict(self._chats)
            tellings = (chat.tell_of_ledger(told_at.get(hook_id)) for hook_id, chat in chats.items())
            told_at = dict(zip(chats, await asyncio.gather(*tellings), strict=True))
            is_back = self._notices.uptimes["ledger"].is_back(self._depot.clock.now())
            if is_back and not self._is_running and not any(told_at.values()):
                self._chats.clear()  # They are another instance's now.

    async def _take_up(self) -> bool:
        async with self._turn:
            try:
                hooks = await read_webhooks(self._database)
            except LedgerUnavailable:
                return False
            key = await asyncio.to_thread(self._key_place.read) if hooks else None
            self._chats.clear()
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

    async def create(self, body: WebhookBody, operator: str) -> CreatedWebhook:
        """It gets the events from now on. A chat also hears of what is waiting already."""
        require_fit(body, body.format)
        async with self._turn:
            self._require_running()
            if len(self._couriers) >= MAX_WEBHOOKS:
                raise Problem("INVALID_REQUEST", f"There are {MAX_WEBHOOKS} webhooks already. Delete one.")
            key, hook_id = await self._usable_key(), f"wh_{secrets.token_hex(12)}"
            hook = Webhook(
                id=hook_id,
                format=body.format,
                language=body.language,
                url="",
                sealed_query="",
                sealed_secret=key.seal(body.signing_secret) if body.signing_secret else None,
                public_key=body.public_key,
                types=body.types,
                key_id=key.id,
                secret_ids=[hook_id],
                created_at=self._depot.clock.now(),
                created_by=operator,
                cursor=await self._log.newest(),
            )
            hook = _addressed(hook, body.url, key)
            await self._depot.writer.write([row_to_add(hook)])
            self._dispatch_if_running(hook, key)
        return _with_secret(hook, 0, key)

    async def mend(self, hook_id: str, body: MendBody) -> CreatedWebhook:
        """Change it and try it at once. It keeps its place, so what has waited for it is delivered.

        If its key is lost, its URL must be given again, and a standard one gets a new secret.
        """
        async with self._turn:
            courier, task = self._find(hook_id)
            require_fit(body, courier.hook.format)
            key = await (self._usable_key() if body.url else self._key_of(courier.hook))
            has_new_key = key.id != courier.hook.key_id
            if has_new_key and courier.hook.sealed_secret and body.signing_secret is None:
                raise Invalid(Fault("signingSecret", "is required, since the key that sealed it is lost"))
            pending = await self._pending(courier.hook)
            task.cancel()
            hook = _mended(courier.hook, body, key)
            saving = self._depot.writer.write([row_to_save(hook)])
            self._dispatch_if_running(hook, key)
            await saving
        return _with_secret(hook, pending, key) if has_new_key else CreatedWebhook.of(hook, pending)

    async def replace_key(self, hook_id: str, public_key: Mapping[str, str]) -> WebhookView:
        """Seal for this key, also what has waited. The key that it has already changes nothing."""
        async with self._turn:
            courier, _ = self._find(hook_id)
            if not courier.hook.public_key:
                raise Invalid(
                    Fault("publicKey", "is only for a webhook that was made with one. Make a new webhook")
                )
            pending = await self._pending(courier.hook)
            if public_key != courier.hook.public_key:
                await courier.replace_key(public_key)
            return WebhookView.of(courier.hook, pending)

    async def test(self, hook_id: str) -> SampleResult:
        """Send it a sample now, whatever its status."""
        courier, _ = self._find(hook_id)
        key = await self._key_of(courier.hook)
        attempt = await courier.send_sample(key)
        async with self._turn:
            if self._find(hook_id)[0] is courier:  # Or else it has been mended meanwhile.
                await courier.note_sample(key, attempt)
        return SampleResult(delivered=not attempt.error, status=attempt.status, error=attempt.error)

    async def delete(self, hook_id: str) -> None:
        async with self._turn:
            _, task = self._find(hook_id)
            await self._depot.writer.write([row_to_remove(hook_id)])
            self._couriers.pop(hook_id, None)
            self._chats.pop(hook_id, None)
            task.cancel()
            await asyncio.wait([task])

    async def recover(self, hook_id: str, *, accept_gap: bool = False) -> WebhookView:
        """Back to `ready`. One that has lost events goes on, from the oldest left, only with `accept_gap`."""
        async with self._turn:
            courier, _ = self._find(hook_id)
            key = await self._key_of(courier.hook)
            cursor = courier.hook.cursor
            if not courier.hook.format.is_chat and not await self._log.has(cursor):
                if not accept_gap:
                    await courier.halt(WebhookStatus.OVERRUN, OVERRUN)
                    raise Problem("CURSOR_GONE", f"{OVERRUN} Recover with acceptGap to go on without them.")
                cursor = await self._log.floor()
            pending = await self._pending(courier.hook)
            return WebhookView.of(await courier.resume(key, cursor), pending)

    async def rotate(self, hook_id: str, overlap: float) -> CreatedWebhook:
        """Give it a new secret, or signing key. The earlier ones sign beside it for `overlap` seconds."""
        async with self._turn:
            courier, _ = self._find(hook_id)
            if courier.hook.format.is_chat:
                raise Problem(
                    "INVALID_REQUEST", "A chat makes its own secret. Mend the webhook to give the new one."
                )
            key = await self._key_of(courier.hook)
            pending = await self._pending(courier.hook)
            if overlap and len(courier.hook.signing(self._depot.clock.now())) >= MAX_SECRETS:
                remedy = "Wait until oldSecretsUntil, or rotate with an overlap of 0."
                raise Problem("INVALID_REQUEST", f"{MAX_SECRETS} secrets sign for it already. {remedy}")
            secret_id = secrets.token_hex(12)  # No counter: after a restore it would give a retired secret.
            await courier.rotate(secret_id, overlap)
            return _with_secret(courier.hook, pending, key)

    async def _usable_key(self) -> Key:
        if (key := await asyncio.to_thread(self._key_place.read_or_make)) is None:
            cause = f"The key file {self._key_place.file} cannot be made or read"
            raise Problem("WEBHOOK_KEY_UNUSABLE", f"{cause}. Mend that, or set webhooks.secret_key.")
        return key

    async def _key_of(self, hook: Webhook) -> Key:
        key = await asyncio.to_thread(self._key_place.read)
        if key is None or key.id != hook.key_id:
            remedy = "Put the old key back, or mend the webhook with its URL."
            raise Problem("WEBHOOK_KEY_UNUSABLE", f"{KEY_CHANGED} {remedy}")
        return key

    def _dispatch_if_running(self, hook: Webhook, key: Key) -> None:
        if self._is_running:
            self._dispatch(hook, key)

    def _dispatch(self, hook: Webhook, key: Key | None) -> None:
        courier: Courier
        if hook.format.is_chat:
            courier = self._chats[hook.id] = ChatCourier(hook, key, self._depot, self._notices)
        elif hook.public_key:
            courier = SealedCourier(hook, key, self._depot)
        else:
            courier = StandardCourier(hook, key, self._depot)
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
        types = chat_types(hook.types) - {OUTAGES} if hook.format.is_chat else types_of(hook.types)
        return await self._log.count(hook.cursor, types)

    def _count(self, status: WebhookStatus) -> int:
        return sum(courier.hook.status is status for courier, _ in self._couriers.values())


def _with_secret(hook: Webhook, pending: int, key: Key) -> CreatedWebhook:
    """The webhook with what verifies its deliveries."""
    if hook.public_key:
        return CreatedWebhook.of(hook, pending, signing_key=key.signing_key(hook.secret_ids[0]))
    return CreatedWebhook.of(
        hook, pending, secret=None if hook.format.is_chat else key.secret(hook.secret_ids[0])
    )


def _addressed(hook: Webhook, url: str, key: Key) -> Webhook:
    """The webhook at that URL, with the parts sealed that may hold a credential."""
    address = URL(url)
    shown = address.origin() if hook.format.is_chat else address.with_query(None).with_fragment(None)
    return replace(
        hook,
        url=str(shown),
        sealed_path=key.seal(address.raw_path) if hook.format.is_chat else None,
        sealed_query=key.seal(address.raw_query_string),
    )


def _mended(hook: Webhook, body: MendBody, key: Key) -> Webhook:
    types = hook.types if body.types is None else body.types
    if body.url or types != hook.types:  # It may be another group, which has been told nothing.
        hook = replace(hook, told_entries=(), told_links=(), reminded_at=None)
    if body.url:
        hook = replace(_addressed(hook, body.url, key), delivered_at=None)
    if body.signing_secret is not None:
        hook = replace(hook, sealed_secret=key.seal(body.signing_secret) if body.signing_secret else None)
    if key.id != hook.key_id:
        hook = replace(hook.rotated(secrets.token_hex(12), 0, 0), key_id=key.id)
    return replace(hook.recovered(), types=types, language=body.language or hook.language)
