"""The ledger as CSV that a spreadsheet opens as it is."""

import csv
import io
from collections.abc import AsyncIterator, Iterable

import orjson
from aiohttp import web

from gateway.api.routes import Exchange
from gateway.api.streams import Stream
from policies.entry import Entry
from policies.views import EntrySummary

_COLUMNS = (
    *("id", "createdAt", "state", "operation", "action", "target", "caller", "requestId", "idempotencyKey"),
    *("code", "result", "changedAt", "changedBy", "repeatOf", "request", "site"),
)
_HEADERS = {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": 'attachment; filename="ledger.csv"',
}
_FORMULA_START = tuple("=+-@＝＋－＠")


async def export_csv(exchange: Exchange, pages: AsyncIterator[list[Entry]]) -> web.StreamResponse:
    page = await anext(pages, None)  # Before the status is sent, so that a failure can still be a problem.
    site = {"site": exchange.gateway.settings.site}
    with Stream(exchange, _HEADERS) as stream:
        await stream.start()
        await stream.write(_lines([_COLUMNS]).encode("utf-8-sig"))  # Excel needs the BOM to read Chinese.
        while page:
            views = (EntrySummary.of(entry).model_dump(mode="json") | site for entry in page)
            await stream.write(_lines([_cell(view[name]) for name in _COLUMNS] for view in views).encode())
            page = await anext(pages, None)
    return stream.response


def _cell(value: object) -> str:
    text = orjson.dumps(value).decode() if isinstance(value, dict) else str(value or "")
    return f"'{text}" if text.lstrip().startswith(_FORMULA_START) else text


def _lines(rows: Iterable[Iterable[str]]) -> str:
    """Every cell is quoted, so that text after a semicolon does not start a cell of its own in any locale."""
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()
