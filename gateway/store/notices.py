"""Reading what chats are told of. However much there is, only the first few of a kind are read whole."""

from collections.abc import Collection

from sqlalchemy import func, select

from gateway.store.database import Database
from gateway.store.entries import Entries
from gateway.store.entry_rows import parsed, read_entries
from gateway.store.tables import entries, events, in_states
from policies.actions import ACTIONS
from policies.entry import Entry
from policies.merging import severity
from policies.messages import POINT_ALARM
from policies.notices import Group, Item
from policies.states import State

_FEW = 5
_SIFTED = 500
"""How many of the newest point alarms are searched for the most serious."""
_STOPS = [name for name, action in ACTIONS.items() if action.stop]
_FOR_A_PERSON = (
    select(entries.c.id)
    .where(in_states([State.NEEDS_REVIEW]))
    .order_by(entries.c.action.not_in(_STOPS), entries.c.id)
)


class NoticeReader:
    def __init__(self, database: Database, ledger: Entries) -> None:
        self._database = database
        self._ledger = ledger

    async def needing_review(self) -> list[str]:
        """The ids of the entries that wait for a person: lost stops first, and then the oldest."""
        async with self._database.reading() as connection:
            return [*await connection.scalars(_FOR_A_PERSON)]

    async def entries(self, ids: list[str]) -> Group:
        found = await self._entries(ids[:_FEW])
        waiters = await self._ledger.waiting(found) if found else {}
        items = []
        for entry in filter(None, map(found.get, ids[:_FEW])):
            callers = [] if entry.is_gateways_own else [entry.caller]
            callers += [waiter.caller for waiter in waiters.get(entry.id, ())]
            items.append(Item(entry.created_at, entry, [*dict.fromkeys(callers)]))
        return Group(len(ids), items)

    async def counts(self, after: int, through: int, types: Collection[str]) -> dict[str, int]:
        """How many events of each of these types lie between two cursors."""
        among = events.c.cursor.between(after + 1, through) & events.c.type.in_(types)
        async with self._database.reading() as connection:
            rows = await connection.execute(
                select(events.c.type, func.count()).where(among).group_by(events.c.type)
            )
            return {row[0]: row[1] for row in rows}

    async def events(self, after: int, through: int, kind: str, total: int) -> Group:
        """The newest of one type, or of points' alarms the most serious."""
        among = events.c.cursor.between(after + 1, through) & (events.c.type == kind)
        newest = select(events.c.at, events.c.data).where(among).order_by(events.c.cursor.desc())
        newest = newest.limit(_SIFTED if kind == POINT_ALARM else _FEW)
        async with self._database.reading() as connection:
            rows = [(at, parsed(data)) for at, data in await connection.execute(newest)]
        rows = sorted(rows, key=lambda row: -severity(row[1].get("alarmLevel")))[:_FEW]
        found = await self._entries(
            [data.get("id") for _, data in rows] if kind.startswith("ledger.") else []
        )
        return Group(total, [Item(at, found.get(data.get("id")), data=data) for at, data in rows])

    async def _entries(self, ids: list[str]) -> dict[str, Entry]:
        found = (
            await read_entries(self._database, select(entries).where(entries.c.id.in_(ids))) if ids else []
        )
        return {entry.id: entry for entry in found}
