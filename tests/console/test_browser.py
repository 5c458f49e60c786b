"""The console in Chromium."""

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from gateway.console.language import chinese
from gateway.demo.night import fill_the_queue, login_link
from gateway.demo.stage import staged
from gateway.store.search import Filter
from gateway.store.tokens import create_token, revoke_tokens
from policies.rights import Role
from policies.states import IN_DOUBT
from tests.console.support import CHARGE, FOR_A_PERSON, MARKUP, RESET, in_doubt, suspend_clearing
from tests.site import Client

pytestmark = pytest.mark.real_time


@pytest.fixture
async def site(start_site):
    """A browser keeps real time, so its entries must be ready for a verdict soon."""
    return await start_site(
        commands=FOR_A_PERSON | {"reply_timeout": 1, "settle": 0.3}, confirm={"sample_gap": 0.05}
    )


@pytest.mark.parametrize("locale", ["en-GB", "zh-CN"])
async def test_from_login_through_a_verdict_to_a_repeat_with_markup_in_a_name(site, open_tab, locale):
    def say(sentence, **values):
        return (chinese()[sentence] if locale == "zh-CN" else sentence).format(**values)

    template = site.sim.station.add_template(MARKUP)
    entry_id = await in_doubt(site, ("issue", {"taskCode": template}), key="k")
    tab = await open_tab(site, locale=locale, has_touch=True, viewport={"width": 820, "height": 1100})

    what = say("Start the patrol “{name}”", name=MARKUP)
    await tab.get_by_role("link", name=what).tap()
    await expect(tab.get_by_role("heading", level=1)).to_have_text(what)
    await expect(tab.locator("#timeline")).to_contain_text(
        say("The connection broke before the platform's reply arrived.")
    )
    await tab.locator("[value=not_applied]").tap()
    await tab.get_by_label(say("What did you check?")).fill(MARKUP)
    await tab.get_by_role("button", name=say("Record the verdict")).tap()
    await expect(tab.locator("#settled blockquote")).to_have_text(MARKUP)
    await expect(tab.locator("#verdict")).to_be_hidden()

    await tab.get_by_role("link", name=say("Send again…")).tap()
    await expect(tab.locator("#moves")).to_contain_text("North yard (DOG-001)")
    await expect(tab.locator("#age")).to_have_text(say("under a minute ago"))
    await tab.evaluate("refresh()")
    await expect(tab.locator("#contact .banner")).to_be_hidden()
    assert site.sim.patrols(template) == []
    await tab.get_by_role("button", name=say("Send it now")).tap()
    await expect(tab.locator("#state .badge")).to_have_text(say("Succeeded"))
    await expect(tab.locator("#chain li")).to_have_count(2)

    assert await tab.locator("main img").count() == 0
    [run] = site.sim.patrols(template)
    assert (await site.entry((await site.entry(entry_id))["repeatedBy"]))["result"] == run.code


@pytest.mark.parametrize("locale", ["en-GB", "zh-CN"])
async def test_suspended_clearing_has_a_banner_whose_button_turns_it_on_again(site, open_tab, locale):
    def say(sentence):
        return chinese()[sentence] if locale == "zh-CN" else sentence

    tab = await open_tab(site, locale=locale)
    banner = tab.locator("#clearing")
    await expect(banner).to_have_count(0)
    proof = await suspend_clearing(site)
    await tab.evaluate("refresh()")
    await expect(banner).to_contain_text(
        say(
            "The gateway could not find a run that the platform had accepted, so it no longer clears "
            "lost commands of that kind. Find out why the task list misses it."
        )
    )
    await expect(tab.locator("main")).to_contain_text(say("Automatic clearing is suspended"))

    await tab.goto(f"/console/entries/{proof}")
    await banner.get_by_role("button", name=say("Turn clearing on again")).click()
    await expect(tab.locator("#notices")).to_have_text(say("Automatic clearing is on again."))
    await expect(banner).to_have_count(0)
    assert (await site.get("/health")).json["clearingSuspended"] == []
    await tab.goto(f"/console/entries/{proof}")
    await expect(tab.locator("#timeline")).to_contain_text(
        say("An operator turned automatic clearing on again.")
    )


async def test_of_two_racing_operators_the_second_is_told_who_was_first_and_keeps_the_note(site, open_tab):
    entry_id = await in_doubt(site)
    first = await open_tab(site, await create_token(site.gateway.database, "li", Role.OPERATOR))
    second, watcher = await open_tab(site, java_script_enabled=False), await open_tab(site)
    for tab, verdict in ((first, "applied"), (second, "not_applied"), (watcher, "moot")):
        await tab.goto(f"/console/entries/{entry_id}")
        await tab.locator(f"[value={verdict}]").focus()
        for key in ("Space", "Tab", *verdict):
            await tab.keyboard.press(key)
    for tab in (first, second):
        await tab.keyboard.press("Tab")
        await tab.keyboard.press("Enter")
        await expect(tab.locator("#settled")).to_contain_text("“Applied” by operator li")

    await expect(second.locator("#notices")).to_contain_text("not recorded: operator li had settled it")
    await expect(watcher.locator("#settled")).to_contain_text("operator li")
    for tab, note in ((second, "not_applied"), (watcher, "moot")):
        await expect(tab.get_by_role("textbox", name="Your note, which was not recorded")).to_have_value(note)
        await expect(tab.get_by_role("button", name="Record the verdict")).to_have_count(0)


async def test_the_queue_updates_around_a_half_typed_note_and_says_when_contact_is_lost(site, open_tab):
    ticked = await in_doubt(site, RESET)
    tab = await open_tab(site)
    note = tab.get_by_role("textbox")
    await tab.get_by_role("checkbox").check()
    await note.press_sequentially("Camera was")

    urgent = await in_doubt(site, CHARGE)
    await site.call(*RESET, caller="other")
    await expect(tab.locator("#group-blocking [type=checkbox]")).to_be_checked()
    await expect(tab.locator(".row").first).to_contain_text("Send North yard to charge")
    await tab.keyboard.type(" replaced")
    await expect(note).to_have_value("Camera was replaced")

    lost = tab.get_by_text("Contact with the gateway is lost")
    for offline in (True, False):
        await tab.context.set_offline(offline)
        await tab.evaluate("refresh()")
        await expect(lost).to_be_visible(visible=offline)

    await tab.reload()
    await expect(note).to_have_value("Camera was replaced")
    await tab.locator(f"[value='{ticked}']").check()
    await tab.get_by_role("button", name="Mark moot").click()
    await expect(tab.locator(".row")).to_have_count(1)
    await expect(tab.locator(".row")).to_have_id(f"entry-{urgent}")
    await expect(note).to_be_hidden()
    assert (await site.entry(ticked))["history"][-1]["detail"] == "Camera was replaced"

    await revoke_tokens(site.gateway.database, "operator")
    await expect(tab.get_by_label("Operator token")).to_be_visible()


async def test_the_demos_link_opens_a_full_queue_and_no_page_has_a_serious_accessibility_fault(open_tab):
    async with staged(0) as stage:
        gateway, site = stage.server.gateway, Client()
        site.url, site.tokens = stage.server.url, stage.tokens
        async with site.http:
            tab = await open_tab(site)
            await tab.get_by_role("button", name="Log out").click()
            await tab.wait_for_url("/console/login")
            faults = await faults_of(tab)
            await fill_the_queue(stage)
            await tab.goto(await login_link(stage))
            await expect(tab.locator(".group")).to_have_count(3)

            ids = {e.command.action: e.id for e in await gateway.entries.page(Filter(states=IN_DOUBT), 10)}
            await site.clear(ids["charge"])
            await site.post("/v1/webhooks", {"url": f"{site.url}/nowhere", "types": ["status.changed"]})
            await site.post("/v1/lockouts", {"robot": "DOG-006", "reason": "Work in bay 2"})
            await site.post("/v1/drives", {"robot": "DOG-003"})
            pages = [f"/entries/{ids[action]}" for action in ("go_to", "camera_reset", "charge")]
            for path in (
                "",
                *pages,
                f"{pages[-1]}/repeat",
                "/lockouts",
                "/lockouts/new",
                "/history",
                "/webhooks",
                "/webhooks/new",
                "/nowhere",
            ):
                await tab.goto(f"/console{path}")
                faults += await faults_of(tab)
            await tab.close()
    assert faults == []


async def faults_of(tab):
    """What axe-core finds serious, wide and light and then narrow and dark, and any sideways scrolling."""
    faults = []
    for scheme, width in (("light", 1280), ("dark", 360)):
        await tab.emulate_media(color_scheme=scheme)
        await tab.set_viewport_size({"width": width, "height": 800})
        faults += [
            (tab.url, scheme, found["id"], [node["html"] for node in found["nodes"]])
            for found in (await Axe().run(tab)).response["violations"]
            if found["impact"] in ("serious", "critical")
        ]
        if await tab.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((tab.url, width, "scrolls sideways"))
    await tab.set_viewport_size({"width": 768, "height": 1024})
    if (
        len(await tab.evaluate("[...new Set([...document.querySelectorAll('nav a')].map(a => a.offsetTop))]"))
        > 1
    ):
        faults.append((tab.url, "the navigation does not fit a tablet"))
    return faults
