"""The ledger as CSV that a spreadsheet opens as it is."""

import codecs
import csv
import io
from collections.abc import AsyncIterator, Iterable
from operator import itemgetter

import orjson
from aiohttp import web

from gateway.api.routes import Exchange
from gateway.api.streams import Stream
from gateway.tasks import map_in_slices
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
_FORMULA_START = frozenset("=+-@＝＋－＠")


async def export_csv(exchange: Exchange, pages: AsyncIterator[list[Entry]]) -> web.StreamResponse:
    page = await anext(pages, None)  # Before the status is sent, so that a failure can still be a problem.
    site, cells_of = exchange.gateway.settings.site, itemgetter(*_COLUMNS)

    def line_of(entry: Entry) -> bytes:
        view = EntrySummary.of(entry).model_dump(mode="json")
        view.update(request=orjson.dumps(view["request"]).decode(), site=site)
        return _line(cells_of(view))

    with Stream(exchange, _HEADERS) as stream:
        await stream.start()
        await stream.write(codecs.BOM_UTF8 + _line(_COLUMNS))  # Excel needs the BOM to read Chinese.
        while page:
            await stream.write(b"".join(await map_in_slices(line_of, page)))
            page = await anext(pages, None)
    return stream.response


def _line(cells: Iterable[str | None]) -> bytes:
    """Every cell is quoted, so that text after a semicolon does not start a cell of its own in any locale."""
    safe = [f"'{cell}" if cell and cell.lstrip()[:1] in _FORMULA_START else cell for cell in cells]
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerow(safe)
    return text.getvalue().encode()
