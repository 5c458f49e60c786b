"""Lockouts in the console: placing, what they cannot hold, breaches, refusals and releasing."""

import asyncio
import re

import pytest
from playwright.async_api import expect

from gateway.console import surveys
from policies.rights import Role
from tests.console.support import CHARGE, MARKUP, breach, in_doubt
from tests.rules.support import ledger_away
from tests.rules.test_lockouts import in_force, lock, release
from tests.site import FORWARD, ISSUE, eventually

TEMPLATES = "modelPage"
REFRESH = {"headers": {"X-Refresh": "1"}}


async def place(console, what="robot:DOG-001", reason="Work in bay 3", **more):
    return await console.post("/lockouts/new", reason=reason, **{"for": what}, **more)


async def test_a_lockout_says_who_why_and_what_it_cannot_hold_and_every_page_shows_it(site, console):
    run, lost = (await site.call(*ISSUE)).data, await in_doubt(site, CHARGE)
    elsewhere = await in_doubt(site, ("controlDog", FORWARD[1] | {"dogCode": "DOG-002"}))
    assert 'id="locked"' not in (await console.get()).source
    page = await place(console, reason=MARKUP)
    assert (
        f"North yard (DOG-001) · {MARKUP} Placed by operator at" in page.text
        and "<img src=x" not in page.source
    )
    assert page.ids == [lost] and re.search(f"Under way [^.]* {run}", page.text)
    assert "This is no physical lockout" in page.text
    for path in ("", "/history", "/standing", f"/entries/{elsewhere}", "/nowhere"):
        assert "Locked out: North yard (DOG-001)." in (await console.get(path)).text, path
    page = await place(console, "site")
    assert "Locked out: The whole site, North yard" in page.text and "TM-PERIODIC" in page.text


async def test_with_stop_the_run_is_paused_and_a_stop_that_fails_is_told(site, console):
    await site.call(*ISSUE)
    assert "Under way" in (await place(console, reason="First")).text
    page = await place(console, stop="1")
    assert "has accepted the stops" in page.text and page.text.count("Paused") == 2
    site.fault("502_before", "controlDog", count=None)
    page = await place(console, "robot:DOG-002", stop="1")
    assert "Not every stop has been acknowledged" in page.text and "has accepted" not in page.text


@pytest.mark.parametrize(
    ("form", "told"),
    [
        ({"what": ""}, "Choose a robot, or the whole site"),
        ({"what": "robot:"}, "Choose a robot, or the whole site"),
        ({"what": "typed", "typed": " \u3000"}, "Choose a robot, or the whole site"),
        ({"what": "typed", "typed": "DOG-9"}, "not the code or name of one robot"),
        ({"reason": " "}, "Say why"),
        ({"reason": "x" * 5000}, "Say why"),
    ],
)
async def test_a_flawed_form_locks_nothing_least_of_all_the_site(site, console, form, told):
    page = await place(console, **form)
    assert told in page.text and f'value="{form.get("reason", "Work in bay 3")}"' in page.source
    assert await in_force(site) == []


async def test_a_form_that_is_sent_twice_places_one_lockout_and_another_form_its_own(site, console):
    for count in (1, 2):
        key = re.search(r'name="key" value="(\w+)"', (await console.get("/lockouts/new")).source)[1]
        await place(console, key=key)
        await place(console, key=key)
        assert len(await in_force(site)) == count


async def test_a_lockout_that_the_ledger_cannot_take_is_not_called_placed(site, console):
    async with ledger_away(site):
        assert "the lockout may not hold" in (await place(console)).text


async def test_a_release_asks_first_and_leaves_a_record(site, console):
    first, _ = await lock(site), await lock(site, None, "service", "Storm")
    await lock(site, "DOG-002", reason="Elsewhere")
    path = f"/lockouts/{first['id']}/release"
    text = (await console.get(path)).text
    assert "Nothing fires on release" in text and "Ask other first" in text and len(await in_force(site)) == 3
    assert "These stay in force The whole site · Storm" in text and "Elsewhere" not in text
    text = (await console.post(path)).text
    assert re.search(
        "Released lockouts North yard .* Work in bay 3 Placed by other .* Released by operator", text
    )
    assert first["id"] not in await in_force(site)
    assert "operator had released it" in (await console.post(path)).text
    assert "no such lockout" in (await console.post(f"/lockouts/{'0' * 20}/release")).text


async def test_a_breach_stands_out_until_its_lockout_is_released(site, console):
    lockout = await lock(site)
    assert "Runs under way or queued None" in (await console.get("/lockouts")).text
    run = await breach(site)
    assert re.search(f"Under way [^.]* {run}", (await console.get("/lockouts")).text)
    queue = await console.get()
    assert f"A locked robot has begun a run. Runs that began in spite of it: {run} North yard" in queue.text
    assert "No alerts" not in queue.text
    assert 'class="banner bad" id="locked"' in (await console.get("/tokens")).source
    link = re.search(r'href="/console(/lockouts/new\?[^"]+)"', (await console.get("/lockouts")).source)[1]
    form = (await console.get(link.replace("&amp;", "&"))).source
    assert 'value="robot:DOG-001" selected' in form and 'name="stop" value="1" checked' in form
    await release(site, lockout)
    assert (
        "has begun a run" not in (await console.get()).text and run in (await console.get("/lockouts")).text
    )


async def test_a_refused_entry_names_the_lockouts_that_held_its_robot_then(site, console):
    await release(site, await lock(site, reason="Earlier"))
    first, _ = await lock(site), await lock(site, None, "service", "Storm")
    await lock(site, "DOG-002", reason="Elsewhere")
    refused = await site.call(*ISSUE)
    await asyncio.sleep(1)
    await release(site, first)
    await lock(site, reason="Later")
    text = (await console.get(f"/entries/{refused.id}")).text
    assert "Work in bay 3 Placed by other" in text and "Storm Placed by service" in text
    assert "Settled as “Not sent” by the gateway" in text and "Open that entry" not in text
    assert not re.search(f"Earlier|Elsewhere|Later|{first['id']}", text)


async def test_however_often_the_page_is_read_the_platform_is_seldom_asked(site, console):
    await lock(site)
    await console.get("/lockouts")
    before = len(site.sim.arrivals(TEMPLATES))
    for _ in range(3):
        await asyncio.gather(*(console.request("GET", "/lockouts", **REFRESH) for _ in range(4)))
        await asyncio.sleep(surveys.PAUSE * 0.6)
    assert len(site.sim.arrivals(TEMPLATES)) == before + 1


async def test_with_the_platform_down_the_page_comes_at_once_and_claims_nothing(site, console):
    site.fault("outage")
    await site.call("time")
    await eventually(lambda: site.gateway.links["platform"].status != "connected")
    await lock(site)
    asked_at = site.gateway.clock.now()
    assert "has not been read yet" in (await console.get("/lockouts")).text
    assert site.gateway.clock.now() < asked_at + 0.5
    text = (await console.request("GET", "/lockouts", **REFRESH)).text
    assert "its runs and plans are not listed" in text and "Runs under way or queued not known" in text
    await place(console, "typed", typed="DOG-9")
    text = (await console.get("/lockouts")).text
    assert "no robot gets a command" in text and "Locked out: The whole site" in text


async def test_a_limited_operator_places_and_releases_only_for_its_robots(site, visit):
    await site.add_token("south", Role.OPERATOR, robots=("DOG-002",))
    await site.add_token("issuer", Role.OPERATOR, operations=("issue",))
    others, console = await lock(site), await visit(site, "south")
    assert re.findall('option value="(.+?)" ', (await console.get("/lockouts/new")).source)[-2:] == [
        *("robot:DOG-002", "typed")
    ]
    assert "The whole site" not in (await console.get("/lockouts/new")).text
    for page in (
        await place(console),
        await place(console, "site"),
        await console.post(f"/lockouts/{others['id']}/release"),
    ):
        assert "Your token is limited" in page.text
    assert await in_force(site) == [others["id"]]
    assert (await place(console, "robot:DOG-002")).text.count("Release…") == 1
    assert "…" not in (await (await visit(site, "issuer")).get("/lockouts")).text


@pytest.mark.real_time
async def test_a_lockout_is_placed_and_released_on_a_tablet_in_chinese(site, open_tab):
    tab = await open_tab(site, locale="zh-CN", viewport={"width": 768, "height": 1024})
    await tab.goto("/console/lockouts/new")
    await expect(tab.locator("#typed")).to_be_hidden()
    await tab.select_option("[name=for]", "typed")
    await tab.fill("[name=typed]", " north YARD")
    await tab.fill("[name=reason]", "更换套管")
    await tab.get_by_role("button", name="确认闭锁").click()
    await expect(tab.locator("#locked")).to_have_text("已闭锁：North yard (DOG-001)。")
    assert (await site.call(*FORWARD)).code == "LOCKED_OUT"
    await tab.get_by_role("link", name="解除…").click()
    await tab.get_by_role("button", name="解除").click()
    await expect(tab.locator("#released")).to_contain_text("更换套管")
    await expect(tab.locator("#locked")).to_have_count(0)
