"""Recording when tokens were last used, and warning before one that is in use expires."""

import asyncio
import contextlib
import time
from functools import partial

from sqlalchemy import func, update

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import Database
from gateway.store.tables import tokens
from gateway.store.token_cache import TokenCache
from gateway.store.tokens import Token
from gateway.store.writer import NewEvent, Transaction, Writer
from gateway.tasks import Tasks, done_within
from policies.events import OPERATORS, ExpiringToken
from policies.expiry import is_expiring
from policies.views import moment

_PAUSE = 5.0
_PRECISION = 60.0
"""Seconds by which the recorded use may lag, so that a busy token costs one write a minute."""
_WAIT_AT_CLOSE = 1.0


class TokenUse:
    def __init__(self, cache: TokenCache, database: Database, writer: Writer) -> None:
        self._cache = cache
        self._database = database
        self._writer = writer
        self._recorded: dict[str, float] = {}
        self._tasks = Tasks(LedgerUnavailable)

    def last_use(self, token: Token) -> float | None:
        """When it was last used, at any instance."""
        return max(token.last_used_at or 0, self._cache.used_at.get(token.id, 0)) or None

    def expiring(self) -> list[Token]:
        now = time.time()
        return [
            each for each in self._cache.valid() if is_expiring(each.expires_at, self.last_use(each), now)
        ]

    async def keep_recording(self) -> None:
        """Record uses. A standby serves queries and stops too, so this does not go through the writer."""
        while True:
            await asyncio.sleep(_PAUSE)
            await asyncio.wait([self._tasks.spawn(self._record(_PRECISION))])

    async def _record(self, precision: float) -> None:
        used = sorted(self._cache.used_at.items())  # In one order, or two instances could deadlock.
        if due := {name: at for name, at in used if at - self._recorded.get(name, 0) > precision}:
            async with self._database.transaction() as connection:
                for token_id, at in due.items():
                    is_older = func.coalesce(tokens.c.last_used_at, 0) < at
                    await connection.execute(
                        update(tokens).where(tokens.c.id == token_id, is_older).values(last_used_at=at)
                    )
            self._recorded |= due

    async def keep_warning(self) -> None:
        """Warn of each expiring token. Only the active instance runs this."""
        while True:
            await asyncio.sleep(_PAUSE)
            for token in self.expiring():
                if token.warned_at is None:
                    with contextlib.suppress(LedgerUnavailable):
                        await self._writer.transact(partial(self._warn, token))

    async def _warn(self, token: Token, transaction: Transaction) -> None:
        """Mark a token as warned of, in one commit with the event, so that no restart repeats it."""
        unwarned = update(tokens).where(tokens.c.id == token.id, tokens.c.warned_at.is_(None))
        if (await transaction.connection.execute(unwarned.values(warned_at=time.time()))).rowcount:
            data = ExpiringToken(
                id=token.id,
                caller=token.caller,
                role=token.role,
                expires_at=moment(token.expires_at or 0),
                last_used_at=moment(self.last_use(token) or 0),
            )
            transaction.events.append(NewEvent("token.expiring", data.model_dump_json(), OPERATORS))

    async def close(self) -> None:
        await done_within(self._tasks.spawn(self._record(0)), _WAIT_AT_CLOSE)
        await self._tasks.close()
