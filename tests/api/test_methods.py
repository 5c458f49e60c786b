"""HEAD, wrong methods, `Vary`, and the paths that a person tries first."""

import asyncio

import pytest
from yarl import URL

from tests.api.contract import check, document
from tests.site import ISSUE


async def test_head_is_answered_like_get_without_a_body(site):
    """All on one connection, where a stray body would be read as the next answer."""
    await site.call(*ISSUE)
    reader, writer = await asyncio.open_connection("127.0.0.1", URL(site.url).port)
    for path in (
        *("/readyz", "/healthz", "/health", "/metrics", "/v1/ledger", "/v1/ledger.csv", "/v1/events"),
        *("/docs", "/console/login", "/nothing", "/readyz"),
    ):
        got = await site.get(path)
        writer.write(
            f"HEAD {path} HTTP/1.1\r\nHost: a\r\nX-Access-Token: {site.tokens['operator']}\r\n\r\n".encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        assert head.startswith(f"HTTP/1.1 {got.status} ") and got.headers["Content-Type"] in head, path
    writer.write_eof()
    assert await reader.read() == b""
    writer.close()
    assert (await site.request("HEAD", "/metrics", caller=None)).status == 401


async def test_a_link_preview_does_not_use_up_a_login_link(site):
    operator = await site.gateway.tokens.find(site.tokens["operator"])
    link = site.console.sessions.login_link(operator)
    await site.request("HEAD", link, allow_redirects=False)
    assert "station_session" in (await site.get(link, allow_redirects=False)).headers["Set-Cookie"]


@pytest.mark.parametrize(
    ("method", "path", "allowed"),
    [
        ("GET", "/remoteApi/issue", "POST"),
        ("OPTIONS", "/remoteApi/dogPage", "POST"),
        ("POST", "/readyz", "GET, HEAD"),
        ("PUT", "/v1/webhooks", "GET, HEAD, POST"),
        ("PATCH", "/v1/webhooks/a", "DELETE, GET, HEAD"),
        ("GET", "/v1/ledger/confirm", "POST"),
        ("POST", "/docs", "GET, HEAD"),
    ],
)
async def test_a_wrong_method_is_told_the_right_ones(site, method, path, allowed):
    reply = await site.request(method, path)
    assert (reply.status, reply.code, reply.headers["Allow"]) == (405, "METHOD_NOT_ALLOWED", allowed)
    declared = document()["components"]["responses"][reply.code]
    check(declared["content"]["application/problem+json"]["schema"], reply.json)


async def test_the_console_tells_it_in_a_page(site):
    reply = await site.get("/console/logout")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST") and b"<html" in reply.body


async def test_what_prefer_can_change_varies_by_it_even_when_it_is_absent(site):
    done = await site.call(*ISSUE)
    for reply in (
        done,
        await site.call("issue"),
        await site.get(f"/v1/ledger/{done.id}"),
        await site.get("/v1/events"),
    ):
        assert reply.headers["Vary"] == "Prefer"
    assert "Vary" not in (await site.call("dogPage")).headers


@pytest.mark.parametrize(("path", "shows"), [("/", b'name="token"'), ("/docs/", b"swagger-ui")])
async def test_the_root_and_docs_with_a_slash_lead_somewhere(site, path, shows):
    reply = await site.get(path, caller=None)
    assert reply.status == 200 and shows in reply.body


async def test_a_post_that_waits_to_be_asked_for_its_body_is_asked(site):
    reply = await asyncio.wait_for(site.post("/remoteApi/dogPage", {}, expect100=True), 1)
    assert reply.data["records"]
