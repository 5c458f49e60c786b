"""Putting entries straight into a store, and seeing what it holds."""

import itertools

from sqlalchemy import select

from gateway.clock import first_id
from gateway.commands.ports import Step
from gateway.store import tables
from gateway.store.entry_rows import rows_of
from policies.command import Command
from policies.entry import Change, Entry
from policies.states import UNRESOLVED, State
from tests.site import ISSUE

_NUMBERS = itertools.count()
"""For ids. Random ones of the same microsecond would now and then be equal."""


def entry(call=ISSUE, *, at=1_700_000_000.0, state="sending", **fields):
    times = dict.fromkeys(("created_at", "first_try_at", "tried_at", "changed_at"), at)
    usual = {
        "id": f"{first_id(at)}{next(_NUMBERS) % 2**20:05x}",
        "caller": "service",
        "key": None,
        "request_id": "r",
        "changed_by": "gateway",
    }
    if state not in UNRESOLVED:
        times |= {"over_at": at, "quiet_at": at}
    return Entry(command=Command.of(*call), state=State(state), **(usual | times | fields))


def opening(*entries):
    return [
        row
        for new in entries
        for row in rows_of(Step(None, new, Change(new.state, "gateway", ""), new.created_at))
    ]


async def column(database, wanted):
    async with database.reading() as connection:
        return list(await connection.scalars(select(wanted).order_by(wanted)))


async def contents(database):
    """Every row of every table."""
    async with database.reading() as connection:
        return {
            name: sorted(map(tuple, await connection.execute(select(table))), key=repr)
            for name, table in tables.metadata.tables.items()
        }
