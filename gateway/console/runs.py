"""The runs that a template has had since an issue of it, and whose they are."""

from dataclasses import dataclass

from sqlalchemy import select

from gateway.console import evidence
from gateway.console.visit import Visit
from gateway.store.tables import entries
from policies.entry import Entry
from policies.records import FINISHED, TERMINATED

_MOST = 20


@dataclass(frozen=True, slots=True)
class Run:
    code: str
    standing: str
    """Its status and dispatch, in words."""
    time: str
    """Its start, or else its planned start, by the platform's clock."""
    owner: str | None
    """The id of the entry that made it."""
    status: str | None

    @property
    def may_move(self) -> bool:
        return self.status not in (FINISHED, TERMINATED)


async def owners(visit: Visit, maker: Entry, codes: list[str]) -> dict[str, str]:
    """By code, the entry that has made each of these runs or templates, where one is known to have."""
    targets = {maker.command.made(code): code for code in codes}
    statement = select(entries.c.claim, entries.c.id).where(entries.c.claim.in_(targets))
    async with visit.gateway.database.reading() as connection:
        return {targets[claim]: entry_id for claim, entry_id in await connection.execute(statement)}


async def since(visit: Visit, issue: Entry) -> list[Run] | None:
    """Read afresh, without those that were terminated. None if they cannot be read."""
    if (rows := await visit.gateway.review.runs_since(issue)) is None:
        return None
    times = {code: row.start_time or row.plan_start_time or "" for code, row in rows.items()}
    listed = [code for code, row in rows.items() if row.status != TERMINATED]
    made = await owners(visit, issue, listed)

    def place(code: str) -> tuple[bool, bool, str]:
        """If the list is cut, those that may be the issue's own stay: a warning rests on them."""
        return made.get(code, issue.id) != issue.id, rows[code].status == FINISHED, times[code]

    return [
        Run(
            code,
            evidence.standing(rows[code], visit.language),
            times[code],
            made.get(code),
            rows[code].status,
        )
        for code in sorted(listed, key=place)[:_MOST]
    ]
