import pytest

from gateway.clock import Clock
from gateway.platform.client import Platform
from gateway.settings import LimitSettings, PlatformSettings
from gateway.telemetry import Metrics, Tracing
from tests.platform.script import Script

URL = "http://127.0.0.1:1/web"


@pytest.fixture
def script():
    """All of the platform's answers. No socket is opened: a call without an answer fails."""
    with Script(URL) as script:
        yield script


@pytest.fixture
async def platform(script):
    settings = PlatformSettings(url=URL, app_key="the-app-key", secret_key="the-secret-key")
    platform = Platform(settings, LimitSettings(), Clock(), Tracing(), Metrics())
    yield platform
    await platform.close()
