import errno
import fcntl
import os

import pytest
from sqlalchemy import make_url, update

from gateway.commands.ports import LedgerUnavailable
from gateway.store.database import Database
from gateway.store.locks import holding, lock_for
from gateway.store.schema import revision
from gateway.store.tables import meta
from tests.databases import postgres_only, sqlite_only
from tests.site import HALT, ISSUE, eventually


async def is_ready(site):
    return (await site.get("/readyz")).status == 200


async def test_the_lock_has_one_holder_and_passes_on(database):
    waiting = lock_for(database)
    try:
        async with holding(database) as held:
            assert not await waiting.acquire()
            assert (held.is_held(), waiting.is_held()) == (True, False)
        await eventually(waiting.acquire)
        assert (held.is_held(), waiting.is_held()) == (False, True)
    finally:
        await waiting.release()


@pytest.mark.real_polling
async def test_a_standby_passes_queries_and_stops_and_takes_over_with_the_keys(start_site):
    standby = await start_site(beside=(active := await start_site()))
    first = await active.call(*ISSUE, key="k")
    assert (await is_ready(active), await is_ready(standby)) == (True, False)
    assert (await standby.call(*ISSUE, key="k")).code == "LEDGER_UNAVAILABLE"
    assert (await standby.call("time")).data
    halt = await standby.call(*HALT)
    assert halt.outcome == "succeeded"

    await active.stop()
    await eventually(lambda: is_ready(standby))
    assert (await standby.call(*ISSUE, key="k")).data == first.data
    assert len(standby.sim.arrivals("issue")) == 1
    await eventually(lambda: standby.entries(state="succeeded", operation="controlDog"))


@postgres_only
async def test_a_silent_holder_gives_up_its_lease_before_the_server_frees_the_lock(database):
    silent, next_ = lock_for(database), lock_for(database)
    try:
        assert await silent.acquire()
        await eventually(next_.acquire)
        assert not silent.is_held()
        with pytest.raises(LedgerUnavailable):
            await silent.keep()
    finally:
        await silent.release()
        await next_.release()


@postgres_only
@pytest.mark.real_time
async def test_a_writer_frozen_in_the_middle_of_a_statement_does_not_hold_up_its_successor(
    database, start_site
):
    """A session that has prepared a statement and not run it is not idle, so no time limit ends it."""
    with pytest.raises(LedgerUnavailable):
        async with database.transaction() as frozen:
            await frozen.execute(update(meta).values(floor_cursor=0))
            driver = (await frozen.get_raw_connection()).driver_connection
            await driver.execute("SET idle_in_transaction_session_timeout = 0; SELECT pg_sleep(1)")
            successor = await start_site()
            assert await is_ready(successor)
    assert (await successor.call(*ISSUE)).outcome == "succeeded"


@postgres_only
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"password": "wrong-password"}, "InvalidPassword"),
        ({"database": "misspelt"}, "InvalidCatalogName"),
        ({"query": {"sslmode": "require"}}, "ConnectionError"),
        ({"query": {"sslmode": "verify-full", "sslrootcert": "/no/such/file"}}, "FileNotFound"),
    ],
)
async def test_a_database_that_refuses_us_is_named_by_its_cause(database_url, change, cause):
    database = Database(make_url(database_url).set(**change).render_as_string(hide_password=False))
    with pytest.raises(LedgerUnavailable, match=cause):
        await revision(database)
    await database.close()


@pytest.mark.parametrize("path", ["/v1/ledger/%00", "/v1/ledger?caller=a%00b", "/v1/webhooks/%00"])
async def test_text_that_postgresql_cannot_hold_is_the_callers_fault(site, path):
    assert (await site.get(path)).status in (400, 404)


@sqlite_only
async def test_a_disk_that_has_no_locks_costs_no_open_file(database, monkeypatch):
    """The instance tries four times a second, and stops need the files."""
    opened = []

    def refuse(descriptor, _):
        opened.append(descriptor)
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with pytest.raises(LedgerUnavailable):
        await lock_for(database).acquire()
    with pytest.raises(OSError, match="Bad file descriptor"):
        os.fstat(*opened)
