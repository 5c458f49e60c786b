"""The record of which site a ledger belongs to. Its newest row is in force."""

import time

from sqlalchemy import insert, select
from sqlalchemy.ext.asyncio import AsyncConnection

from gateway.commands.ports import Conflict, LedgerUnavailable
from gateway.store.database import Database
from gateway.store.high_water import announce
from gateway.store.locks import holding
from gateway.store.tables import bindings
from policies.custody import Binding, is_same_site
from policies.entry import GATEWAY


class WrongSite(LedgerUnavailable):
    """The ledger belongs to another site."""


async def bindings_in(connection: AsyncConnection) -> list[Binding]:
    """Oldest first. A ledger that has never been served has none."""
    rows = await connection.execute(select(bindings.c.platform, bindings.c.site).order_by(bindings.c.number))
    return [Binding(*row) for row in rows]


async def current_binding(database: Database) -> Binding | None:
    async with database.reading() as connection:
        return next(reversed(await bindings_in(connection)), None)


async def verify(database: Database, own: Binding) -> None:
    """Let the gateway use `database` if its ledger is this site's. One that is nobody's becomes so."""
    async with database.reading(any_site=True) as connection:
        known = await bindings_in(connection)
    if known and not is_same_site(known[-1], own):
        database.refusal = (
            f"the ledger belongs to the platform {known[-1]}, and this gateway's is {own}. Give each site a"
            " database of its own, or run `station-gateway rebind` if the platform has moved"
        )
        raise WrongSite(database.refusal)
    if not known or (own.site and not known[-1].site):
        try:
            async with database.transaction(any_site=True) as connection:
                await add_binding(connection, len(known) + 1, own, GATEWAY)
        except Conflict:  # Another gateway was first.
            return await verify(database, own)
    database.refusal = None
    return None


async def rebind(database: Database, own: Binding, by: str) -> Binding | None:
    """Make the ledger this site's, and return the binding that it had."""
    async with database.reading() as connection:
        known = await bindings_in(connection)
    if known[-1:] == [own]:
        return own
    async with holding(database) as lock:
        if not lock:
            raise LedgerUnavailable(
                "a gateway is using this ledger for the site that it has: stop that first"
            )
        async with database.transaction() as connection:
            await add_binding(connection, len(known) + 1, own, by)
            await announce(connection, f"rebound by {by} to {own}" + (f", from {known[-1]}" if known else ""))
    return known[-1] if known else None


async def add_binding(connection: AsyncConnection, number: int, binding: Binding, by: str) -> None:
    await connection.execute(
        insert(bindings).values(number=number, at=time.time(), by=by, **binding._asdict())
    )
