"""The pytest plugin. It is loaded in every run, so the gateway is imported only by a test that uses it.

PYTEST_DONT_REWRITE: it has no assertions, and pytest would warn wherever it is already imported.
"""

import inspect
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from gateway.testing.site import StationSite
    from gateway.testing.trials import Outcome

_UNSETTLED = "station_gateway.unsettled"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "station_site(sim={...}, **tables): the simulator's options and the gateway's settings"
    )


@pytest.fixture
def _station_log(request: pytest.FixtureRequest) -> Iterator[None]:
    """Keeps the gateway's log out of the test's own output, unless the program has set structlog up itself."""
    import structlog

    from gateway.logs import configure_own_logs

    if structlog.is_configured():
        yield
        return
    configure_own_logs("info", lines := io.BytesIO())
    yield
    structlog.reset_defaults()
    request.node.add_report_section("teardown", "gateway log", lines.getvalue().decode())


@pytest.fixture
def station_site(request: pytest.FixtureRequest, _station_log: None) -> Iterator["StationSite"]:
    """A simulated site behind a real gateway: `url`, `tokens` by role, `sim` and `fault()`."""
    from gateway.testing.site import simulated_site

    nearest_last = reversed(list(request.node.iter_markers("station_site")))
    with simulated_site(*(_settings(mark) for mark in nearest_last)) as site:
        yield site


def _settings(mark: pytest.Mark) -> dict[str, Any]:
    if mark.args:
        raise TypeError('station_site takes tables by name, as in station_site(commands={"wait": 1})')
    return dict(mark.kwargs)


@pytest.fixture
def confirmer_trial(request: pytest.FixtureRequest, _station_log: None) -> Callable[[], "Outcome"]:
    """Call it to send one command into one fault, and check the verdict. `every_fault` says which."""
    if not hasattr(request, "param"):
        pytest.fail("confirmer_trial needs @every_fault(...), from gateway.testing.trials", pytrace=False)

    def run() -> "Outcome":
        __tracebackhide__ = True
        trial = request.param
        outcome: Outcome = trial.run()
        if outcome.remark:
            heading = f"{trial.name}, {trial.action}, {outcome.remark}"
            request.node.user_properties.append((_UNSETTLED, (heading, trial.fault)))
        return outcome

    return run


def pytest_pyfunc_call(pyfuncitem: pytest.Function) -> bool | None:
    """Run an `async def` test of a site, if no plugin such as pytest-asyncio or anyio has taken it."""
    test = pyfuncitem.obj
    if "station_site" not in pyfuncitem.fixturenames or not inspect.iscoroutinefunction(test):
        return None
    import asyncio

    wanted = inspect.signature(test).parameters
    asyncio.run(test(**{name: value for name, value in pyfuncitem.funcargs.items() if name in wanted}))
    return True


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    """List the faults that left each confirmer in doubt."""
    faults: dict[str, list[str]] = defaultdict(list)
    for report in (*terminalreporter.getreports("passed"), *terminalreporter.getreports("failed")):
        for name, value in getattr(report, "user_properties", ()):
            if name == _UNSETTLED:
                faults[value[0]].append(value[1])
    if faults:
        terminalreporter.section("what confirmers could not tell")
        for heading, names in sorted(faults.items()):
            terminalreporter.line(f"{heading}: {', '.join(sorted(names))}")
