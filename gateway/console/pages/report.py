"""The report: a form for its period, and the page itself."""

import asyncio
from dataclasses import replace
from weakref import WeakKeyDictionary

from aiohttp import web

from gateway.api.streams import Stream
from gateway.commands.ports import Lane
from gateway.console.language import TAGS
from gateway.console.report.page import POLICY, make_report
from gateway.console.report.period import BadPeriod, Period
from gateway.console.visit import Visit
from gateway.service import Gateway

_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_PIECE = 256 * 1024
_locks: WeakKeyDictionary[Gateway, asyncio.Lock] = WeakKeyDictionary()
"""A gateway makes one report at a time, or each reload would take another share of its event loop."""


async def ask(visit: Visit) -> web.Response:
    today = visit.language.local(visit.gateway.clock.now()).date()
    return visit.page("report.html", first=today.replace(day=1), last=today, refusal=None)


async def show(visit: Visit) -> web.StreamResponse:
    gateway, query, language = visit.gateway, visit.request.query, visit.language
    first, last = query.get("from", ""), query.get("to", "")
    if query.get("language") in TAGS:
        language = replace(language, code=query["language"])
    async with _locks.setdefault(gateway, asyncio.Lock()):
        now = gateway.clock.now()
        try:
            period = Period.typed(first, last, language.zone, now)
        except BadPeriod as bad:
            return visit.page("report.html", 400, first=first, last=last, refusal=str(bad))
        site = gateway.sites[Lane.AWAITED]
        page = await make_report(
            gateway.database, site, gateway.inventory, gateway.settings, period, language, now
        )
    manner = "attachment" if "download" in query else "inline"
    name = f"report-{language.local(period.since):%Y-%m-%d}.html"
    with Stream(visit.exchange, _HEADERS | {"Content-Disposition": f'{manner}; filename="{name}"'}) as stream:
        await stream.start(len(page))
        for start in range(0, len(page), _PIECE):
            await stream.write(page[start : start + _PIECE])
    return stream.response
