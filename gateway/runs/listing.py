"""Reading every result of a run from the platform, in the form of the broker's messages."""

import asyncio
import math
from collections import Counter
from datetime import datetime
from typing import Any

import orjson
from pydantic import InstanceOf, ValidationError

from confirmers import NoEvidence, Site, reads
from confirmers.protocol import Incomplete
from gateway.tasks import map_in_slices
from policies.merging import combined
from policies.messages import TaskResult
from policies.records import Int, Record, booleans_as_text

_MAX_PAGES = 100
_OPERATION = "taskPointResultPage"
_PASSES = 20
_PAGES_AT_ONCE = 4
_UNEXPECTED = f"{_OPERATION} gave an answer of an unexpected shape"

Row = dict[str, Any]


class _Page(Record):
    records: list[InstanceOf[Row]] | None = None
    total: Int = None


async def list_results(site: Site, code: str, now: datetime) -> dict[str, TaskResult]:
    """One for each point, by its code. Rows that name no point get keys of their own, so that none is lost."""

    def read(row: Row) -> TaskResult:
        given = {"taskExecuteCode": row.get("taskExecuteCode") or code, "publishedAt": now}
        return TaskResult.model_validate(booleans_as_text(row) | given)

    try:
        listed = await map_in_slices(read, await _rows(site, code))
    except ValidationError:
        raise NoEvidence(_UNEXPECTED) from None
    results: dict[str, TaskResult] = {}
    nameless = []
    for result in sorted(listed, key=lambda result: result.patrol_time or ""):
        if (result.task_execute_code or code).casefold() != code.casefold():
            continue  # The filter may match part of a code.
        if point := result.device_point_code:
            results[point] = combined(results[point], result) if point in results else result
        else:
            nameless.append(result)
    nameless.sort(key=TaskResult.model_dump_json)
    return results | {f"~{number:06}": result for number, result in enumerate(nameless)}


async def _rows(site: Site, code: str) -> list[Row]:
    """A row has no id, changes when it is analysed, and may move between pages while they are read.

    So the pages are read until all passes have as many points as the total, or one pass has as many rows.
    """

    async def read(number: int) -> tuple[list[Row], int]:
        data = await site.query(_OPERATION, taskExecuteCode=code, pageNo=number, pageSize=reads.PAGE_SIZE)
        page = reads.parse(_Page, data, _OPERATION)
        if page.total is None:
            raise NoEvidence(_UNEXPECTED)
        return page.records or [], page.total

    points: dict[str, Row] = {}
    earlier = None
    for _ in range(_PASSES):
        first, total = await read(1)
        if len(first) >= total:
            return first
        if (count := math.ceil(total / (len(first) or reads.PAGE_SIZE))) > _MAX_PAGES:
            raise Incomplete(
                f"the run has {total} results, too many to read at once; page through {_OPERATION}"
            )
        pages, later = [(first, total)], range(2, count + 1)
        for start in range(0, len(later), _PAGES_AT_ONCE):
            pages += await asyncio.gather(*map(read, later[start : start + _PAGES_AT_ONCE]))
        rows, total = [row for page, _ in pages for row in page], max(total for _, total in pages)
        points |= {f"{row.get('taskExecuteCode')} {row.get('devicePointCode')}": row for row in rows}
        if len(points) >= total:
            return [*points.values()]
        seen: Counter[bytes] = Counter()
        for page, _ in pages:  # Equal rows on one page are two, and on two pages may be one.
            seen |= Counter(map(orjson.dumps, page))
        if seen.total() >= total:
            return rows
        if seen == earlier:
            break
        earlier = seen
    raise Incomplete(f"the pages of {_OPERATION} do not add up: {len(points)} of {total} rows were seen")
