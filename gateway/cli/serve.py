"""`station-gateway serve`."""

import asyncio
import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import structlog
import uvloop

from gateway.cli.options import Config, stop_signal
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
    with _reload_signal() as wanted:
        async with serving(settings) as server:
            # A full collection walks every module and schema, and stalls all calls while it does.
            gc.freeze()
            tasks.spawn(Reloader(server, partial(load_settings, config)).run(wanted))
            log.info("listening", url=server.url)
            await stop.wait()
            await tasks.close()
            log.info("draining")
    log.info("stopped")


@contextmanager
def _reload_signal() -> Iterator[asyncio.Event]:
    """Set by SIGHUP, also by one that has waited since the process began. Afterwards the signal is ignored.

    A handler of the event loop's own would end with the loop, and a SIGHUP would then kill the process.
    """
    wanted, loop = asyncio.Event(), asyncio.get_running_loop()
    signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(wanted.set))
    signal.siginterrupt(signal.SIGHUP, False)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])
    try:
        yield wanted
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
