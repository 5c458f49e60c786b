"""The ledger as CSV that a spreadsheet opens as it is."""

import codecs
import csv
import io
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, tzinfo
from functools import partial
from operator import itemgetter

import orjson
from aiohttp import web

from gateway.api import export_context
from gateway.api.export_context import Context
from gateway.api.routes import Exchange
from gateway.api.streams import Stream
from gateway.tasks import map_in_slices
from policies.entry import Entry
from policies.views import EntrySummary

_COLUMNS = (
    *("id", "createdAt", "state", "operation", "action", "target", "caller", "requestId", "idempotencyKey"),
    *("code", "result", "changedAt", "changedBy", "repeatOf", "request", "site"),
    *export_context.COLUMNS,
)
_HEADERS = {
    "Content-Type": "text/csv; charset=utf-8",
    "Content-Disposition": 'attachment; filename="ledger.csv"',
    "Cache-Control": "no-store",  # Some proxies keep any `.csv`, whatever cookie or token asked for it.
}
_FORMULA_START = frozenset("=+-@＝＋－＠")


async def export_csv(
    exchange: Exchange, pages: AsyncIterator[list[Entry]], zone: tzinfo = UTC
) -> web.StreamResponse:
    gateway, cells_of = exchange.gateway, itemgetter(*_COLUMNS)
    page = await anext(pages, None)  # Before the status is sent, so that a failure can still be a problem.
    await gateway.robots.catch_up()
    await gateway.inventory.learn(entry.command for entry in page or ())

    def line_of(context: Context, entry: Entry) -> bytes:
        summary = EntrySummary.of(entry)
        summary.created_at = summary.created_at.astimezone(zone)
        summary.changed_at = summary.changed_at.astimezone(zone)
        view = summary.model_dump(mode="json") | context.cells(entry)
        view.update(request=orjson.dumps(view["request"]).decode(), site=gateway.settings.site)
        return _line(cells_of(view))

    with Stream(exchange, _HEADERS) as stream:
        await stream.start()
        await stream.write(codecs.BOM_UTF8 + _line(_COLUMNS))  # Excel needs the BOM to read Chinese.
        while page:
            context = await Context.of(page, gateway.database, gateway.inventory)
            await stream.write(b"".join(await map_in_slices(partial(line_of, context), page)))
            page = await anext(pages, None)
    return stream.response


def _line(cells: Iterable[str | None]) -> bytes:
    """A row with no formula. Every cell is quoted, so that in no locale a semicolon starts another."""
    safe = [f"'{cell}" if cell and cell.lstrip()[:1] in _FORMULA_START else cell for cell in cells]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(safe)
    return text.getvalue().encode()
