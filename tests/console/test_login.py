"""Who gets in, for how long, and what another site cannot make them do."""

import asyncio
import html
import io
import re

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
        ("/console/a-b/c.html", "/console/a-b/c.html"),
        *((away, "/console") for away in ("//localhost/x", "/console/../docs", "/console/%2e%2e/docs")),
        *(
            (away, "/console")
            for away in ("/console\\x", "/consoles", "/console?\n", "/console/login?ticket=1")
        ),
    ]:
        page = await (await visit(site, None)).log_in(site.tokens["operator"], then, allow_redirects=False)
        assert page.headers["Location"] == reached


def field(page, name):
    return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.source)[1])


async def test_the_page_asked_for_outlasts_an_old_form_a_wrong_token_and_another_language(site, visit):
    person = await visit(site, None)
    page = await person.get("/history", robot="一号 & 50%+")
    for csrf, token in (("old", site.tokens["operator"]), (page.csrf, "wrong")):
        page = await person.post("/login", csrf=csrf, token=token, next=field(page, "next"))
        assert page.status == 403
    switch = html.unescape(re.search(r'href="/console([^"]+)" lang="zh', page.source)[1])
    page = await person.log_in(site.tokens["operator"], field(await person.get(switch), "next"))
    assert (page.url.path, {**page.url.query}) == ("/console/history", {"robot": "一号 & 50%+"})


async def test_a_form_sent_after_the_login_ended_says_so_and_leads_back_to_its_page(site, console):
    path = f"/entries/{await in_doubt(site)}"
    await console.post("/logout")
    page = await console.request("POST", f"{path}/verdict", headers={"Referer": f"{site.url}/console{path}"})
    assert "nothing was done" in page.text and field(page, "next") == f"/console{path}"


async def test_any_tab_of_the_browser_logs_out_and_no_other_browser_does(site, console, visit):
    old_tab, elsewhere = console.csrf, await visit(site)
    for _ in range(2):
        page = await console.post("/logout")
        assert (page.status, page.url.path_qs) == (200, "/console/login")
    await console.log_in(site.tokens["operator"])
    for csrf in ("", elsewhere.csrf):
        assert (await console.post("/logout", csrf=csrf)).status == 403
    assert (await console.post("/look", csrf=old_tab)).status == 403
    assert (await console.post("/logout", csrf=old_tab)).url.path == "/console/login"
    assert [(await each.get()).url.path for each in (console, elsewhere)] == ["/console/login", "/console"]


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
