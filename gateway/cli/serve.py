"""`station-gateway serve`."""

import os
from contextlib import AsyncExitStack

import structlog
import uvloop

from gateway.api.server import serving
from gateway.cli.options import Config, stop_signal
from gateway.logs import configure_logs
from gateway.settings import Settings
from gateway.settings_file import BadSettings, load_settings


def serve(config: Config = None) -> None:
    """Run the gateway. SIGTERM lets commands in flight end, then exits."""
    settings = load_settings(config)
    configure_logs(settings.log_level)
    uvloop.run(_serve(settings))


async def _serve(settings: Settings) -> None:
    log, stop = structlog.get_logger(), stop_signal()
    async with AsyncExitStack() as exits:
        try:
            server = await exits.enter_async_context(serving(settings))
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise BadSettings(f"setting listen: cannot listen on {settings.listen}: {cause}") from None
        log.info("listening", url=server.url)
        await stop.wait()
        log.info("draining")
    log.info("stopped")
