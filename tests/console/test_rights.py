"""The console as an auditor, a guard and a limited operator find it."""

import asyncio
import re
import time

from policies.rights import Role
from tests.console.support import failed_dispatch, in_doubt, suspend_clearing
from tests.rules.test_lockouts import lock
from tests.site import FORWARD, HALT


def paths(site, method, entry_id):
    routes = [route for route in site.console.routes() if route.method == method]
    found = [re.sub("{.*}", entry_id, route.path).removeprefix("/console") for route in routes]
    found = [path + "?from=2020-01-01" * (path == "/report/page") for path in found]
    return [path for path in found if path not in ("/login", "/logout") and "/static/" not in path]


async def test_an_auditor_sees_every_page_without_a_button_and_can_post_no_form(site, visit):
    await site.add_token("auditor", Role.AUDITOR)
    doubtful = await in_doubt(site)
    cleared = await in_doubt(site, ("controlDog", FORWARD[1] | {"dogCode": "DOG-002"}))
    await site.clear(cleared)
    alerted = await suspend_clearing(site)
    hook = (await site.post("/v1/webhooks", {"url": f"{site.url}/nowhere", "types": ["token.expiring"]})).json
    await site.post("/v1/drives", {"robot": "DOG-003"}, caller="service")
    lockout = await lock(site, "DOG-002")
    site.gateway.instance.restored_at = time.time()
    auditor, before = await visit(site, "auditor"), await site.entries()

    for entry_id in (doubtful, cleared, alerted, hook["id"], lockout["id"]):
        for path in paths(site, "GET", entry_id):
            page = await auditor.get(path)
            is_others = entry_id in path and entry_id in (hook["id"], lockout["id"])
            assert page.status == 200 or (is_others and page.status == 404), path
            assert page.url.path != "/console/login", path
            assert 'class="link error"' not in page.source, path
            assert not re.search(
                r'href="[^"]*/(stop|runs|new|mend|delete|release)[?"](?!lang)', page.source
            ), path
            forms = re.findall(r'(?s)<form[^>]*method="post"(?![^>]*/logout).*?</form>', page.source)
            assert not re.search('<button|type="(checkbox|radio)"', "".join(forms)), path
            assert "/repeat" not in page.source.replace(path, ""), path
        for path in paths(site, "POST", entry_id):
            page = await auditor.post(path, verdict="moot", note="Checked", entry=entry_id)
            assert page.status == 403 and "An auditor reads everything" in page.text, path

    assert await site.entries() == before
    queue = await auditor.get(lang="zh")
    assert doubtful in queue.ids and "审计员" in queue.text and 'id="clearing"' in queue.source
    assert (await auditor.post("/logout")).url.path == "/console/login"


async def test_a_guard_cannot_log_in(site, visit):
    await site.add_token("guard", Role.GUARD)
    guard = await visit(site, None)
    assert "not an operator's or an auditor's" in (await guard.log_in(site.tokens["guard"])).text
    for method in ("GET", "POST"):
        for path in paths(site, method, "0" * 20):
            page = await guard.request(method, path, headers={"X-Access-Token": site.tokens["guard"]})
            assert page.url.path == "/console/login", path


async def test_a_limited_operator_can_send_again_only_for_its_robots(site, visit):
    await site.add_token("south", Role.OPERATOR, robots=("DOG-002",))
    site.fault("outage")
    stop, move, own = [
        (await site.call(operation, body | {"dogCode": robot})).id
        for (operation, body), robot in ((HALT, "DOG-003"), (FORWARD, "DOG-001"), (FORWARD, "DOG-002"))
    ]
    site.sim.end_outage()
    console = await visit(site, "south")
    for entry_id in (stop, move):
        assert 'id="again"' not in (await console.get(f"/entries/{entry_id}")).source
        assert "Your token is limited" in (await console.post(f"/entries/{entry_id}/repeat")).text
    await console.post(f"/entries/{own}/repeat")
    assert [arrival.fields["dogCode"] for arrival in site.sim.arrivals("controlDog")] == ["DOG-002"]


async def test_a_limited_operator_stops_and_cancels_only_for_its_robots(site, visit):
    await site.add_token("south", Role.OPERATOR, robots=("DOG-002",))
    issued, run = await failed_dispatch(site)
    others, own = [
        await in_doubt(site, ("controlDog", FORWARD[1] | {"dogCode": f"DOG-00{n}"})) for n in (1, 2)
    ]
    console, before = await visit(site, "south"), [each for each in site.sim.log if each.changed]
    for path in (f"{others}/stop", f"{issued}/stop", f"{issued}/runs"):
        assert "Your token is limited" in (await console.post(f"/entries/{path}", run=run)).text, path
    assert [each for each in site.sim.log if each.changed] == before
    assert not site.sim.arrivals("batchCancelTask") and len(site.sim.arrivals("controlDog")) == 2
    assert "has accepted it" in (await console.post(f"/entries/{own}/stop")).text


async def test_tokens_are_listed_and_a_login_ends_with_its_token(site, visit):
    limits = {"robots": ("DOG-002",), "operations": ("issue", "drives")}
    await site.add_token("relief", Role.OPERATOR, expires_at=time.time() + 10, **limits)
    console = await visit(site, "relief")
    page = await console.get("/tokens")
    assert re.search(
        r"relief · Operator · \w+ Expires within a week Only these robots: DOG-002 "
        r"Only these operations: issue, drives Expires at .* Last used at .* Never expires · No use is recorded",
        page.text,
    )
    assert "一周内到期" in (await console.get("/tokens", lang="zh")).text
    await asyncio.sleep(10)
    assert (await console.get("/tokens")).url.path == "/console/login"


async def test_no_cache_may_keep_a_page_or_an_export(site, console):
    """A proxy that keeps files by their ending would hand the ledger to anyone."""
    for path in paths(site, "GET", await in_doubt(site)):
        assert (await console.get(path)).headers.get("Cache-Control") == "no-store", path
    assert (await site.get("/v1/ledger.csv")).headers.get("Cache-Control") == "no-store"
