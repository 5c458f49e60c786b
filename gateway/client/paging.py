"""Walking through one of the platform's paged lists, which has no cursor and may change meanwhile.

Each page is asked for so that it overlaps the one before. A page that begins with a row not yet seen shows that
rows have moved up past the walk, which then steps back.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any

from gateway.client.errors import TransportError
from gateway.client.record import Record, integer, many

_LARGEST_PAGE = 100
_MOST_TURNS = 30
"""How often a walk turns back without finding a new row, before it gives up."""


async def walk(read: Callable[[int, int], Awaitable[Any]], keys: Sequence[str]) -> AsyncIterator[Record]:
    """Each row once, from `read(page_number, page_size)`. `keys` tell rows apart; without them, all fields do."""
    seen: set[str] = set()
    before: list[str] = []
    totals: set[int] = set()
    largest, covered, given, turns = _LARGEST_PAGE, 0, 0, 0
    is_steady, is_going_back = True, False
    while turns <= _MOST_TURNS:
        start, size = _next_page(covered, largest)
        page = Record._of(await read(start // size + 1, size)) or Record()
        rows, total = many(Record._of)(page.get("records")), integer(page.get("total"))
        names, overlap = [_name(row, keys) for row in rows], covered - start
        totals |= {total} if total else set()
        is_steady &= len(totals) <= 1 and names[:overlap] == before[len(before) - overlap :]
        if start and not (names and names[0] in seen):
            covered, turns, is_going_back = start, turns + (not is_going_back), True
            continue
        # While nothing has moved, position tells what is new, so that rows which are alike all count.
        fresh = (
            rows[overlap:] if is_steady else [r for r, n in zip(rows, names, strict=True) if n not in seen]
        )
        for row in fresh:
            yield row
        seen.update(names)
        before, covered, given, is_going_back = names, start + len(rows), given + len(fresh), False
        if fresh and given <= max(totals, default=given):  # Beyond that, it is chasing rows that come and go.
            turns = 0
        if not start and 1 < len(rows) < min(size, total or 0):
            largest = len(rows)  # The platform's own limit is lower.
        elif len(rows) < size or (total and covered >= total):
            if is_steady or not start or given >= min(totals, default=0):
                return
            covered, turns = 0, turns + 1
    raise TransportError(
        "The list is not complete: the platform keeps changing it or its order. Narrow the filter."
    )


def _next_page(covered: int, largest: int) -> tuple[int, int]:
    """The start and size of the page that reaches furthest, of those that begin with a few `covered` rows."""
    anchor = max(0, covered - 1 - largest // 50)
    size = max(range(largest, 0, -1), key=lambda size: anchor - anchor % size + size)
    return anchor - anchor % size, size


def _name(row: Record, keys: Sequence[str]) -> str:
    return repr([row.get(key) for key in keys] if keys and row.get(keys[0]) else sorted(row.items()))
