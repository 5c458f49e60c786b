"""Callers' tokens. Only a digest is stored, and all are cached, so that stops pass while the database is down."""

import asyncio
import contextlib
import hashlib
import secrets
import time
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import insert, select, update

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import Database
from gateway.store.tables import tokens

_REFRESH = 1.0
_LEAST_PAUSE = 0.05
_WAIT_FOR_NEW = 0.5


class Role(StrEnum):
    READER = "reader"
    SERVICE = "service"
    OPERATOR = "operator"

    def allows(self, needed: "Role") -> bool:
        return self is needed or self is Role.OPERATOR or needed is Role.READER


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    caller: str
    role: Role
    camera_secrets: bool
    created_at: float
    revoked_at: float | None


def _digest(secret: str) -> str:
    """A token has 256 random bits, so a plain hash cannot be searched."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def create_token(database: Database, caller: str, role: Role, *, camera_secrets: bool = False) -> str:
    token_id = secrets.token_hex(4)
    secret = f"sgw_{token_id}_{secrets.token_hex(32)}"
    row = {"id": token_id, "digest": _digest(secret), "caller": caller, "role": role.value}
    async with database.transaction() as connection:
        await connection.execute(
            insert(tokens), row | {"camera_secrets": camera_secrets, "created_at": time.time()}
        )
    return secret


async def revoke_tokens(database: Database, id_or_caller: str) -> int:
    """Revoke one token by its id, or all of a caller's. Returns how many."""
    named = (tokens.c.id == id_or_caller) | (tokens.c.caller == id_or_caller)
    statement = update(tokens).where(named, tokens.c.revoked_at.is_(None)).values(revoked_at=time.time())
    async with database.transaction() as connection:
        return (await connection.execute(statement)).rowcount


async def read_tokens(database: Database) -> dict[str, Token]:
    """Every token, by its digest."""
    async with database.reading() as connection:
        rows = await connection.execute(select(tokens).order_by(tokens.c.created_at))
    return {
        row.digest: Token(
            row.id, row.caller, Role(row.role), row.camera_secrets, row.created_at, row.revoked_at
        )
        for row in rows
    }


class TokenCache:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_digest: dict[str, Token] = {}
        self._valid: dict[str, Token] = {}
        self._wanted = asyncio.Event()
        self._next_refresh = asyncio.Event()

    def by_id(self, token_id: str) -> Token | None:
        """That token, unless it has been revoked."""
        return self._valid.get(token_id)

    async def find(self, secret: str) -> Token | None:
        """A token made a moment ago works at once; a revoked one stops within a second or so."""
        digest = _digest(secret)
        if digest not in self._by_digest and secret.startswith("sgw_"):
            self._wanted.set()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._next_refresh.wait(), _WAIT_FOR_NEW)
        token = self._by_digest.get(digest)
        return token if token and token.revoked_at is None else None

    async def refresh(self) -> None:
        refreshed, self._next_refresh = self._next_refresh, asyncio.Event()
        try:
            self._by_digest = await read_tokens(self._database)
            self._valid = {token.id: token for token in self._by_digest.values() if token.revoked_at is None}
        finally:
            refreshed.set()

    async def run(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._wanted.wait(), _REFRESH)
            self._wanted.clear()
            with contextlib.suppress(LedgerUnavailable):
                await self.refresh()
            await asyncio.sleep(_LEAST_PAUSE)
