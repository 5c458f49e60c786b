"""A ledger of each released format opens whole in this release."""

import asyncio
import gzip
import sqlite3
from contextlib import closing

import pytest

from gateway.store.backup import restore
from gateway.store.schema import migrate, revision
from gateway.store.tables import holds, metadata
from policies.states import State
from tests.rules.support import QUIET
from tests.site import ISSUE, PATIENCE, UNRESOLVED
from tests.store.make_ledger import LEDGERS
from tests.store.rows import column, contents


def unpacked(ledger, file):
    file.write_bytes(gzip.decompress(ledger.read_bytes()))
    return file


def rows_in(file):
    with closing(sqlite3.connect(file)) as connection:
        connection.row_factory = sqlite3.Row
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {name: connection.execute(f"SELECT * FROM {name}").fetchall() for (name,) in names}


async def upgraded(database, ledger, file):
    """Bring a kept ledger into an empty database, and return the rows that it had."""
    old = rows_in(unpacked(ledger, file))
    if database.file:
        unpacked(ledger, database.file)
        await migrate(database)
    else:
        await restore(database, file)
    return old


async def test_this_format_has_a_ledger_with_every_state_and_table(database, tmp_path):
    """After a change of schema, run `python -m tests.store.make_ledger`."""
    rows = rows_in(unpacked(LEDGERS / f"{await revision(database)}.sqlite.gz", tmp_path / "kept.db"))
    assert {entry["state"] for entry in rows["entries"]} == set(State)
    for name, table in metadata.tables.items():
        assert set(rows[name][0].keys()) == set(table.columns.keys())


@pytest.mark.parametrize("ledger", sorted(LEDGERS.iterdir()), ids=lambda ledger: ledger.name)
async def test_it_opens_whole(empty_database, start_site, tmp_path, ledger):
    old = await upgraded(empty_database, ledger, tmp_path / "kept.db")
    new = await contents(empty_database)
    assert [name for name in new.keys() & old.keys() if len(new[name]) < len(old[name])] == []

    site = await start_site(plugins={})
    for kept in old["entries"]:
        entry = await site.entry(kept["id"])
        steps = sorted(
            (step["version"], step["state"]) for step in old["steps"] if step["entry_id"] == kept["id"]
        )
        assert [step["state"] for step in entry["history"][: len(steps)]] == [state for _, state in steps]
        assert (entry["operation"], entry["result"]) == (kept["operation"], kept["result"])
    events = (await site.get("/v1/events", params={"limit": 1000})).json["items"]
    assert [event["id"] for event in events[: len(old["events"])]] == [event["id"] for event in old["events"]]
    assert len((await site.get("/v1/webhooks")).json["items"]) == len(old["webhooks"])
    run = (await site.call(*ISSUE, key="succeeded")).data
    assert len((await site.get("/v1/results", params={"taskExecuteCode": run})).json["items"]) == 1
    assert (await site.call(*ISSUE, key="new")).code == "BLOCKED"  # By the one that was being sent.
    assert site.sim.arrivals("issue") == []

    for kept in await site.entries():
        await site.verdict(kept["id"], "moot")
    if not empty_database.file:  # It came in by a restore, which holds commands.
        await site.post("/v1/restore/acknowledge")
    await asyncio.sleep(PATIENCE)
    assert (await site.call(*ISSUE, key="new")).outcome == "succeeded"
    assert await column(site.gateway.database, holds.c.scope) == []


async def test_entries_in_doubt_from_format_0001_wait_for_quiet_after_the_upgrade(
    empty_database, start_site, tmp_path
):
    """However old they are: that format did not record whether the platform was answering meanwhile."""
    await upgraded(empty_database, LEDGERS / "0001.sqlite.gz", tmp_path / "kept.db")
    site = await start_site(plugins={})
    doubts = [entry["id"] for entry in await site.entries() if entry["state"] in UNRESOLVED]
    assert len(doubts) >= 3

    async def verdicts():
        return {(await site.verdict(entry_id, "not_applied")).status for entry_id in doubts}

    await asyncio.sleep(QUIET - 2)
    assert await verdicts() == {409}
    await asyncio.sleep(6)
    assert await verdicts() == {200}
