"""A second process that takes large replies apart, so that the event loop stays free for stops.

A thread would not do: a parser or a pattern keeps the interpreter's lock until it is done. The standard
library's pool of processes would outlive a gateway that is killed. This one ends when its input does.
"""

import asyncio
import contextlib
import gc
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

from gateway.platform import memory
from gateway.platform.errors import NoMemory

T = TypeVar("T")

SLOW, QUICK = 32 * 1024, 256 * 1024
"""The bytes that Python's own code, and that a parser or a search, can work through without delaying a stop."""
_ENDED = "The process that reads large replies could not finish. The gateway may be short of memory."


class Worker:
    """Runs one pure function at a time. Its process starts when first needed, and again if it has ended."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "worker")
        self.process: subprocess.Popen[bytes] | None = None

    async def take_apart(
        self, function: Callable[..., T], body: bytes, *more: object, inline: int = SLOW
    ) -> T:
        """`function(body, *more)`, which may make objects of all its values. Up to `inline` bytes it runs here."""
        memory.require_for_parsing(body)
        return function(body, *more) if len(body) <= inline else await self._run(function, body, *more)

    async def scan(self, function: Callable[..., T], body: bytes, *more: object) -> T:
        """The same for a function that only searches `body`."""
        if len(body) <= QUICK:
            return function(body, *more)
        memory.require(len(body))
        return await self._run(function, body, *more)

    async def _run(self, function: Callable[..., T], *arguments: object) -> T:
        loop = asyncio.get_running_loop()
        result, error = await loop.run_in_executor(self._thread, self._call, function, arguments)
        if error:
            raise error
        return cast(T, result)

    def _call(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
        """Runs on the thread. `pickle` lets go of the interpreter's lock at each 64 KiB of a pipe."""
        try:
            process = self.process if self.process and self.process.poll() is None else self._start()
            assert process.stdin and process.stdout
            pickle.dump((function, arguments), process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, MemoryError, pickle.UnpicklingError):
            self._end()
            return None, NoMemory(_ENDED)

    def _start(self) -> subprocess.Popen[bytes]:
        self._end()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # A traceback could quote a body.
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,  # Ctrl-C is for the gateway, which then drains.
        )
        memory.children.add(self.process.pid)
        return self.process

    def _end(self) -> None:
        process, self.process = self.process, None
        if process:
            memory.children.discard(process.pid)
            with contextlib.suppress(BrokenPipeError), process:
                process.kill()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        if process := self.process:
            process.kill()  # So that a call under way does not delay the exit.
        self._thread.shutdown()
        self._end()


def _answer(function: Callable[..., Any], arguments: tuple[object, ...]) -> tuple[Any, Exception | None]:
    try:
        return function(*arguments), None
    except MemoryError:
        return None, NoMemory(_ENDED)
    except Exception as error:
        return None, error


def _serve() -> None:
    # systemd can send these to every process, while calls go on.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    gc.set_threshold(50_000)
    while True:
        pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
