"""Who gets in, for how long, and what another site cannot make them do."""

import asyncio
import io

import pytest

from gateway.console import sessions
from gateway.console.app import _PRIVATE
from gateway.store.tokens import revoke_tokens
from tests.console.support import in_doubt


async def test_no_page_or_action_works_without_a_session(site, visit):
    entry_id, stranger = await in_doubt(site), await visit(site, None)
    for method, pattern, _ in _PRIVATE:
        path = pattern.replace("{id:[0-9a-fA-F]{20}}", entry_id).replace("{", "").replace("}", "")
        page = await stranger.request(method.replace("*", "GET"), path)
        assert (page.url.path, page.ids) == ("/console/login", []), path


@pytest.mark.parametrize(("caller", "why"), [("service", "not an operator's"), (None, "unknown")])
async def test_only_an_operators_token_logs_in(site, visit, caller, why):
    person = await visit(site, None)
    page = await person.log_in(site.tokens.get(caller, "猜"))
    assert page.status == 403 and why in page.text
    assert (await person.get()).url.path == "/console/login"


async def test_the_cookie_is_private_and_holds_no_token(site, visit, logs):
    person, token = await visit(site, None), site.tokens["operator"]
    page = await person.log_in(f" {token}\n", allow_redirects=False, headers={"Origin": "https://gw.example"})
    cookie = page.headers["Set-Cookie"]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=Lax", "Path=/console", "Secure"))
    assert token not in cookie and token.encode() not in logs.getvalue()


@pytest.mark.real_polling
async def test_a_session_ends_with_its_token(site, console):
    assert (await console.get()).url.path == "/console"
    await revoke_tokens(site.gateway.database, "operator")
    await site.gateway.tokens.refresh()
    assert (await console.get()).url.path == "/console/login"


async def test_a_cookie_is_worthless_after_logging_out(console):
    cookies = {cookie.key: cookie.value for cookie in console.http.cookie_jar}
    assert (await console.post("/logout")).url.path == "/console/login"
    assert (await console.request("GET", "", cookies=cookies)).url.path == "/console/login"


async def test_a_session_expires(site, visit, monkeypatch):
    monkeypatch.setattr(sessions, "SESSION_LIFE", 0)
    assert (await (await visit(site)).get()).url.path == "/console/login"


async def test_a_login_link_works_once_and_not_when_old(site, visit, logs):
    token = await site.gateway.tokens.find(site.tokens["operator"])
    link = site.console.sessions.login_link(token).removeprefix("/console")
    assert (await (await visit(site, None)).get(link)).url.path == "/console"
    assert "used already" in (await (await visit(site, None)).get(link)).text
    assert link.partition("=")[2].encode() not in logs.getvalue()

    old = site.console.sessions.login_link(token).removeprefix("/console")
    await asyncio.sleep(sessions.TICKET_LIFE + 1)
    assert "too old" in (await (await visit(site, None)).get(old)).text


async def test_login_leads_back_to_the_page_asked_for_but_never_away(site, visit):
    for then, reached in [
        ("/console/history?caller=a", "/console/history?caller=a"),
        ("//localhost/x", "/console"),
    ]:
        page = await (await visit(site, None)).log_in(site.tokens["operator"], then, allow_redirects=False)
        assert page.headers["Location"] == reached


async def test_a_form_needs_its_own_sessions_token(site, console, visit):
    entry_id, other = await in_doubt(site), await visit(site)
    path, form = f"/entries/{entry_id}/verdict", {"verdict": "moot", "note": "x"}
    for csrf in ("", "令牌", other.csrf):
        assert (await console.post(path, **form, csrf=csrf)).status == 403
    elsewhere = {"Sec-Fetch-Site": "same-site"}
    assert (
        await console.request("POST", path, data=form | {"csrf": console.csrf}, headers=elsewhere)
    ).status == 403
    assert (await site.entry(entry_id))["state"] == "needs_review"

    stranger = await visit(site, None)
    assert (await stranger.request("POST", "/login", data={"token": site.tokens["operator"]})).status == 403


async def test_a_form_that_is_not_text_or_too_large_is_refused(console):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert (await console.request("POST", "/moot", data=b"note=\xff", headers=form)).status == 400
    huge = io.BytesIO(b"note=" + b"x" * 2**20)
    assert (await console.request("POST", "/moot", data=huge, headers=form)).status == 400


async def test_every_page_forbids_foreign_and_inline_content(console):
    for path in ("", "/history", "/webhooks", "/nowhere"):
        policy = (await console.get(path)).headers["Content-Security-Policy"]
        assert (
            "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
        )
