"""What the page's script makes of the header, in Chromium: when contact is lost, and beside another tab."""

from unittest.mock import AsyncMock

import pytest
from playwright.async_api import expect

from gateway.commands.ports import LedgerUnavailable
from gateway.console import urgency
from gateway.store.tokens import create_token
from policies.rights import Role
from tests.console.support import add_history

pytestmark = pytest.mark.real_time


async def test_the_header_and_the_chart_tell_only_what_is_known_and_follow_other_tabs(
    site, open_tab, monkeypatch
):
    await add_history(site.gateway.database, range(10**9, 10**9 + 30 * 86400, 86400))
    tab = await open_tab(site, viewport={"width": 820, "height": 1100})
    links, banner = tab.locator("#links li"), tab.locator("#contact .banner")
    for path in ("/console/nowhere", "/console"):
        await tab.goto(path)
        for offline, status in ((True, "not known"), (False, "connected")):
            await tab.context.set_offline(offline)
            await tab.evaluate("refresh()")
            await expect(links).to_have_text([f"Ledger {status}", f"Platform {status}"])
            await expect(banner).to_be_visible(visible=offline)

    with monkeypatch.context() as broken:
        broken.setattr(urgency, "top", AsyncMock(side_effect=LedgerUnavailable("it is gone")))
        await tab.evaluate("refresh()")
        await expect(banner.get_by_text("cannot update this page")).to_be_visible()
        await expect(banner.get_by_text("Contact with the gateway is lost")).to_be_hidden()

    await tab.goto("/console/history")
    for width in (360, 820):
        await tab.set_viewport_size({"width": width, "height": 1100})
        boxes = [await mark.bounding_box() for mark in await tab.locator(".mark-x:visible").all()]
        edges = [0, *(x for box in boxes for x in (box["x"], box["x"] + box["width"])), width]
        assert len(boxes) > 1 and edges == sorted(edges)

    async def log_in_anew(token):
        """As another tab would, between two of this one's refreshes."""
        login = await site.gateway.tokens.find(token)
        await tab.context.request.get(site.console.sessions.login_link(login))

    old = await tab.locator("[name=csrf]").input_value()
    await log_in_anew(site.tokens["operator"])
    await tab.evaluate("refresh()")
    await expect(tab.locator("[name=csrf]")).not_to_have_value(old)
    await log_in_anew(await create_token(site.gateway.database, "li", Role.OPERATOR))
    await tab.evaluate("void refresh()")
    await expect(tab.locator(".who")).to_have_text("li")
    await tab.get_by_role("button", name="Log out").click()
    await tab.wait_for_url("/console/login")

    await tab.goto("/console/history?caller=service#chart")
    await tab.get_by_label("Operator token").fill(site.tokens["operator"])
    await tab.keyboard.press("Enter")
    await tab.wait_for_url(f"{site.url}/console/history?caller=service#chart")
