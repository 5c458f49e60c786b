"""`station-gateway serve`."""

import gc
from functools import partial
from pathlib import Path

import structlog
import uvloop

from gateway.cli.options import Config
from gateway.cli.signals import reload_signal, stop_signal
from gateway.logs import configure_logs
from gateway.reload import Reloader
from gateway.server import serving
from gateway.settings import Settings
from gateway.settings_file import load_settings
from gateway.tasks import Tasks


def serve(config: Config = None) -> None:
    """Run the gateway. SIGHUP reloads its settings. SIGTERM lets commands in flight end, then exits."""
    settings = load_settings(config)
    configure_logs(settings.log_level)
    uvloop.run(_serve(settings, config))


async def _serve(settings: Settings, config: Path | None) -> None:
    log, stop, tasks = structlog.get_logger(), stop_signal(), Tasks()
    with reload_signal() as wanted:
        async with serving(settings) as server:
            # A full collection walks every module and schema, and stalls all calls while it does.
            gc.freeze()
            tasks.spawn(Reloader(server, partial(load_settings, config)).run(wanted))
            log.info("listening", url=server.url)
            await stop.wait()
            await tasks.close()
            log.info("draining")
    log.info("stopped")
