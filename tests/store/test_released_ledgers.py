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
from tests.site import ISSUE, PATIENCE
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


async def test_this_format_has_a_ledger_with_every_state_and_table(database, tmp_path):
    """After a change of schema, run `python -m tests.store.make_ledger`."""
    rows = rows_in(unpacked(LEDGERS / f"{await revision(database)}.sqlite.gz", tmp_path / "kept.db"))
    assert {entry["state"] for entry in rows["entries"]} == set(State)
    for name, table in metadata.tables.items():
        assert set(rows[name][0].keys()) == set(table.columns.keys())


@pytest.mark.parametrize("ledger", sorted(LEDGERS.iterdir()), ids=lambda ledger: ledger.name)
async def test_it_opens_whole(empty_database, start_site, tmp_path, ledger):
    file = unpacked(ledger, tmp_path / "kept.db")
    old = rows_in(file)
    if empty_database.file:
        unpacked(ledger, empty_database.file)
        await migrate(empty_database)
    else:
        await restore(empty_database, file)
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
    await asyncio.sleep(PATIENCE)
    assert (await site.call(*ISSUE, key="new")).outcome == "succeeded"
    assert await column(site.gateway.database, holds.c.scope) == []
