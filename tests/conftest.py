import asyncio
import contextlib
import gc
import io
import os
import shutil
import time

import hypothesis
import pytest

from gateway.__main__ import spare_collections
from gateway.logs import configure_logs
from gateway.simulator import Options, Simulator
from gateway.store.ledger_file import LedgerFile
from gateway.testing.virtual_time import poll_seldom
from tests.databases import SERVER, WarmDatabase, fresh_database
from tests.site import Site, prepare_ledger
from tests.virtual_time import VirtualTimeLoop


def pytest_asyncio_loop_factories(item):
    """A test that has a site runs in virtual time, unless it is marked `real_time`."""
    wanted = "start_site" in item.fixturenames or item.get_closest_marker("virtual_time")
    if wanted and not item.get_closest_marker("real_time"):
        return {"virtual": VirtualTimeLoop}
    return {"real": asyncio.new_event_loop}


def pytest_configure():
    spare_collections()
    # How long an example takes says more about the machine than about the code.
    too_slow = hypothesis.HealthCheck.too_slow
    hypothesis.settings.register_profile("untimed", deadline=None, suppress_health_check=[too_slow])
    hypothesis.settings.load_profile("untimed")


def pytest_collection_finish():
    """Spare every later garbage collection the walk through all that the tests have imported."""
    gc.freeze()


@pytest.fixture(autouse=True)
def logs(request):
    """Everything that the gateway logs during a test. A crash inside it fails the test."""
    stream = io.BytesIO()
    configure_logs("debug", stream)
    yield stream
    # A task that failed unheard is logged when it is collected, which should be in its own test.
    request.node.funcargs.clear()  # Or its site would outlive this collection, and be walked a second time.
    gc.collect(1)
    crashes = (b'"call failed"', b'"task failed"', b"could not be taken up", b"never retrieved")
    assert not [line for line in stream.getvalue().splitlines() if any(crash in line for crash in crashes)]


@pytest.fixture
def database_url(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))  # With PostgreSQL, the default `state_dir`.
    with fresh_database(tmp_path) as url:
        yield url


@pytest.fixture(scope="session")
def blank_ledger(tmp_path_factory):
    """A migrated SQLite file and the tokens in it. Copying it costs far less than a migration for each test."""
    file = tmp_path_factory.mktemp("blank") / "ledger.db"
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return file, runner.run(prepare_ledger(f"sqlite:///{file}"))


@pytest.fixture
def slow_polling(request, monkeypatch):
    """In virtual time, polling is seldom. A test of what it finds is marked `real_polling`."""
    if not any(map(request.node.get_closest_marker, ("real_time", "real_polling"))):
        poll_seldom(monkeypatch)


@pytest.fixture
def unsynced(monkeypatch):
    """Nothing waits for the disk. Only a power cut could show the difference."""

    def open_unsynced(file, open_synced=LedgerFile.open):
        open_synced(file)
        if file._anchor:  # The last connection to close, which makes the checkpoint.
            file._anchor.execute("PRAGMA synchronous=OFF")

    monkeypatch.setattr(LedgerFile, "open", open_unsynced)
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
async def start_site(database_url, blank_ledger, tmp_path, slow_polling, monkeypatch, unsynced):
    """`await start_site(sim={...}, commands={...}, ...)`: simulator options, then tables of settings.

    A table may be a function of the simulator. `plugins` replaces the installed confirmers, and `beside` is a
    site whose platform this one shares.
    Settings that are not given have their defaults, but for the rate limit, which is off.
    """
    blank, tokens = blank_ledger
    monkeypatch.setattr("gateway.service.Database", WarmDatabase)
    async with contextlib.AsyncExitStack() as exits:

        async def start(sim=None, plugins=None, beside=None, **settings):
            options = Options(**{"patrol_seconds": float("inf"), "clock": time.time, **(sim or {})})
            simulator = beside.sim if beside else await exits.enter_async_context(Simulator(options))
            site = Site(simulator, database_url, settings, plugins)
            exits.push_async_callback(site.close)
            if not SERVER and not (tmp_path / blank.name).exists():
                shutil.copy(blank, tmp_path)
                site.tokens |= tokens
            await site.start()
            return site

        yield start


@pytest.fixture
async def site(start_site):
    return await start_site()
