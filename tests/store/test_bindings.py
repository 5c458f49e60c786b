"""A ledger speaks only for the site that it belongs to."""

import asyncio

import pytest

from gateway.commands.ports import LedgerUnavailable
from gateway.store.backup import back_up
from gateway.store.bindings import rebind
from gateway.store.database import Database
from gateway.store.restore import restore
from gateway.store.tables import bindings, entries
from tests.processes import run_cli
from tests.site import HALT, ISSUE, Site, eventually
from tests.store.rows import column, contents


async def other_site(start_site, first, **settings):
    """A gateway for a second platform, which names the same database."""
    second = await start_site(**settings)
    second.tokens = first.tokens
    return second


@pytest.mark.real_polling
@pytest.mark.parametrize("first_is_serving", [True, False])
async def test_another_sites_gateway_passes_queries_and_stops_and_leaves_the_ledger_alone(
    start_site, database, first_is_serving
):
    first = await start_site()
    await first.call(*ISSUE, key="k")
    await asyncio.sleep(5)  # Its run has been found.
    if not first_is_serving:
        await first.stop()
    before = await contents(database) | {"tokens": None}
    second = await other_site(start_site, first)

    refusal = await second.call(*ISSUE, key="k")
    assert refusal.code == "LEDGER_UNAVAILABLE"
    assert all(words in refusal.json["detail"] for words in (first.sim.url, second.sim.url, "rebind"))
    assert (await second.call("time")).data and (await second.call(*HALT)).outcome == "succeeded"
    for path in ("/v1/ledger", "/v1/events", "/v1/webhooks", "/v1/results?taskExecuteCode=TE-1"):
        assert (await second.get(path)).code == "LEDGER_UNAVAILABLE"
    assert first.sim.url in (await second.get("/health")).json["ledger"]["detail"]
    await asyncio.sleep(5)
    assert await contents(database) | {"tokens": None} == before

    await first.restart()
    await asyncio.sleep(5)
    assert [entry["operation"] for entry in await first.entries()] == ["issue"]
    assert second.sim.arrivals("issue") == []


@pytest.mark.parametrize(
    ("then", "now", "outcome"),
    [("East", "West", 503), ("East", " EAST ", 200), (None, "East", 200), ("East", None, 200)],
)
async def test_two_names_tell_apart_two_sites_with_one_address(start_site, then, now, outcome):
    await (site := await start_site(site=then)).stop()
    assert (await (await start_site(beside=site, site=now)).call(*ISSUE)).status == outcome


async def test_a_name_that_is_given_later_counts_from_then_on(start_site):
    await (site := await start_site()).stop()
    await (await start_site(beside=site, site="East")).stop()
    west = await start_site(beside=site, site="West")
    assert ((await west.call(*ISSUE)).code, (await west.call(*HALT)).status) == ("LEDGER_UNAVAILABLE", 200)
    east = await start_site(beside=site, site="East")
    await asyncio.sleep(5)
    assert await east.entries() == []


async def test_another_spelling_of_the_address_is_the_same_platform(site, start_site):
    await site.stop()
    again = await start_site(
        beside=site, platform={"url": f" {site.sim.url.replace('http', 'HTTP')}/remoteApi/ "}
    )
    assert (await again.call(*ISSUE)).outcome == "succeeded"


@pytest.mark.real_time
async def test_rebind_accepts_a_move_keeps_the_keys_and_is_recorded(
    start_site, database, database_url, tmp_path
):
    old = await start_site()
    first = await old.call(*ISSUE, key="k")
    moved = await other_site(start_site, old, site="East")
    stop = await moved.call(*HALT)
    with pytest.raises(LedgerUnavailable, match="stop that first"):
        await rebind(database, moved.settings.binding, "someone")
    await old.stop()

    (config := tmp_path / "moved.toml").write_text(
        f'site = "East"\ndatabase = "{database_url}"\n[platform]\nurl = "{moved.sim.url}"\naccess_token = "t"'
    )
    assert f"It belonged to {old.sim.url}" in (await run_cli("rebind", "--config", config)).output
    assert (await moved.until_definite(*ISSUE, key="k")).data == first.data
    assert "already belongs" in (await run_cli("rebind", "--config", config)).output

    async def stop_is_recorded():
        return stop.id in await column(database, entries.c.id)

    await eventually(stop_is_recorded)
    assert await column(database, bindings.c.platform) == sorted([old.sim.url, moved.sim.url])
    details = [event["data"].get("detail") or "" for event in (await moved.get("/v1/events")).json["items"]]
    assert any(f"to {moved.sim.url} (East), from {old.sim.url}" in detail for detail in details)


async def test_another_sites_backup_is_refused_and_undoing_that_restore_mixes_nothing(
    site, database, tmp_path
):
    own = await site.call(*ISSUE, key="own")
    await site.stop()
    async with type(site.sim)() as sim:
        abroad = Site(sim, url := f"sqlite:///{tmp_path}/abroad/ledger.db", {"site": "West"})
        await abroad.start()
        await abroad.call(*ISSUE, key="theirs")
        await abroad.close()
        await back_up(theirs := Database(url), tmp_path / "theirs.db")
        await theirs.close()

    restored = await restore(database, tmp_path / "theirs.db")
    assert (restored.binding.site, restored.forgotten) == (
        "West",
        "the ledger that it replaced is another site's",
    )
    await site.start()
    assert "(West)" in (await site.call(*ISSUE, key="theirs")).json["detail"]
    await site.stop()
    await restore(database, restored.kept)
    assert await column(database, entries.c.id) == [own.id]
