"""The console's routes, and what they have in common: session, CSRF check, errors and security headers."""

import asyncio
import mimetypes
from functools import partial
from pathlib import Path

import structlog
from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from multidict import MultiDict

from gateway.api.routes import Exchange, Route
from gateway.api.table import for_every_method
from gateway.commands.ledger import NoSuchEntry
from gateway.commands.ports import LedgerUnavailable
from gateway.console.language import LANGUAGE_COOKIE, TAGS, Language, chinese
from gateway.console.pages import (
    alerts,
    drives,
    entry,
    history,
    lockouts,
    login,
    queue,
    repeat,
    report,
    tokens,
    webhooks,
)
from gateway.console.sessions import Sessions
from gateway.console.surveys import Surveys
from gateway.console.visit import HOME, READS_ONLY, SESSION_COOKIE, YEAR, Handler, Visit, go_to
from gateway.service import Gateway
from policies.entry import say

log = structlog.get_logger()


_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_ENTRY = "/entries/{id:[0-9a-fA-F]{20}}"


async def _home(_: Visit) -> web.Response:
    return go_to(HOME)


async def _standing(visit: Visit) -> web.Response:
    """The header alone, for pages whose content does not update."""
    return visit.page("base.html")


async def _not_found(visit: Visit) -> web.Response:
    return visit.error(404, say("There is no such page or entry."))


_PUBLIC: list[tuple[str, str, Handler]] = [
    ("GET", "/login", login.show),
    ("POST", "/login", login.log_in),
    ("POST", "/logout", login.log_out),
]
"""These need no session, and check their own forms."""
_PRIVATE: list[tuple[str, str, Handler]] = [
    ("GET", "", queue.show),
    ("GET", "/", _home),
    ("GET", "/standing", _standing),
    ("POST", "/look", queue.look_at_all),
    ("POST", "/moot", queue.mark_moot),
    ("POST", "/clearing", queue.resume_clearing),
    ("POST", "/restore", queue.acknowledge_restore),
    ("GET", _ENTRY, entry.show),
    ("POST", f"{_ENTRY}/look", entry.look),
    ("POST", f"{_ENTRY}/verdict", entry.give_verdict),
    ("GET", f"{_ENTRY}/repeat", repeat.ask),
    ("POST", f"{_ENTRY}/repeat", repeat.send),
    ("GET", f"{_ENTRY}/stop", alerts.ask_stop),
    ("POST", f"{_ENTRY}/stop", alerts.send_stop),
    ("GET", f"{_ENTRY}/runs", alerts.show_runs),
    ("POST", f"{_ENTRY}/runs", alerts.cancel_run),
    ("POST", f"{_ENTRY}/acknowledge", alerts.acknowledge),
    ("GET", "/history", history.show),
    ("GET", "/history.csv", history.export),
    ("GET", "/report", report.ask),
    ("GET", "/report/page", report.show),
    ("GET", "/tokens", tokens.show),
    *lockouts.ROUTES,
    *drives.ROUTES,
    *webhooks.ROUTES,
    ("*", "/{rest:.+}", _not_found),
]
_QUESTIONS = {
    handler
    for method, path, handler in _PRIVATE
    if method == "GET" and any(route[:2] == ("POST", path) for route in _PRIVATE)
}
"""The pages that are only a form, which is sent to their own address."""


class Console:
    """The operators' web pages, with the login sessions that they share."""

    def __init__(self, gateway: Gateway) -> None:
        self.sessions = Sessions(gateway.tokens, gateway.clock)
        self._surveys = Surveys(gateway)
        self._files = {file.name: file.read_bytes() for file in Path(__file__).with_name("static").iterdir()}
        chinese()

    def routes(self) -> list[Route]:
        files: list[tuple[str, str, Handler]] = [
            ("GET", f"/static/{name}", partial(self._file, name)) for name in self._files
        ]
        routes = [
            Route(
                method=method,
                path=HOME + path,
                handler=partial(self._serve, handler, public),
                role=None,
                operation_id="console",
                summary="",
                tag="console",
            )
            for public, table in ((True, [*files, *_PUBLIC]), (False, _PRIVATE))
            for method, path, handler in table
        ]
        return list(for_every_method(routes, self._wrong_method))

    async def _file(self, name: str, visit: Visit) -> web.Response:
        visit.exchange.routine = True
        return web.Response(
            body=self._files[name], content_type=mimetypes.guess_type(name)[0], charset="utf-8"
        )

    def _visit(self, exchange: Exchange) -> Visit:
        request = exchange.request
        session = self.sessions.find(request.cookies.get(SESSION_COOKIE, ""))
        visit = Visit(exchange, Language.of(request), self.sessions, self._surveys, session)
        exchange.token, exchange.routine = session.token if session else None, visit.is_refresh
        exchange.logged["path"] = request.path[:100]
        return visit

    async def _wrong_method(self, exchange: Exchange, _: str) -> web.Response:
        response = self._visit(exchange).error(405, say("There is no such page or entry."))
        response.headers.update(_HEADERS)
        return response

    async def _serve(self, handler: Handler, public: bool, exchange: Exchange) -> web.StreamResponse:
        visit = self._visit(exchange)
        try:
            response = (
                _switch_language(visit)
                or await _refusal(visit, public)
                or _auditor_refusal(visit, public, handler)
                or await handler(visit)
            )
        except NoSuchEntry:
            response = await _not_found(visit)
        except LedgerUnavailable:
            visit.ledger_failed = True
            response = visit.error(503, say("The ledger cannot be used just now. Try again shortly."))
        except Exception as error:
            log.error("call failed", requestId=exchange.request_id, exc_info=error)
            sentence = say(
                "The console has failed, and the gateway's log has the cause. Check what was done."
            )
            response = visit.error(500, sentence)
        if not response.prepared:
            if response.status == 303 and "X-Form" in visit.request.headers:
                response.set_status(204)  # A script cannot read where a redirect leads.
            response.headers.update(_HEADERS)
            if "Location" in response.headers:
                response.headers["Location"] = exchange.link(response.headers["Location"])
        return response


async def _refusal(visit: Visit, public: bool) -> web.Response | None:
    """The answer to a visit without a login, or with a bad form. A good form is read into `visit.form`."""
    request, session = visit.request, visit.session
    if not public and session is None:
        return web.Response(status=401) if visit.is_refresh else login.demand(visit)
    if request.method != "POST":
        return None
    try:
        posted = await asyncio.wait_for(request.post(), visit.gateway.settings.limits.caller_timeout)
    except (
        web.HTTPClientError,
        web.RequestPayloadError,
        HttpProcessingError,
        OSError,
        ValueError,
        LookupError,
    ):
        return visit.error(400, say("The form was too large or did not arrive whole, so nothing was done."))
    visit.form = MultiDict((name, value) for name, value in posted.items() if isinstance(value, str))
    return None if public or (session and visit.is_vouched_for(session.csrf)) else visit.refuse_form()


def _switch_language(visit: Visit) -> web.Response | None:
    """Moves `?lang=` from the address into a cookie, so that an address that is passed on has no language."""
    if visit.request.method == "POST" or (code := visit.request.query.get("lang")) is None:
        return None
    response = go_to(visit.asked.without_query_params("lang"))
    if code in TAGS:
        visit.set_cookie(response, LANGUAGE_COOKIE, code, YEAR)
    return response


def _auditor_refusal(visit: Visit, public: bool, handler: Handler) -> web.Response | None:
    """The answer to an auditor at any form but the login and logout, whichever pages there are."""
    if public or visit.may_change:
        return None
    if visit.request.method not in ("GET", "HEAD"):
        return visit.error(403, READS_ONLY)
    if handler in _QUESTIONS:
        visit.tell("plain", visit.language.say(READS_ONLY))
        return go_to(HOME)
    return None
