"""`station-gateway serve`."""

import gc

import structlog
import uvloop

from gateway.cli.options import Config, stop_signal
from gateway.logs import configure_logs
from gateway.server import serving
from gateway.settings import Settings
from gateway.settings_file import load_settings


def serve(config: Config = None) -> None:
    """Run the gateway. SIGTERM lets commands in flight end, then exits."""
    settings = load_settings(config)
    configure_logs(settings.log_level)
    uvloop.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    log, stop = structlog.get_logger(), stop_signal()
    async with serving(settings) as server:
        # A full collection walks every module and schema, and stalls all calls while it does.
        gc.freeze()
        log.info("listening", url=server.url)
        await stop.wait()
        log.info("draining")
    log.info("stopped")
