"""`station_site`, as a user's tests meet it."""

import logging
import subprocess
import sys
import threading
import tomllib

import pytest
import structlog

from tests.processes import ROOT
from tests.testing.manual import examples

BLOCKING = """
import asyncio, json, math, threading, pytest
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

pytestmark = pytest.mark.station_site(site="East", sim={"robots": 4, "patrol_seconds": math.inf}, commands={"wait": 60})

def post(site, role, path, **body):
    request = Request(f"{site.url}/remoteApi/{path}", json.dumps(body).encode(), {"X-Access-Token": site.tokens[role]})
    try:
        with build_opener(ProxyHandler({})).open(request) as reply:
            return json.load(reply)
    except HTTPError as error:
        with error:
            return json.load(error)

@pytest.mark.station_site(sim={"robots": 6}, commands={"reply_timeout": 60})
def test_it(station_site, capfd):
    sim = station_site.sim
    with build_opener(ProxyHandler({})).open(f"{station_site.url}/health") as reply:
        assert json.load(reply)["site"] == "East"
    assert sorted(station_site.tokens) == ["auditor", "guard", "operator", "reader", "service"]
    assert post(station_site, "reader", "dogPage")["data"]["total"] == 6
    assert sim.options.patrol_seconds == math.inf
    assert post(station_site, "reader", "issue", taskCode="TM-001")["code"] == "FORBIDDEN"
    code = post(station_site, "service", "issue", taskCode="TM-001")["data"]
    assert asyncio.run(sim.arrived("issue")).made == code

    threads = set()
    sim.subscribe(lambda _: threads.add(threading.current_thread().name))
    sim.station.finish(code)
    assert [run.status for run in sim.patrols("TM-001")] == ["1"]
    assert threads == {"station-site_0"}

    station_site.fault("outage")  # It needs the simulator's own event loop.
    assert post(station_site, "service", "dogPage")["code"] == "PLATFORM_UNREACHABLE"
    assert capfd.readouterr() == ("", "")
"""

ASYNC = """
import asyncio, pytest
from gateway.client import Client

{mark}
async def test_it(station_site, tmp_path):
    station_site.fault("hold", "issue")
    async with Client(station_site.url, station_site.tokens["service"]) as gateway:
        call = asyncio.create_task(gateway.command("issue", {{"taskCode": "TM-001"}}))
        assert not (await station_site.sim.arrived("issue")).acted
        station_site.sim.release()
        assert (await call).data == "the wrong code"
"""


def test_the_manuals_example(run_pytest):
    run_pytest(test_rounds=examples()["test_rounds"]).assert_outcomes(passed=2)


def test_a_blocking_test_with_settings_leaves_nothing_behind(run_pytest):
    structlog.reset_defaults()
    handlers = list(logging.root.handlers)
    run_pytest(test_blocking=BLOCKING).assert_outcomes(passed=1)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("station-site")]
    assert logging.root.handlers == handlers and not structlog.is_configured()


@pytest.mark.parametrize(
    ("mark", "options"),
    [
        ("", ()),
        (
            "@pytest.mark.asyncio",
            ("-p", "pytest_asyncio.plugin", "-o", "asyncio_default_fixture_loop_scope=function"),
        ),
    ],
    ids=["alone", "pytest-asyncio"],
)
def test_an_async_test_runs_to_its_last_line_and_a_failure_shows_the_log(run_pytest, mark, options):
    structlog.reset_defaults()
    result = run_pytest(*options, test_async=ASYNC.format(mark=mark))
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E *== 'the wrong code'", "*Captured gateway log*", '*"operation":"issue"*'])


def test_a_mistake_in_the_settings_is_named(run_pytest):
    source = """
        import pytest

        @pytest.mark.station_site(commands={"setle": 1})
        def test_misspelt(station_site): ...

        @pytest.mark.station_site({"commands": {}})
        def test_unnamed(station_site): ...
    """
    result = run_pytest("--tb=line", test_mistakes=source)
    result.assert_outcomes(errors=2)
    result.stdout.fnmatch_lines(["*commands.setle*", "*takes tables by name*"])


def test_loading_it_imports_nothing_that_pytest_has_not():
    [module] = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"][
        "pytest11"
    ].values()
    program = f"import sys, pytest; had = set(sys.modules); import {module}; print(*sorted(sys.modules.keys() - had))"
    imported = subprocess.run(
        [sys.executable, "-c", program], cwd=ROOT, check=True, capture_output=True, text=True
    )
    assert imported.stdout.split() == ["gateway", "gateway.testing", "gateway.testing.plugin"]
