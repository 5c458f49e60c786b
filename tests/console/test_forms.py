"""Forms and notices in Chromium: no verdict is dropped unseen, and no notice outstays its truth."""

import pytest
from playwright.async_api import expect

from gateway.console.language import chinese
from tests.console.support import FOR_A_PERSON, failed_dispatch, in_doubt
from tests.console.test_browser import faults_of
from tests.site import eventually

pytestmark = pytest.mark.real_time


@pytest.fixture
async def site(start_site):
    return await start_site(
        commands=FOR_A_PERSON | {"reply_timeout": 1, "settle": 0.3}, confirm={"sample_gap": 0.05}
    )


async def test_a_verdict_is_recorded_or_its_failure_told_whatever_else_is_going_on(site, open_tab):
    entry_id, tab = await in_doubt(site), await open_tab(site)
    path, notices = f"/console/entries/{entry_id}", tab.locator("#notices")
    await tab.clock.install()
    await tab.goto(path)
    await tab.check("[value=moot]")
    await tab.fill("#note textarea", "Shift is over")

    # A look leaves the form as it is, and its notice passes.
    await tab.click("#look button")
    await expect(notices).to_contain_text("position has hardly changed")
    await tab.clock.fast_forward(16_000)
    await expect(notices.locator("p")).to_have_count(0)

    # Without the gateway, and then without a login. A failure outlasts the page.
    await tab.context.set_offline(True)
    await tab.click("#record")
    await expect(notices).to_contain_text("The gateway did not answer")
    await tab.clock.fast_forward(16_000)
    await expect(notices.get_by_role("alert")).to_be_in_viewport()
    await tab.context.set_offline(False)
    await tab.clock.pause_at(await tab.evaluate("Date.now() / 1000 + 1"))
    cookies = await tab.context.cookies()
    await tab.context.clear_cookies(name="station_session")
    await tab.click("#record")
    await expect(notices.locator("p")).to_contain_text(["Your login had ended"])
    await tab.context.add_cookies(cookies)
    await tab.reload()
    await expect(notices).to_contain_text("Your login had ended")
    await tab.get_by_role("button", name="Dismiss").click()
    await expect(notices.locator("p")).to_have_count(0)

    # During a look that never ends.
    site.fault("hold", "dogPos", count=None)
    await tab.click("#look button")
    await expect(notices).to_contain_text("Look now · Waiting")
    await tab.check("[value=moot]")
    await tab.click("#record")
    await expect(notices).to_have_text("Your verdict is recorded: Moot.")
    assert (await site.entry(entry_id))["history"][-1]["detail"] == "Shift is over"


async def test_a_failed_dispatch_is_dealt_with_on_a_tablet_in_chinese(site, open_tab):
    say = chinese().get
    entry_id, run = await failed_dispatch(site)
    await eventually(lambda: site.gateway.commands.ledger.current(entry_id).quiet_at)
    tab = await open_tab(site, locale="zh-CN", has_touch=True, viewport={"width": 820, "height": 1100})
    await tab.goto(f"/console/entries/{entry_id}")
    await tab.tap("[value=applied]")
    await expect(tab.get_by_label(run)).to_be_visible()
    await tab.fill("[name=result]", "TE-7")
    await tab.fill("#note textarea", "已核实")
    await tab.tap("#record")
    await expect(tab.locator("#notices")).to_contain_text(say("Your verdict was not recorded. {why}")[:8])
    await expect(tab.locator("#notices")).to_be_in_viewport()
    faults = await faults_of(tab)

    # A refusal goes once the entry has moved on.
    await site.clear(entry_id)
    await site.post(f"/v1/ledger/{entry_id}/confirm")  # The watch's one alert is raised now, and not midway.
    await tab.evaluate("refresh()")
    await expect(tab.locator("#notices p")).to_have_count(0)

    await tab.tap("#again")
    await expect(tab.locator("#doubles")).to_contain_text(run)
    await tab.get_by_role("link", name=say("Cancel a run…")).tap()
    await tab.get_by_label(run).tap()
    await tab.get_by_role("button", name=say("Cancel that run")).tap()
    await tab.get_by_label(say("What did you do about it?")).fill("已取消")
    await tab.get_by_role("button", name=say("Acknowledge")).tap()
    await expect(tab.locator("#notices")).to_have_text(say("Your acknowledgement is recorded."))
    assert [each.status for each in site.sim.patrols("TM-001")] == ["4"]
    assert ((await site.get("/v1/alerts")).json["total"], faults) == (0, [])
