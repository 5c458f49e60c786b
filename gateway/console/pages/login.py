"""Logging in with an operator's or auditor's token or a ticket, and logging out."""

import re
import secrets
from contextlib import suppress

from aiohttp import web
from yarl import URL

from gateway.console.sessions import SESSION_LIFE
from gateway.console.visit import HOME, SESSION_COOKIE, YEAR, Visit, go_to
from gateway.store.tokens import Token
from policies.entry import say
from policies.fields import BLANK

CSRF_COOKIE = "station_login"
"""There is no session yet, so the login form is checked against a cookie."""

_LOGIN = URL(f"{HOME}/login")
_PAGE = re.compile(rf"{HOME}(?!/log(in|out)\b)(/[\w-]+(\.\w+)?)*/?(\?[!-~]*)?", re.ASCII)
"""Where a login may lead: no other host, and no way up out of the console."""


def demand(visit: Visit) -> web.Response:
    """The answer to someone who is not logged in. A form's sender is led back to the page that held it."""
    if visit.request.method != "POST":
        return go_to(_login_to(str(visit.asked)))
    page = ""
    with suppress(ValueError):
        page = URL(visit.request.headers.get("Referer", ""), encoded=True).raw_path_qs
    return go_to(_login_to(HOME + page.removeprefix(visit.home)).update_query(unsent=1))


async def show(visit: Visit) -> web.Response:
    query = visit.request.query
    then, refusal = query.get("next", ""), None
    if visit.request.method == "GET" and (token := visit.sessions.redeem(query.get("ticket", ""))):
        return _admit(visit, token, then)
    if visit.session:
        return go_to(_within_console(then))
    if "ticket" in query:
        refusal = say("That link was used already, or is too old. Log in with a token.")
    elif "unsent" in query:
        refusal = say("Your login had ended, so nothing was done. Log in, and then do it again.")
    return _form(visit, 200, then, refusal)


async def log_in(visit: Visit) -> web.Response:
    then = visit.form.get("next", "")
    if not visit.is_vouched_for(visit.request.cookies.get(CSRF_COOKIE, "")):
        return _form(visit, 403, then, say("The form was out of date. Log in again."))
    token = await visit.gateway.tokens.find(visit.form.get("token", "").strip(BLANK))
    if token is None:
        return _form(visit, 403, then, say("That token is unknown, has expired, or has been revoked."))
    return _admit(visit, token, then)


async def log_out(visit: Visit) -> web.Response:
    """Ends whichever login the browser has now. Another tab may have ended this page's, or begun a new one."""
    response = go_to(_LOGIN)
    if session := visit.session:
        if not visit.is_vouched_for(session.browser, whole=False):
            return visit.refuse_form()
        visit.sessions.close(session)
        response.del_cookie(SESSION_COOKIE, path=visit.home)
    return response


def _admit(visit: Visit, token: Token, then: str) -> web.Response:
    if not token.role.reads_all:
        return _form(visit, 403, then, say("That token is not an operator's or an auditor's."))
    if visit.session:
        visit.sessions.close(visit.session)
    visit.exchange.token = token
    response, session = go_to(_within_console(then)), visit.sessions.open(token, _browser_secret(visit))
    visit.set_cookie(response, SESSION_COOKIE, session.id, SESSION_LIFE)
    visit.set_cookie(response, CSRF_COOKIE, session.browser, YEAR)
    return response


def _form(visit: Visit, status: int, then: str, refusal: str | None) -> web.Response:
    csrf, here = _browser_secret(visit), URL(visit.exchange.link(str(_login_to(then))), encoded=True)
    response = visit.page(
        "login.html", status, csrf=csrf, then=_within_console(then), refusal=refusal, here=here
    )
    visit.set_cookie(response, CSRF_COOKIE, csrf, YEAR)
    return response


def _browser_secret(visit: Visit) -> str:
    """The secret in the browser's cookie, or a new one. It is kept, or a second tab would void the first's form."""
    kept = visit.request.cookies.get(CSRF_COOKIE, "")
    return kept if re.fullmatch("[0-9a-f]{64}", kept) else secrets.token_hex(32)


def _login_to(page: str) -> URL:
    return _LOGIN if _within_console(page) == HOME else _LOGIN.with_query(next=page)


def _within_console(path: str) -> str:
    return path if _PAGE.fullmatch(path) else HOME
