"""Logging in with an operator's token or a ticket, and logging out."""

import re
import secrets

from aiohttp import web

from gateway.console.sessions import SESSION_LIFE
from gateway.console.visit import HOME, SESSION_COOKIE, Visit, go_to
from gateway.store.tokens import Role, Token
from policies.entry import say
from policies.fields import BLANK

CSRF_COOKIE = "station_login"
"""There is no session yet, so the login form is checked against a cookie."""


async def show(visit: Visit) -> web.Response:
    query = visit.request.query
    if visit.request.method == "GET" and (token := visit.sessions.redeem(query.get("ticket", ""))):
        return _admit(visit, token, "")
    if visit.session:
        return go_to(_within_console(query.get("next", "")))
    refusal = (
        say("That link was used already, or is too old. Log in with a token.") if "ticket" in query else None
    )
    return _form(visit, 200, query.get("next", ""), refusal)


async def log_in(visit: Visit) -> web.Response:
    token = await visit.gateway.tokens.find(visit.form.get("token", "").strip(BLANK))
    then = visit.form.get("next", "")
    if token is None:
        return _form(visit, 403, then, say("That token is unknown, or has been revoked."))
    return _admit(visit, token, then)


async def log_out(visit: Visit) -> web.Response:
    assert visit.session
    visit.sessions.close(visit.session)
    response = go_to(f"{HOME}/login")
    response.del_cookie(SESSION_COOKIE, path=visit.home)
    return response


def _admit(visit: Visit, token: Token, then: str) -> web.Response:
    if token.role is not Role.OPERATOR:
        return _form(visit, 403, then, say("That token is not an operator's."))
    visit.exchange.token = token
    response = go_to(_within_console(then))
    visit.set_cookie(response, SESSION_COOKIE, visit.sessions.open(token).id, SESSION_LIFE)
    return response


def _form(visit: Visit, status: int, then: str, refusal: str | None) -> web.Response:
    csrf = visit.request.cookies.get(CSRF_COOKIE, "")  # Kept, or a second tab would void the first's form.
    if not re.fullmatch("[0-9a-f]{64}", csrf):
        csrf = secrets.token_hex(32)
    response = visit.page("login.html", status, csrf=csrf, then=_within_console(then), refusal=refusal)
    visit.set_cookie(response, CSRF_COOKIE, csrf, None)
    return response


def _within_console(path: str) -> str:
    return path if re.fullmatch(rf"{HOME}(/[\w/]+(\.csv)?)?(\?[!-~]*)?", path, re.ASCII) else HOME
