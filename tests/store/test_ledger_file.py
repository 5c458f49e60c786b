"""A ledger that is deleted, replaced, overwritten or put back by other means than `restore`."""

import asyncio
import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from gateway.commands.ports import LedgerUnavailable
from gateway.store import backup
from gateway.store.backup import back_up
from gateway.store.database import _is_open
from gateway.store.tokens import create_token
from policies.rights import Role
from tests.databases import sqlite_only
from tests.processes import Deployment, run_cli
from tests.proof.conftest import assert_whole
from tests.site import HALT, ISSUE, eventually

OTHER = ("issue", {"taskCode": "TM-002"})


def unlink(*patterns):
    return lambda file, _: [each.unlink() for pattern in patterns for each in file.parent.glob(pattern)]


def copy_over(file, older):
    """In another process, since closing the file in this one would drop SQLite's locks."""
    subprocess.run(["cp", older, file], check=True)


MISHAPS = {
    "deleted": unlink("ledger.db"),
    "deleted with its log and lock": unlink("ledger.db*"),
    "its log deleted": unlink("ledger.db-wal"),
    "its lock deleted": unlink("ledger.db.lock"),
    "its folder deleted": lambda file, _: shutil.rmtree(file.parent),
    "renamed": lambda file, _: file.rename(file.with_name("old.db")),
    "replaced by a backup": lambda file, older: older.replace(file),
    "replaced by an empty file": lambda file, _: (file.unlink(), file.touch()),
}


@sqlite_only
@pytest.mark.parametrize("mishap", MISHAPS)
async def test_nothing_is_lost_or_sent_unrecorded_and_service_resumes(site, tmp_path_factory, mishap):
    database, older = site.gateway.database, tmp_path_factory.mktemp("backups") / "older.db"
    await back_up(database, older)
    first = await site.call(*ISSUE, key="first")
    await site.gateway.writer.write()
    MISHAPS[mishap](database.file, older)

    if "lock deleted" not in mishap:
        assert (await site.call(*OTHER, key="second")).code == "LEDGER_UNAVAILABLE"
        assert len(site.sim.arrivals("issue")) == 1
    assert (await site.call(*HALT)).outcome == "succeeded"
    second = await site.until_definite(*OTHER, key="second")
    await asyncio.sleep(11)
    assert database.file.with_name("ledger.db.lock").exists()
    assert len([*database.file.parent.glob("ledger.db.replaced-*")]) == mishap.startswith("replaced")

    await site.restart()
    assert [(await site.call(*ISSUE, key="first")).data, (await site.call(*OTHER, key="second")).data] == [
        first.data,
        second.data,
    ]
    assert len(site.sim.arrivals("issue")) == 2 and len(await site.entries()) == 3


@sqlite_only
async def test_a_ledger_that_is_deleted_just_before_a_shutdown_is_put_back(site):
    first = await site.call(*ISSUE, key="k")
    unlink("ledger.db*")(site.gateway.database.file, None)
    await site.restart()
    assert (await site.call(*ISSUE, key="k")).data == first.data


@sqlite_only
@pytest.mark.parametrize("when", ["serving", "serving after a crash", "down after a crash"])
async def test_a_backup_that_is_copied_over_the_ledger_sends_nothing_twice(tmp_path, database_url, when):
    async with Deployment(tmp_path, database_url, forked=True) as site:
        await run_cli("backup", older := tmp_path / "older", "--config", site.config)
        await (gateway := site.gateway()).start()
        await gateway.call(*ISSUE, key="k")
        await gateway.terminate()  # The log is now in the file.
        await gateway.start()
        if "crash" in when:
            await gateway.kill()
        if when == "serving after a crash":
            await gateway.start()
        await asyncio.to_thread(shutil.copyfile, older, tmp_path / "ledger.db")

        async def is_stopped_for_a_person():
            assert (await gateway.call(*ISSUE, key="k")).code == "LEDGER_UNAVAILABLE"
            health = (await gateway.get("/health")).json
            return health["heldAfterRestore"] or "restore a backup" in (health["ledger"]["detail"] or "")

        for is_restart in (not gateway.is_running, True):
            if is_restart:
                await gateway.kill()
                await gateway.start()
            await eventually(is_stopped_for_a_person)
        assert (await gateway.call(*HALT)).outcome == "succeeded"
        assert len(await site.sim.arrivals("issue")) == 1


@sqlite_only
@pytest.mark.parametrize("log_goes", ["as a read connects", "as a write connects", "by hand"])
async def test_a_copy_that_also_costs_the_ledger_its_log_is_not_put_back_as_whole(
    site, tmp_path_factory, monkeypatch, log_goes
):
    """`cp` first empties the file, and SQLite deletes the log of a file that it finds empty."""
    await back_up(site.gateway.database, older := tmp_path_factory.mktemp("backups") / "older.db")
    await site.call(*ISSUE, key="k")
    await site.gateway.writer.write()
    await site.restart()
    database = site.gateway.database

    if log_goes == "by hand":
        unlink("ledger.db-wal")(database.file, None)
        assert database.watched.needs_mending
    else:

        def connect_as_it_is_emptied(*arguments, connect=sqlite3.connect, **options):
            monkeypatch.setattr(sqlite3, "connect", connect)
            os.truncate(database.file, 0)
            return connect(*arguments, **options)

        await database._disconnect()
        monkeypatch.setattr(sqlite3, "connect", connect_as_it_is_emptied)
        # Not SQLITE_BUSY, nor "does not answer": it has waited for no lock.
        with pytest.raises(LedgerUnavailable, match="another program has written"):
            async with database.reading() if "read" in log_goes else database.transaction():
                pass
        assert not any(map(_is_open, database._opened)), "mending would wait for it"
    copy_over(database.file, older)

    async def is_stopped_for_a_person():
        health = (await site.get("/health")).json
        return health["heldAfterRestore"] or "restore a backup" in (health["ledger"]["detail"] or "")

    for _ in range(2):
        await eventually(is_stopped_for_a_person)
        assert (await site.call(*OTHER, key="new")).code == "LEDGER_UNAVAILABLE"
        await site.call(*ISSUE, key="k")
        await site.stop()
        await site.start()
    assert len(site.sim.arrivals("issue")) == 1


@sqlite_only
async def test_another_programs_checkpoint_costs_only_a_check(site):
    first = await site.call(*ISSUE, key="k")
    await site.gateway.writer.write()
    with closing(sqlite3.connect(site.gateway.database.file)) as other:
        other.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert (await site.until_definite(*ISSUE, key="k")).data == first.data
    assert (await site.until_definite(*OTHER, key="new")).outcome == "succeeded"


@pytest.mark.parametrize("was_bound", [True, False])
async def test_an_older_copy_that_is_put_back_by_other_means_holds_commands(
    start_site, database, tmp_path, was_bound
):
    await create_token(database, "first", Role.READER)
    site = await start_site() if was_bound else None
    await back_up(database, older := tmp_path / "older.db")
    site = site or await start_site()
    await site.call(*ISSUE, key="k")
    cursor = (await site.get("/v1/events")).json["nextCursor"]
    await site.stop()
    async with (
        backup.opened(older) as copy,
        copy.long_transaction() as source,
        database.long_transaction() as sink,
    ):
        await backup.copy_rows(source, sink)

    site.tokens.clear()
    await site.restart()
    assert "restored" in (await site.call(*ISSUE, key="k")).json["detail"]
    assert (await site.get("/v1/events", params={"after": cursor})).status == 410
    await site.post("/v1/restore/acknowledge")
    await site.restart()
    assert (await site.call(*OTHER)).outcome == "succeeded"


@sqlite_only
async def test_with_a_standby_it_is_put_back_unasked_and_survives_a_kill(tmp_path, database_url):
    async with Deployment(tmp_path, database_url, forked=True) as site:
        gateways = site.gateway(), site.gateway()
        for gateway in gateways:
            await gateway.start()
        first = await gateways[0].call(*ISSUE, key="k")
        unlink("ledger.db*")(tmp_path / "ledger.db", None)
        for gateway in gateways:
            await gateway.printed("is whole again")

        async def active():
            return [gateway for gateway in gateways if (await gateway.call(*ISSUE, key="k")).status == 200]

        for _ in gateways:
            [gateway] = await eventually(active)
            assert (await gateway.call(*ISSUE, key="k")).data == first.data
            await gateway.kill()
            gateways = [each for each in gateways if each is not gateway]
        await assert_whole(database_url, arrivals := await site.sim.arrivals("issue"))
        assert len(arrivals) == 1
