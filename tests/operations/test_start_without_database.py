"""A gateway that starts while its database is away passes stops and queries, and serves once it is back."""

import asyncio
import contextlib
import os
import sqlite3

import pytest
from typer.testing import CliRunner

from gateway.cli import app
from gateway.commands.ports import LedgerUnavailable
from gateway.logs import configure_logs
from gateway.server import serving
from gateway.simulator import Simulator
from gateway.store import schema
from gateway.store.database import Database
from gateway.store.tokens import revoke_tokens
from tests.databases import SERVER, fresh_database, postgres_only, psql
from tests.operations.test_database_outages import Proxy
from tests.site import HALT, ISSUE, Site, eventually, prepare_ledger
from tests.store.test_schema import next_release


@contextlib.contextmanager
def away(url, sqlite_mode="EXCLUSIVE"):
    """PostgreSQL refuses connections to the database, or another process holds the SQLite file."""
    if SERVER:
        name = url.rpartition("/")[2]
        psql(SERVER, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        yield
        psql(SERVER, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        return
    with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"), isolation_level=None)) as holder:
        holder.execute(f"PRAGMA locking_mode={sqlite_mode}")
        holder.execute("BEGIN EXCLUSIVE")
        yield


@contextlib.asynccontextmanager
async def started(site):
    """Start the stopped site's gateway, which `Site.start` would do with the database's help."""
    async with serving(site.settings) as server:
        site.gateway, site.url = server.gateway, server.url
        yield


async def assert_only_stops_and_queries_pass(site):
    halt, query, refused = await site.call(*HALT), await site.call("time"), await site.call(*ISSUE, key="k")
    assert (halt.outcome, query.status, refused.code) == ("succeeded", 200, "LEDGER_UNAVAILABLE")
    assert [(await site.get(path)).status for path in ("/healthz", "/readyz", "/health")] == [200, 503, 503]
    assert (await site.call(*HALT, caller="reader")).status == 403
    assert (await site.call(*HALT, caller=None, headers={"X-Access-Token": "sgw_other"})).status == 401
    return halt


async def assert_it_serves(site, halt):
    assert (await site.until_definite(*ISSUE, key="k")).outcome == "succeeded"
    assert (await site.get("/readyz")).status == 200
    assert len(site.sim.arrivals("issue")) == 1

    async def is_recorded():
        return halt.id in [entry["id"] for entry in await site.entries(state="succeeded")]

    await eventually(is_recorded)


@pytest.mark.parametrize("sqlite_mode", ["EXCLUSIVE", "NORMAL"], ids=["no reads", "no writes"])
async def test_stops_and_queries_pass_until_the_database_comes(site, database_url, logs, sqlite_mode):
    await site.stop()
    async with contextlib.AsyncExitStack() as running:
        with away(database_url, sqlite_mode):
            await running.enter_async_context(started(site))
            halt = await assert_only_stops_and_queries_pass(site)
            assert "the database" in (await site.call(*ISSUE)).json["detail"]
            assert b"the database" in logs.getvalue()
        await assert_it_serves(site, halt)


@postgres_only
@pytest.mark.parametrize("outage", ["down", "hanging"])
async def test_the_same_when_postgresql_cannot_be_reached(database_url, outage):
    proxy = Proxy(database_url)
    async with Simulator() as sim, contextlib.AsyncExitStack() as exits:
        site = Site(sim, await proxy.start(), {})
        exits.push_async_callback(proxy.close)
        exits.push_async_callback(site.close)
        await site.start()
        await site.stop()
        proxy.become(outage)
        await exits.enter_async_context(started(site))
        halt = await assert_only_stops_and_queries_pass(site)
        proxy.become("up")
        await assert_it_serves(site, halt)


@pytest.mark.virtual_time
async def test_a_database_that_comes_late_is_migrated(database_url):
    async with Simulator() as sim, contextlib.AsyncExitStack() as exits:
        site = Site(sim, database_url, {})
        exits.push_async_callback(site.close)
        with away(database_url):
            await exits.enter_async_context(started(site))
            assert (await site.get("/readyz", caller=None)).status == 503
        await eventually(lambda: not site.gateway.instance.is_standby)
        site.tokens |= await prepare_ledger(database_url)
        assert (await site.call(*ISSUE)).outcome == "succeeded"


@pytest.mark.real_polling
async def test_a_revocation_is_remembered(site, database_url):
    await revoke_tokens(site.gateway.database, "other")
    await asyncio.sleep(2)
    await site.stop()
    with away(database_url):
        async with started(site):
            assert [(await site.call(*HALT, caller=who)).status for who in ("other", "service")] == [401, 200]


@pytest.mark.real_time
async def test_so_is_what_the_command_line_did_while_no_gateway_ran(site, database_url, logs, monkeypatch):
    def cli(*arguments):
        return CliRunner().invoke(app, ["token", *arguments], catch_exceptions=False).stdout.strip()

    await site.stop()
    monkeypatch.setenv("STATION_GATEWAY_DATABASE", database_url)
    site.tokens["new"] = await asyncio.to_thread(cli, "create", "new", "--role", "service")
    await asyncio.to_thread(cli, "revoke", "other")
    configure_logs("debug", logs)
    monkeypatch.setattr("gateway.store.database.PATIENCE", 0.1 if not SERVER else 5)
    with away(database_url):
        async with started(site):
            assert [(await site.call(*HALT, caller=who)).status for who in ("other", "new")] == [401, 200]


async def test_the_copy_is_private_and_holds_no_secret(site):
    file = site.settings.state_file("tokens")
    assert file.stat().st_mode & 0o777 == 0o600
    assert not any(token.rpartition("_")[2] in file.read_text() for token in site.tokens.values())


async def test_another_databases_tokens_do_not_pass(site, tmp_path):
    await site.stop()
    with fresh_database(tmp_path / "other") as url:
        await prepare_ledger(url, {})
        site.settings = site.settings.model_copy(update={"database": url, "state_dir": tmp_path})
        with away(url):
            async with started(site):
                assert (await site.call(*HALT)).status == 401


@pytest.mark.parametrize("damage", ["", "[1]", '{"a": {"id": 1}}', "open to all"])
async def test_a_copy_that_cannot_be_trusted_is_ignored_and_replaced(site, database_url, logs, damage):
    await site.stop()
    file = site.settings.state_file("tokens")
    whole = file.read_bytes()
    file.chmod(0o666) if damage == "open to all" else file.write_text(damage)
    async with contextlib.AsyncExitStack() as running:
        with away(database_url):
            await running.enter_async_context(started(site))
            assert (await site.call(*HALT)).status == 401
        await eventually(lambda: not site.gateway.instance.is_standby)
        await eventually(lambda: (file.read_bytes(), file.stat().st_mode & 0o777) == (whole, 0o600))
    assert b"the copy of the tokens cannot be read" in logs.getvalue()


async def test_a_state_folder_that_cannot_be_written_is_named_once_and_holds_nothing_up(start_site, logs):
    site = await start_site(state_dir=f"{os.devnull}/state")
    await asyncio.sleep(10)
    assert (await site.call(*ISSUE)).outcome == "succeeded"
    assert logs.getvalue().count(b"check the setting state_dir") == 1


async def test_a_newer_schema_ends_the_start_or_is_named_once_it_can_be_seen(
    site, database_url, tmp_path, logs
):
    await site.stop()
    database = Database(database_url)
    await schema.migrate(database, next_release(tmp_path, await schema.revision(database)))
    await database.close()
    with pytest.raises(LedgerUnavailable, match="newer than this release"):
        await site.start()
    async with contextlib.AsyncExitStack() as running:
        with away(database_url):
            await running.enter_async_context(started(site))
        await eventually(lambda: b"newer than this release" in logs.getvalue())
        assert "newer than this release" in (await site.get("/health")).json["ledger"]["detail"]
        assert (await site.call(*HALT)).outcome == "succeeded"


async def test_a_missing_extra_ends_the_start(site, monkeypatch):
    await site.stop()
    monkeypatch.setattr("gateway.store.database.find_spec", lambda _: None)
    site.settings = site.settings.model_copy(update={"database": "postgresql://127.0.0.1:1/ledger"})
    with pytest.raises(LedgerUnavailable, match='needs the extra "postgres"'):
        await site.start()
