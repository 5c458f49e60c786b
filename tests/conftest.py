import contextlib
import io

import pytest

from gateway.logs import configure_logs
from gateway.simulator import Options, Simulator
from tests.databases import fresh_database
from tests.site import Site


@pytest.fixture(autouse=True)
def logs():
    """Everything that the gateway logs during a test. A crash inside it fails the test."""
    stream = io.BytesIO()
    configure_logs("debug", stream)
    yield stream
    crashes = (b'"call failed"', b'"task failed"', b"could not be taken up", b"never retrieved")
    assert not [line for line in stream.getvalue().splitlines() if any(crash in line for crash in crashes)]


@pytest.fixture
def database_url(tmp_path):
    with fresh_database(tmp_path) as url:
        yield url


@pytest.fixture
async def start_site(database_url):
    """`await start_site(sim={...}, commands={...}, ...)`: simulator options, then tables of settings.

    A table may be a function of the simulator. `plugins` replaces the installed confirmers.
    """
    async with contextlib.AsyncExitStack() as exits:

        async def start(sim=None, plugins=None, **settings):
            options = Options(**{"patrol_seconds": float("inf"), **(sim or {})})
            simulator = await exits.enter_async_context(Simulator(options))
            site = Site(simulator, database_url, settings, plugins)
            exits.push_async_callback(site.close)
            await site.start()
            return site

        yield start


@pytest.fixture
async def site(start_site):
    return await start_site()
