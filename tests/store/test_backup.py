import asyncio
import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import bindparam, delete, insert

from gateway.commands.ports import LedgerUnavailable, Note
from gateway.store import backup
from gateway.store.backup import back_up
from gateway.store.bindings import verify
from gateway.store.database import Database
from gateway.store.entry_rows import rows_of
from gateway.store.restore import restore
from gateway.store.schema import migrate, revision
from gateway.store.tables import entries, meta, requests, robots
from gateway.store.tokens import create_token, read_tokens, revoke_tokens
from policies.rights import Role
from tests.databases import fresh_database, sqlite_only
from tests.rules.support import CANCEL_CHARGE, CHARGE
from tests.rules.test_lockouts import in_force, lock, release
from tests.site import FORWARD, HALT, ISSUE, eventually
from tests.store.rows import column, contents, entry, opening
from tests.store.test_schema import next_release

SOUTH = ("issue", {"taskCode": "TM-002"})
SOUTH_STEP = (FORWARD[0], FORWARD[1] | {"dogCode": "DOG-002"})


@pytest.fixture
def file(tmp_path):
    return tmp_path / "back up?#%41.db"


def ask(file, query):
    with closing(sqlite3.connect(file)) as connection:
        return [value for (value,) in connection.execute(query)]


async def test_a_backup_made_while_serving_is_one_moment_of_the_ledger(site, database, file):
    answered = []

    async def halt_for_ever():
        while True:
            answered.append((await site.call(*HALT)).id)

    callers = [asyncio.create_task(halt_for_ever()) for _ in range(4)]
    await eventually(lambda: len(answered) > 20)
    before = set(await column(database, entries.c.id))
    await back_up(database, file)
    for caller in callers:
        assert caller.cancel()
    assert before <= set(ask(file, "SELECT id FROM entries"))
    assert ask(file, "SELECT sum(version - 1) FROM entries") == ask(file, "SELECT count(*) FROM steps")
    assert ask(file, "SELECT last_cursor FROM meta") == ask(file, "SELECT count(*) FROM events")
    assert file.stat().st_mode & 0o777 == 0o600
    assert [path.name for path in file.parent.iterdir() if "back" in path.name] == [file.name]


async def test_after_a_restore_only_stops_pass_until_an_operator_acknowledges(site, database, file):
    first = await site.call(*ISSUE, key="before")
    await site.gateway.writer.write()  # That its caller was answered is recorded just after the answer.
    await back_up(database, file)
    newer = await site.call(*ISSUE, key="after")
    await site.stop()
    kept = (await restore(database, file)).kept
    assert ask(kept, "SELECT id FROM entries ORDER BY id") == [first.id, newer.id]

    await site.start()
    await site.restart()
    assert [each["id"] for each in await site.entries()] == [newer.id, first.id]
    assert (await site.call(*ISSUE, key="new")).code == "LEDGER_UNAVAILABLE"
    assert (await site.call(*ISSUE, key="before")).data == first.data
    assert (await site.call(*HALT)).outcome == "succeeded"
    assert (await site.get("/health")).json["heldAfterRestore"]
    assert (await site.post("/v1/restore/acknowledge", caller="service")).status == 403
    assert len(site.sim.arrivals("issue")) == 2

    assert (await site.post("/v1/restore/acknowledge")).status == 204
    await site.restart()
    assert (await site.call(*ISSUE, key="new")).outcome == "succeeded"


async def test_what_the_replaced_ledger_knew_still_prevents_a_repeat(site, database, file):
    site.fault("drop_before", "issue")
    await site.reaches((await site.call(*ISSUE, key="repeated")).id, "not_applied")
    await site.reaches(await site.lose("drop_before", *CHARGE, key="stopped"), "needs_review", within=400)
    await back_up(database, file)
    repeated, newer = await site.call(*ISSUE, key="repeated"), await site.call(*SOUTH, key="newer")
    before_the_stop = time.time() - 1
    await site.call(*CANCEL_CHARGE)
    site.fault("drop_before", "controlDog")
    await site.call(*SOUTH_STEP, key="in doubt")
    await site.stop()
    assert (await restore(database, file)).forgotten is None

    await site.restart()
    await site.post("/v1/restore/acknowledge")
    sent = len(site.sim.arrivals("issue")), len(site.sim.arrivals("chargeCtrl"))
    assert (await site.call(*ISSUE, key="repeated")).data == repeated.data
    assert (await site.call(*SOUTH, key="newer")).data == newer.data
    assert (await site.call(*CHARGE, key="stopped")).code == "SUPERSEDED"
    age = {"First-Try-Age": str(time.time() - before_the_stop)}
    assert (await site.call(*CHARGE, key="unseen", headers=age)).code == "SUPERSEDED"
    assert (await site.call(*SOUTH_STEP, key="next")).code == "BLOCKED"
    assert (len(site.sim.arrivals("issue")), len(site.sim.arrivals("chargeCtrl"))) == sent


async def test_what_an_entry_gained_or_lost_without_a_step_is_carried_over(database, writer, file):
    same, noted, asked, lost = kept = [entry(ISSUE, key=key, state="succeeded") for key in "abcd"]
    await writer.write(opening(*kept))
    await back_up(database, file)
    await writer.write(
        [
            *rows_of(Note(noted.id, "answered", not noted.answered)),
            (insert(requests), {"entry_id": asked.id, "request_id": "later"}),
            (delete(robots).where(robots.c.entry_id == bindparam("lost")), {"lost": lost.id}),
        ]
    )
    before = await contents(database)
    await restore(database, file)
    after = await contents(database)
    assert {name for name in before if before[name] != after[name]} == {"meta", "events"}
    assert await column(database, robots.c.entry_id) == [same.id, noted.id, asked.id]


@sqlite_only
async def test_the_keys_that_a_later_releases_ledger_has_are_refused_after_going_back(
    site, database, file, tmp_path
):
    await back_up(database, file)
    await site.call(*ISSUE, key="k")
    await site.stop()
    await migrate(database, next_release(tmp_path, await revision(database)))
    assert "newer than this release" in (await restore(database, file)).forgotten
    await site.restart()
    assert (await site.call(*ISSUE, key="k")).code == "IDEMPOTENCY_KEY_EXPIRED"


async def test_a_cursor_from_after_the_backup_is_gone_however_the_log_grows(site, database, file):
    async def after(cursor):
        return await site.get("/v1/events", params={"after": cursor})

    await site.call(*HALT)
    older = (await site.get("/v1/events")).json["nextCursor"]
    await back_up(database, file)
    for _ in range(2):  # The second time, the cursor is from beyond the first restore's jump.
        await site.call(*HALT)
        newer = (await after(older)).json["nextCursor"]
        await site.stop()
        await restore(database, file)
        await site.start()
        for _ in range(8):
            await site.call(*HALT)
        assert (await after(newer)).status == 410
        assert "restored from a backup" in [
            event["data"].get("detail") for event in (await after(older)).json["items"]
        ]


async def test_tokens_stay_as_they_were_just_before_the_restore(site, database, file):
    await back_up(database, file)
    await revoke_tokens(database, "other")
    site.tokens["new"] = await create_token(database, "new", Role.READER)
    await site.stop()
    assert (await restore(database, file)).unchecked == []
    await site.start()
    assert [(await site.call("time", caller=name)).status for name in ("other", "new", "service")] == [
        401,
        200,
        200,
    ]


async def test_a_restore_into_an_empty_database_has_every_row_and_names_the_tokens_it_cannot_check(
    site, database, file, tmp_path
):
    await site.lose("drop_before", *HALT)
    await site.call(*ISSUE)
    await revoke_tokens(database, "other")
    await site.stop()
    await back_up(database, file)
    with fresh_database(tmp_path / "elsewhere") as url:
        empty = Database(url)
        restored = await restore(empty, file)
        old, new = await contents(database), await contents(empty)
        await empty.close()
    assert restored.kept is None
    assert {token.caller for token in restored.unchecked} == {"service", "operator", "reader"}
    assert {name for name in old if old[name] != new[name]} == {"meta", "events"}
    assert set(old["events"]) < set(new["events"])


async def test_a_restore_is_refused_while_a_gateway_has_the_ledger(site, database, file):
    await back_up(database, file)
    with pytest.raises(LedgerUnavailable, match="a gateway is using"):
        await restore(database, file)
    assert (await site.call(*ISSUE)).outcome == "succeeded"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda file: file.unlink(), "cannot read"),
        (lambda file: file.write_text("a note, and no backup " * 100), "not a backup"),
        (lambda file: file.write_bytes(file.read_bytes()[:20_000]), "damaged"),
        (lambda file: file.write_bytes(b""), "holds no ledger"),
        (lambda file: ask(file, "DROP TABLE alembic_version"), "holds no ledger"),
    ],
)
async def test_a_bad_backup_is_refused_and_nothing_changes(database, file, spoil, cause):
    await back_up(database, file)
    spoil(file)
    before = await contents(database)
    with pytest.raises(LedgerUnavailable, match=cause):
        await restore(database, file)
    assert await contents(database) == before


async def test_a_backup_overwrites_nothing_and_needs_a_ledger_and_a_folder(empty_database, file):
    with pytest.raises(LedgerUnavailable, match="holds no ledger"):
        await back_up(empty_database, file)
    await migrate(empty_database)
    with pytest.raises(LedgerUnavailable, match="cannot write in"):
        await back_up(empty_database, file / "no" / "folder")
    file.write_text("precious")
    with pytest.raises(LedgerUnavailable, match="exists already"):
        await back_up(empty_database, file)
    assert file.read_text() == "precious"


@sqlite_only
async def test_a_damaged_ledger_is_not_backed_up_and_is_kept_when_it_is_replaced(database, file):
    await create_token(database, "early", Role.READER)
    await back_up(database, file)
    await database.close()
    whole = database.file.read_bytes()
    damaged = whole[:-8192] + b"\xff" * 8192
    database.file.write_bytes(damaged)
    with pytest.raises(LedgerUnavailable, match="damaged"):
        await back_up(database, file.with_name("second"))
    await database.close()
    restored = await restore(database, file)
    assert restored.kept.read_bytes() == damaged
    assert [token.caller for token in restored.unchecked] == ["early"]
    assert await column(database, meta.c.restored_at) != [None]


@sqlite_only
@pytest.mark.parametrize("spoilt", ["steps", "entries", "lockouts"])
async def test_a_restore_keeps_the_lockouts_that_a_damaged_ledger_still_shows(site, database, file, spoilt):
    early = await lock(site, "DOG-002")
    await back_up(database, file)
    await release(site, await lock(site, "DOG-003"))
    late = await lock(site)
    await site.call(*HALT)
    await site.stop()
    await database.close()
    site.settings.state_file("lockouts").unlink()  # As on another machine.
    [size] = ask(database.file, "PRAGMA page_size")
    [page] = ask(database.file, f"SELECT rootpage FROM sqlite_master WHERE name = '{spoilt}'")
    with database.file.open("r+b") as ledger:
        ledger.seek((page - 1) * size)
        ledger.write(b"\xff" * size)
    assert (await restore(database, file)).forgotten
    await site.start()
    await site.post("/v1/restore/acknowledge")
    assert await in_force(site) == [*([] if spoilt == "lockouts" else [late["id"]]), early["id"]]
    assert (await site.call(*FORWARD)).status == (200 if spoilt == "lockouts" else 409)


@sqlite_only
async def test_a_restore_undoes_an_upgrade(database, tmp_path):
    old = await revision(database)
    await migrate(database, next_release(tmp_path, old))
    await restore(database, tmp_path / f"ledger.db.before-upgrade-from-{old}")
    assert await revision(database) == old


async def test_a_restore_over_an_older_ledger_takes_nothing_back_and_warns(site, database, file, tmp_path):
    lost = await site.lose("drop_before", *FORWARD)
    await site.reaches(lost, "needs_review")
    await back_up(database, tmp_path / "older.db")
    await site.verdict(lost, "applied")
    await revoke_tokens(database, "other")
    await site.stop()
    await back_up(database, file)
    async with backup.opened(tmp_path / "older.db") as older:
        assert "may lack some" in (await restore(older, file)).forgotten
        assert await column(older, entries.c.state) == ["applied"]
        assert [token.caller for token in (await read_tokens(older)).values() if token.revoked_at] == [
            "other"
        ]


async def test_a_restore_over_a_ledger_that_was_made_after_the_loss_warns(site, database, file, tmp_path):
    await back_up(database, file)
    async with backup.opened(tmp_path / "new.db") as new:
        await migrate(new)
        await verify(new, site.settings.binding)
        assert "may lack some" in (await restore(new, file)).forgotten
