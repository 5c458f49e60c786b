"""Callers' tokens. Only a digest is stored."""

import hashlib
import secrets
import time
from dataclasses import dataclass, field

import orjson
from sqlalchemy import insert, select, update

from gateway.store.database import Database
from gateway.store.tables import tokens
from policies.expiry import has_expired
from policies.rights import Limits, Role

PREFIX = "sgw_"
_UNLIMITED = Limits()


@dataclass(frozen=True, slots=True)
class Token:
    id: str
    caller: str
    role: Role
    camera_secrets: bool
    created_at: float
    revoked_at: float | None
    limits: Limits = _UNLIMITED
    expires_at: float | None = None
    # A change in these two is no reason to write the copy on disk again.
    last_used_at: float | None = field(default=None, compare=False)
    warned_at: float | None = field(default=None, compare=False)
    """When operators were told that it is about to expire."""

    def is_valid(self, now: float) -> bool:
        return self.revoked_at is None and not has_expired(self.expires_at, now)


def digest_of(secret: str) -> str:
    """What is stored of a token. It has 256 random bits, so a plain hash cannot be searched."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


async def create_token(
    database: Database,
    caller: str,
    role: Role,
    *,
    camera_secrets: bool = False,
    limits: Limits = _UNLIMITED,
    expires_at: float | None = None,
) -> str:
    token_id = secrets.token_hex(4)
    secret = f"{PREFIX}{token_id}_{secrets.token_hex(32)}"
    row = {"id": token_id, "digest": digest_of(secret), "caller": caller, "role": role.value}
    limited = {"limits": orjson.dumps(limits).decode(), "expires_at": expires_at}
    async with database.transaction(any_site=True) as connection:
        await connection.execute(
            insert(tokens), row | limited | {"camera_secrets": camera_secrets, "created_at": time.time()}
        )
    return secret


async def revoke_tokens(database: Database, id_or_caller: str) -> int:
    """Revoke one token by its id, or all of a caller's. Returns how many."""
    named = (tokens.c.id == id_or_caller) | (tokens.c.caller == id_or_caller)
    statement = update(tokens).where(named, tokens.c.revoked_at.is_(None)).values(revoked_at=time.time())
    async with database.transaction(any_site=True) as connection:
        return (await connection.execute(statement)).rowcount


async def read_tokens(database: Database) -> dict[str, Token]:
    """Every token, by its digest."""
    async with database.reading(any_site=True) as connection:
        rows = await connection.execute(select(tokens).order_by(tokens.c.created_at))
    return {
        row.digest: Token(
            row.id,
            row.caller,
            Role(row.role),
            row.camera_secrets,
            row.created_at,
            row.revoked_at,
            Limits(**{name: tuple(items) for name, items in orjson.loads(row.limits).items()}),
            row.expires_at,
            row.last_used_at,
            row.warned_at,
        )
        for row in rows
    }
