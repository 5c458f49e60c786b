"""Tells one chat what needs a person: it compares how things stand with what the chat has been told."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import aiohttp
import orjson

from gateway.clock import Clock
from gateway.events.courier import SAVE_PLACE, Courier, Depot, new_session
from gateway.events.keys import Key
from gateway.inventory import Inventory
from gateway.settings import Settings
from gateway.status import Link
from gateway.store.notices import NoticeReader
from policies.chats import CONTENT, GAP, SERVICES
from policies.notices import (
    OUTAGES,
    REVIEWS,
    SENTENCES,
    Notice,
    Standing,
    Uptime,
    chat_types,
    is_reminder_due,
    links_down,
)
from policies.webhooks import Attempt, Webhook

LOOK = 5.0
"""Seconds between looks for news."""
_MOST_LOOKS = 6
"""News waits until a look finds no more of it, but for no more looks than these."""
_RETRY_WITHOUT_LEDGER = 60.0
_ANSWER_BYTES = 64 * 1024
_UTF_8 = {"Content-Type": "application/json; charset=utf-8"}
_LEDGER = "ledger"

Compose = Callable[[Notice, str, Settings, Inventory | None], str]
"""Puts a notice into a language's words. Without an inventory, it leaves out names and links."""


@dataclass(frozen=True, slots=True)
class NoticeSources:
    """What all chats share."""

    reader: NoticeReader
    inventory: Inventory
    compose: Compose
    uptimes: dict[str, Uptime] = field(default_factory=dict)

    def follow(self, link: Link, clock: Clock) -> None:
        uptime = self.uptimes[link.name] = Uptime(clock.now())
        uptime.note(link.status, clock.now())
        link.listeners.append(lambda _: uptime.note(link.status, clock.now()))


class _News(NamedTuple):
    """What one look found."""

    standing: Standing
    order: list[str]
    """The waiting entries, the most urgent first."""
    counts: Mapping[str, int]
    """Of the new events, by type."""


class ChatCourier(Courier):
    def __init__(self, hook: Webhook, key: Key | None, depot: Depot, sources: NoticeSources) -> None:
        super().__init__(hook, key, depot)
        self._sources = sources
        self._service = SERVICES[hook.format]
        self._types = chat_types(hook.types)
        self._turn = asyncio.Lock()
        self._posted_at = -math.inf
        self._place_saved_at = time.monotonic()

    @property
    def _told(self) -> Standing:
        return Standing(frozenset(self.hook.told_entries), frozenset(self.hook.told_links))

    async def _deliver(self, http: aiohttp.ClientSession, key: Key) -> None:
        depot, sources = self._depot, self._sources
        await asyncio.sleep(LOOK)
        if not sources.uptimes["platform"].is_down(depot.clock.now(), 0):
            await sources.inventory.learn([])  # By the time of a notice, the platform may be past asking.
        cursor, news = await self._gather()
        now, told = depot.clock.now(), self._told
        reminds = is_reminder_due(self.hook.reminded_at, now, depot.settings.webhooks.remind_every)
        reminds = reminds and bool(news.order or self._since(news.standing.links))
        if news.standing == told and not news.counts and not reminds:
            await self._pass_over(cursor)
            return
        notice = await self._notice(cursor, news, reminds)
        groups = (notice.waiting, notice.still_waiting, notice.settled, *notice.events.values())
        commands = [item.entry.command for each in groups for item in each.items if item.entry]
        await sources.inventory.learn(commands)
        await sources.inventory.learn_points(commands)
        if (attempt := await self._send(http, key, notice)).error:
            await self._note_failure(attempt)
            return
        is_all_new = news.standing.without(told) == news.standing
        reminded_at = now if reminds or is_all_new else self.hook.reminded_at
        await self._save(
            replace(
                self.hook.delivered(cursor, now),
                told_entries=news.order,
                told_links=sorted(news.standing.links),
                reminded_at=reminded_at if any(news.standing) else None,
            )
        )

    async def _gather(self) -> tuple[int, _News]:
        """The news and how far it goes in the log, once a burst has ended."""
        cursor, news = await self._look()
        for _ in range(_MOST_LOOKS - 1):
            if news.standing == self._told and not news.counts:
                break
            await asyncio.sleep(LOOK)
            earlier, (cursor, news) = news, await self._look()
            if news == earlier:
                break
        return cursor, news

    async def _look(self) -> tuple[int, _News]:
        depot, sources, place = self._depot, self._sources, self.hook.cursor
        cursor = await depot.reader.log.newest()
        wanted = self._types.intersection(SENTENCES)
        counts = await sources.reader.counts(place, cursor, wanted) if cursor > place else {}
        waiting = await sources.reader.needing_review() if REVIEWS in self._types else []
        down = self._down(sources.uptimes.keys() - {_LEDGER}, self._told.links)
        return cursor, _News(Standing(frozenset(waiting), down), waiting, counts)

    def _down(self, names: set[str], told: frozenset[str]) -> frozenset[str]:
        uptimes = {name: self._sources.uptimes[name] for name in names if OUTAGES in self._types}
        return links_down(uptimes, told, self._depot.clock.now(), self._depot.settings.webhooks.down_after)

    def _since(self, links: frozenset[str]) -> dict[str, float]:
        """Since when each has been down, unless it is up just now."""
        uptimes, now = self._sources.uptimes, self._depot.clock.now()
        return {name: uptimes[name].down_since for name in sorted(links) if uptimes[name].is_down(now, 0)}

    async def _pass_over(self, cursor: int) -> None:
        """Move on over events that are not for it."""
        if cursor > self.hook.cursor and time.monotonic() >= self._place_saved_at + SAVE_PLACE:
            self._place_saved_at = time.monotonic()
            await self._save(replace(self.hook, cursor=cursor))

    async def _notice(self, cursor: int, news: _News, reminds: bool) -> Notice:
        reader, told, place = self._sources.reader, self._told, self.hook.cursor
        new, over = news.standing.without(told), told.without(news.standing)
        return Notice(
            at=self._depot.clock.now(),
            events={kind: await reader.events(place, cursor, kind, n) for kind, n in news.counts.items()},
            waiting=await reader.entries([each for each in news.order if each in new.entries]),
            still_waiting=await reader.entries(
                [each for each in news.order if reminds and each in told.entries]
            ),
            settled=await reader.entries(sorted(over.entries)),
            down=self._since(news.standing.links if reminds else new.links),
            back=sorted(over.links),
        )

    async def tell_of_ledger(self, told_at: float | None) -> float | None:
        """Tell of the ledger's outage or its end, from memory alone.

        `told_at` is when the chat last heard that it is down, and the same is returned for the next time.
        """
        now, key, settings = self._depot.clock.now(), self._key, self._depot.settings.webhooks
        told = frozenset([_LEDGER] if told_at else [])
        down = self._down({_LEDGER}, told)
        is_due = down != told or (self._since(down) and is_reminder_due(told_at, now, settings.remind_every))
        if not is_due or not self.hook.is_served or key is None or key.id != self.hook.key_id:
            return told_at
        async with new_session() as http:
            attempt = await self._send(http, key, Notice(at=now, down=self._since(down), back=[*told - down]))
        if attempt.error:
            await asyncio.sleep(_RETRY_WITHOUT_LEDGER)
            return told_at
        return now if down else None

    async def send_sample(self, key: Key) -> Attempt:
        async with new_session() as http:
            return await self._send(http, key, Notice(at=self._depot.clock.now(), is_sample=True))

    async def note_sample(self, key: Key, attempt: Attempt) -> None:
        """A chat that has taken a sample is mended, so what waits for it need not sit out a pause."""
        if not attempt.error:
            await self.resume(key, self.hook.cursor)
        await super().note_sample(key, attempt)

    async def _send(self, http: aiohttp.ClientSession, key: Key, notice: Notice) -> Attempt:
        """A notice must not be held up for ever by a chat that objects to one of its names."""
        attempt = await self._say(http, key, notice, self._sources.inventory)
        if attempt.error and attempt.error.endswith(CONTENT) and not notice.is_sample:
            return await self._say(http, key, notice, None)
        return attempt

    async def _say(
        self, http: aiohttp.ClientSession, key: Key, notice: Notice, names: Inventory | None
    ) -> Attempt:
        text = self._sources.compose(notice, self.hook.language, self._depot.settings, names)
        secret = self.hook.sealed_secret and key.unseal(self.hook.sealed_secret)
        async with self._turn:
            await asyncio.sleep(max(0, self._posted_at + GAP - time.monotonic()))
            self._posted_at = time.monotonic()
            message = self._service.message(text, secret, time.time())
            url = self._url(key).update_query(message.query)
            return await self._post(http, url, orjson.dumps(message.body), _UTF_8, self._judge)

    async def _judge(self, response: aiohttp.ClientResponse) -> Attempt:
        body = b""
        while len(body) < _ANSWER_BYTES and (part := await response.content.read(_ANSWER_BYTES)):
            body += part
        return self._service.judge(response.status, response.headers.get("Retry-After", ""), body)
