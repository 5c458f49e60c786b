"""The gateway behind a reverse proxy that serves it at /gateway/, and nothing else."""

import contextlib
import re

import aiohttp
import pytest
import yaml
from aiohttp import web
from playwright.async_api import expect
from yarl import URL

from tests.console.support import FOR_A_PERSON, in_doubt
from tests.operations.support import server
from tests.site import FORWARD


@pytest.fixture
async def behind_proxy(start_site):
    """`await behind_proxy(strips)`: a site whose `url` is the proxy's. No request may leave its path."""
    strays = []
    async with contextlib.AsyncExitStack() as exits:

        async def start(strips=True, **commands):
            async def relay(request):
                if not request.path.startswith("/gateway/"):
                    strays.append(request.path)
                    return web.Response(status=404)
                path = request.raw_path.removeprefix("/gateway" if strips else "")
                options = {"headers": request.headers, "data": await request.read(), "allow_redirects": False}
                async with http.request(
                    request.method, URL(site.direct + path, encoded=True), **options
                ) as reply:
                    reply_headers = reply.headers.copy()
                    reply_headers.popall("Transfer-Encoding", None)
                    return web.Response(status=reply.status, headers=reply_headers, body=await reply.read())

            http = await exits.enter_async_context(aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()))
            proxy = await exits.enter_async_context(server(relay))
            site = await start_site(
                public_url=f"{proxy}/gateway/", commands=FOR_A_PERSON | commands, confirm={"sample_gap": 0.05}
            )
            site.direct, site.url = site.url, f"{proxy}/gateway"
            return site

        yield start
    assert strays == []


@pytest.mark.parametrize("strips", [True, False])
async def test_every_link_form_redirect_and_cookie_stays_under_the_path(behind_proxy, visit, strips):
    site = await behind_proxy(strips)
    entry_id = await in_doubt(site)
    console = await visit(site, caller=None)
    login = await console.get("/history", state="needs_review")
    then = re.search(r'name="next" value="([^"]+)"', login.source)[1]
    page = await console.log_in(site.tokens["operator"], then)
    assert page.url.path_qs == "/gateway/console/history?state=needs_review" and "aria-current" in page.source
    assert {cookie["path"] for cookie in console.http.cookie_jar} == {"/gateway/console"}

    before = await console.get(f"/entries/{entry_id}")
    after = await console.post(f"/entries/{entry_id}/look")
    assert after.url == before.url
    pages = [login, page, before, *[await console.get(path) for path in ("", "/", "/webhooks", "/none")]]
    await site.clear(entry_id)
    pages += [await console.get(f"/entries/{entry_id}{path}") for path in ("", "/repeat")]
    links = {link for page in pages for link in re.findall(r'(?:href|src|action)="([^"#]+)', page.source)}
    assert (
        len(links) > 20
        and [link for link in links if not re.match(r"/gateway/console\b(?!/gateway)", link)] == []
    )

    assert (await console.post("/logout")).url.path == "/gateway/console/login"
    assert "station_session" not in {cookie.key for cookie in console.http.cookie_jar}


@pytest.mark.parametrize("strips", [True, False])
async def test_location_and_the_document_name_the_path(behind_proxy, strips):
    site = await behind_proxy(strips)
    site.fault("drop_before", "controlDog")
    accepted = await site.call(*FORWARD, headers={"Prefer": "respond-async"})
    hook = await site.post("/v1/webhooks", {"url": f"{site.sim.url}/unused", "types": ["robot.alarm"]})
    assert accepted.headers["Location"] == f"/gateway/v1/ledger/{accepted.id}"
    assert hook.headers["Location"] == f"/gateway/v1/webhooks/{hook.json['id']}"
    assert b"swagger-ui" in (await site.get("/docs/")).body
    assert b'name="token"' in (await site.get("/")).body
    document = yaml.load((await site.get("/openapi.yaml")).body, yaml.CSafeLoader)
    assert document["servers"] == [{"url": site.url}, {"url": "/gateway"}]


async def test_an_instance_can_still_be_reached_without_the_proxy(start_site, visit):
    site = await start_site(public_url="https://example.com/gateway")
    assert (await site.get("/readyz")).status == (await site.get("/gateway")).status == 200
    assert (
        "Secure" in (await site.get("/console/login", headers={"Host": "example.com"})).headers["Set-Cookie"]
    )
    site.url += "/gateway"
    assert "Log out" in (await (await visit(site)).get()).text


@pytest.mark.real_time
async def test_in_a_browser(behind_proxy, open_tab):
    site = await behind_proxy(reply_timeout=1, settle=0.3)
    await in_doubt(site)
    tab = await open_tab(site)
    await expect(tab.locator("html")).to_have_attribute("data-zone", "Asia/Shanghai")
    await tab.locator("#queue a").first.click()
    await tab.locator("[value=not_applied]").check()
    await tab.get_by_label("What did you check?").fill("It stands still")
    await tab.get_by_role("button", name="Record the verdict").click()
    await expect(tab.locator("#settled blockquote")).to_have_text("It stands still")
    await tab.get_by_role("link", name="History").click()
    async with tab.expect_response(f"{site.url}/console/standing") as refreshed:
        pass
    assert (await refreshed.value).status == 200

    await tab.goto(f"{site.url}/docs/")
    operation = tab.locator("#operations-health-isReady")
    await operation.locator(".opblock-summary-control").click()
    await operation.get_by_role("button", name="Try it out").click()
    async with tab.expect_response(f"{site.url}/readyz") as tried:
        await operation.get_by_role("button", name="Execute").click()
    assert (await tried.value).status == 200
