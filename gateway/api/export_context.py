"""What the export says of an entry beyond its own fields: its robots and templates by name, its notes and alerts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from typing import Self

from sqlalchemy import select

from gateway.inventory import Inventory
from gateway.store.database import Database
from gateway.store.entry_rows import read_entries
from gateway.store.periods import histories_of
from gateway.store.tables import UNKNOWN_ROBOT, entries, robots
from gateway.tasks import map_in_slices
from policies.entry import Entry
from policies.fields import MAX_CODES
from policies.history import Line
from policies.robots import named_by

COLUMNS = ("robots", "robotNames", "templateNames", "notes", "alerts")


@dataclass(frozen=True, slots=True)
class Context:
    """The robots, histories and names of one page of entries."""

    inventory: Inventory
    robots: Mapping[str, list[str]]
    histories: Mapping[str, list[Line]]
    recorded_names: Mapping[str, str | None]
    """By run or template, the template's name in the entry that made it. The platform forgets both."""

    @classmethod
    async def of(cls, page: Sequence[Entry], database: Database, inventory: Inventory) -> Self:
        ids, codes = [entry.id for entry in page], defaultdict(list)
        known = select(robots).where(robots.c.entry_id.in_(ids), robots.c.code != UNKNOWN_ROBOT)
        async with database.reading() as connection:
            for entry_id, code in await connection.execute(known.order_by(robots.c.code)):
                codes[entry_id].append(code)
        tasks: set[str] = set()
        await map_in_slices(lambda entry: tasks.update(filterfalse(inventory.get, _tasks(entry))), page)
        unnamed, names = [*tasks], {}
        for first in range(0, len(unnamed), MAX_CODES):
            makers = select(entries).where(entries.c.claim.in_(unnamed[first : first + MAX_CODES]))
            for maker in await read_entries(database, makers):
                names[maker.command.made(maker.result or "")] = _own_name(maker)
        return cls(inventory, codes, await histories_of(database, ids), names)

    def cells(self, entry: Entry) -> dict[str, str]:
        """An entry's cells, by column. A code stands in for a name that is not known."""
        codes, history = named_by(entry.command) or self.robots.get(entry.id, ()), self.histories[entry.id]
        templates = [own] if (own := _own_name(entry)) else map(self._name, _tasks(entry))
        return {
            "robots": ",".join(codes),
            "robotNames": "\n".join(self._name(f"robot:{code}") for code in codes),
            "templateNames": "\n".join(dict.fromkeys(templates)),
            "notes": "\n".join(
                f"{line.by.partition(':')[2]}: {line.detail}" for line in history if line.has_note
            ),
            "alerts": ",".join(line.alert for line in history if line.alert and not line.is_persons),
        }

    def _name(self, target: str) -> str:
        return self.recorded_names.get(target) or self.inventory.name(target)


def _tasks(entry: Entry) -> list[str]:
    return [target for target in entry.command.targets if target.startswith(("template:", "execution:"))]


def _own_name(entry: Entry) -> str | None:
    """The name that the template of an issue or create had at the time."""
    if entry.command.action == "create":
        return entry.command.codes[0]
    is_read = entry.command.action == "issue" and isinstance(entry.baseline, dict)
    return name if is_read and isinstance(name := entry.baseline.get("name"), str) else None
