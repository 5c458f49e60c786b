"""A ledger of each released format opens whole in this release."""

import asyncio
import gzip
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import text
from standardwebhooks import Webhook

from gateway.events.keys import Key
from gateway.store import backup
from gateway.store.bindings import rebind
from gateway.store.restore import restore
from gateway.store.schema import migrate, revision, upgrade
from gateway.store.tables import holds, metadata, tokens
from gateway.store.tokens import digest_of
from gateway.store.webhooks import read_webhooks
from policies.custody import UNKNOWN_SITE
from policies.states import State
from tests.api.test_as_written import ROUND, SHORT_ROUND, SPELLINGS
from tests.events.support import Receiver, alarms, web_server
from tests.processes import ROOT
from tests.rules.support import QUIET
from tests.site import ISSUE, PATIENCE, UNRESOLVED, eventually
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


async def serve(start_site, database):
    """A gateway on a kept ledger, whose own platform is long gone."""
    site = await start_site(plugins={})
    await eventually(lambda: site.gateway.links["ledger"].status != "connecting")
    if site.gateway.database.refusal:
        await rebind(database, site.settings.binding, "a test")
        await site.restart()
    return site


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

    site = await serve(start_site, empty_database)
    for kept in old["entries"]:
        entry = await site.entry(kept["id"])
        steps = sorted(
            (step["version"], step["state"]) for step in old["steps"] if step["entry_id"] == kept["id"]
        )
        assert [(version, entry["history"][version - 1]["state"]) for version, _ in steps] == steps
        assert (entry["operation"], entry["result"]) == (kept["operation"], kept["result"])
    events = (await site.get("/v1/events", params={"limit": 1000})).json["items"]
    assert [event["id"] for event in events[: len(old["events"])]] == [event["id"] for event in old["events"]]
    rest = await site.get("/v1/events", params={"after": old["events"][2]["cursor"], "limit": 1})
    assert [event["id"] for event in rest.json["items"]] == [old["events"][3]["id"]]
    assert {kept["id"] for kept in old["entries"] if "TM-001" in kept["request"]} <= {
        entry["id"] for entry in await site.entries(robot="DOG-001")
    }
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


async def in_format_0001(database, file):
    """Put that ledger into an empty database as it is."""
    unpacked(LEDGERS / "0001.sqlite.gz", database.file or file)
    if not database.file:
        await upgrade(database, "0001")
        async with (
            backup.opened(file) as kept,
            kept.long_transaction() as source,
            database.long_transaction() as sink,
        ):
            await backup.copy_rows(source, sink)


async def test_the_migration_can_be_killed_at_each_step_and_run_again(empty_database, database_url, tmp_path):
    await in_format_0001(empty_database, tmp_path / "kept.db")
    every = 1 if os.getenv("TEST_EVERY_KILL") else 10
    command = [sys.executable, "-m", "tests.store.killed_migration", database_url, str(every)]
    done = await asyncio.to_thread(subprocess.run, command, cwd=ROOT, check=True, stdout=subprocess.PIPE)
    assert (int(done.stdout) - 1) * every >= 30
    async with backup.opened(unpacked(LEDGERS / "0001.sqlite.gz", tmp_path / "unhurt.db")) as unhurt:
        await migrate(unhurt)
        assert await contents(empty_database) == await contents(unhurt)


async def test_tokens_and_webhooks_of_format_0001_still_work(empty_database, start_site, tmp_path):
    """The kept ledger has no secrets, so this one's are made in that format."""
    await in_format_0001(empty_database, tmp_path / "kept.db")
    token = "sgw_old"
    row = {"id": "old", "digest": digest_of(token), "caller": "service", "role": "service"}
    async with empty_database.transaction() as connection:
        made = text("INSERT INTO tokens VALUES (:id, :digest, :caller, :role, FALSE, 1, NULL)")
        await connection.execute(made, row)
    site = await start_site(plugins={})
    site.tokens["service"] = token
    assert (await site.call(*ISSUE, key="succeeded")).data.startswith("TE-")
    assert site.gateway.permits.of(site.gateway.tokens.by_id("old")) is None  # It has no limits.
    [webhook] = (await site.get("/v1/webhooks")).json["items"]
    [stored] = await read_webhooks(empty_database)
    assert (webhook["format"], stored.sealed_path, stored.told_entries) == ("standard", None, [])
    assert stored.secret_ids == [webhook["id"]]  # Its secret was derived from its id, and stays the same.
    assert (webhook["types"], (await site.request("DELETE", f"/v1/webhooks/{webhook['id']}")).status) == (
        ["robot.alarm"],
        204,
    )


async def test_a_webhook_of_format_0001_is_delivered_to_as_before(empty_database, start_site, tmp_path):
    await in_format_0001(empty_database, tmp_path / "kept.db")
    key, receiver = Key(b"k" * 32), Receiver()
    async with web_server(receiver.handle) as url:
        async with empty_database.transaction() as connection:
            await connection.execute(text("DELETE FROM message_ids"))  # The tests' own begin at 1 again.
            hook_id = await connection.scalar(
                text(
                    "UPDATE webhooks SET url = :url, sealed_query = :query, key_id = :key, status = 'ready',"
                    " next_try_at = NULL, cursor = (SELECT max(cursor) FROM events) RETURNING id"
                ),
                {"url": f"{url}/in", "query": key.seal("a=1"), "key": key.id},
            )
        await alarms(await start_site(plugins={}, webhooks={"secret_key": "k" * 32}), [1])
        [delivery] = await eventually(lambda: receiver.deliveries)
    assert delivery.path == "/in?a=1"
    assert Webhook(key.secret(hook_id)).verify(delivery.body, delivery.headers)["type"] == "robot.alarm"


async def test_a_backup_of_format_0001_does_not_pass_for_the_site_that_it_is_restored_at(
    site, database, tmp_path
):
    await site.stop()
    restored = await restore(database, unpacked(LEDGERS / "0001.sqlite.gz", tmp_path / "theirs.db"))
    assert restored.binding == UNKNOWN_SITE
    await site.start()
    assert "rebind" in (await site.call(*ISSUE, key="succeeded")).json["detail"]


@pytest.mark.parametrize(
    ("path", "written", "stored"),
    [
        *SPELLINGS[:4],
        (
            "onlySaveTaskModel",
            ROUND | {"cycleWeek": "1,1", "cycleEndTime": "2026-03-02"},
            SHORT_ROUND | {"cycleWeek": "1", "cycleEndTime": "2026-03-02 00:00:00"},
        ),
    ],
)
async def test_a_key_from_format_0001_replays_the_body_that_was_rewritten(
    empty_database, start_site, tmp_path, path, written, stored
):
    file = unpacked(LEDGERS / "0001.sqlite.gz", tmp_path / "edited.db")
    [kept] = (entry for entry in rows_in(file)["entries"] if entry["key"] == "succeeded")
    with closing(sqlite3.connect(file)) as connection, connection:
        edit = "UPDATE entries SET operation = ?, request = ? WHERE id = ?"
        connection.execute(edit, (path, json.dumps(stored), kept["id"]))
    (ledger := tmp_path / "edited.gz").write_bytes(gzip.compress(file.read_bytes()))
    await upgraded(empty_database, ledger, tmp_path / "kept.db")

    site = await serve(start_site, empty_database)
    again = await site.call(path, written, key="succeeded")
    assert (again.id, again.headers["Idempotent-Replayed"]) == (kept["id"], "true")
    assert site.sim.arrivals(path) == []


async def test_a_ledger_of_format_0001_can_be_replaced_before_it_is_migrated(empty_database, tmp_path):
    await in_format_0001(empty_database, tmp_path / "kept.db")
    await backup.back_up(empty_database, file := tmp_path / "backup.db")
    async with empty_database.transaction() as connection:
        await connection.execute(text("UPDATE tokens SET revoked_at = 7"))
    restored = await restore(empty_database, file)
    assert (restored.forgotten, restored.unchecked) == (None, [])
    assert None not in await column(empty_database, tokens.c.revoked_at)
