"""The signals that end a command that keeps running, and that reload a gateway's settings."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager


def stop_signal(*more: signal.Signals) -> asyncio.Event:
    """Set by SIGINT, SIGTERM, and any of `more` that is not ignored, as SIGHUP is under `nohup`."""
    stop = asyncio.Event()
    heeded = [number for number in more if signal.getsignal(number) is not signal.SIG_IGN]
    for number in (signal.SIGINT, signal.SIGTERM, *heeded):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


@contextmanager
def reload_signal() -> Iterator[asyncio.Event]:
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
