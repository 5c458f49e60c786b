import pytest

import gateway.testing.site
import gateway.testing.trials  # noqa: F401 - pytester would import them anew for each run.


@pytest.fixture
def run_pytest(pytester, monkeypatch):
    """Runs a user's tests with the plugin and no other, whether or not its entry point is installed."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def run(*arguments, **files):
        pytester.makepyfile(**files)
        return pytester.runpytest(
            "-p", "gateway.testing.plugin", "--strict-markers", "-W", "error", *arguments
        )

    return run
