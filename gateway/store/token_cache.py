"""Every token, in memory and in a copy on this machine, so that stops pass while the database is away."""

import asyncio
import contextlib
import time

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import Database
from gateway.store.token_copy import TokenCopy
from gateway.store.tokens import PREFIX, Token, digest_of, read_tokens
from gateway.tasks import done_within

_REFRESH = 1.0
_LEAST_PAUSE = 0.05
_WAIT_FOR_NEW = 0.5
_WAIT_FOR_COPY = 1.0


class TokenCache:
    def __init__(self, database: Database, copy: TokenCopy) -> None:
        self._database = database
        self._copy = copy
        self._copied: dict[str, Token] | None = None
        self._copying: asyncio.Task[None] | None = None
        self._know(copy.read())
        self.used_at: dict[str, float] = {}
        """By id, when a token was last used at this instance."""
        self._wanted = asyncio.Event()
        self._next_refresh = asyncio.Event()

    def _know(self, by_digest: dict[str, Token]) -> None:
        self._by_digest = by_digest
        self._by_id = {token.id: token for token in by_digest.values()}

    def valid(self) -> list[Token]:
        now = time.time()
        return [token for token in self._by_id.values() if token.is_valid(now)]

    def by_id(self, token_id: str) -> Token | None:
        """That token, unless it has been revoked or has expired."""
        token = self._by_id.get(token_id)
        return token if token and token.is_valid(time.time()) else None

    def use(self, token: Token | None) -> Token | None:
        """The same for a token that is being used, which is noted."""
        if token := token and self.by_id(token.id):
            self.used_at[token.id] = time.time()
        return token

    def expired_at(self, secret: str) -> float | None:
        """For a secret that `find` has refused: its expiry, if that is why."""
        token = self._by_digest.get(digest_of(secret))
        return token.expires_at if token and token.revoked_at is None else None

    async def find(self, secret: str) -> Token | None:
        """The valid token with this secret. A new one works at once; a revoked one stops within a second or so."""
        digest = digest_of(secret)
        if digest not in self._by_digest and secret.startswith(PREFIX):
            self._wanted.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._next_refresh.wait(), _WAIT_FOR_NEW)
        return self.use(self._by_digest.get(digest))

    async def refresh(self) -> None:
        """Read the tokens, and bring the copy up to date. A disk that hangs does not hold up the next read."""
        refreshed, self._next_refresh = self._next_refresh, asyncio.Event()
        try:
            self._know(await read_tokens(self._database))
        finally:
            refreshed.set()
        if self._copied != self._by_digest:
            if self._copying is None or self._copying.done():
                self._copying = asyncio.create_task(self._write_copy())
            await done_within(self._copying, _WAIT_FOR_COPY)

    async def _write_copy(self) -> None:
        while self._copied != (tokens := self._by_digest) and await asyncio.to_thread(
            self._copy.write, tokens
        ):
            self._copied = tokens

    async def close(self) -> None:
        if self._copying:
            await done_within(self._copying, _WAIT_FOR_COPY)

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _REFRESH)
            self._wanted.clear()
            with contextlib.suppress(LedgerUnavailable):
                await self.refresh()
            await asyncio.sleep(_LEAST_PAUSE)
