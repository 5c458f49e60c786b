"""`python -m MODULE` in a real process that is forked from one with the gateway already imported.

Imports are most of what a short-lived gateway costs. A test of the start itself, of a variable that is read
on import, or of a process's memory needs a new interpreter instead.
"""

import asyncio
import atexit
import contextlib
import multiprocessing
import multiprocessing.forkserver
import os
import runpy
import signal
import sys


class Fork:
    """What the tests use of an `asyncio.subprocess.Process`."""

    def __init__(self, process):
        self._process, self.pid = process, process.pid
        self._ended = asyncio.Event()
        asyncio.get_running_loop().add_reader(process.sentinel, self._reap)
        self.returncode = None

    def _reap(self):
        asyncio.get_running_loop().remove_reader(self._process.sentinel)
        self.returncode = self._process.exitcode
        self._ended.set()

    async def wait(self):
        await self._ended.wait()
        return self.returncode

    def send_signal(self, number):
        if self._process.exitcode is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def fork(module, *arguments, stdout, stderr, cwd, env):
    """Start it. `stdout` and `stderr` are the paths of files to append to."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.preloaded"])
    with contextlib.chdir(cwd):  # Where the first process looks for what it imports.
        multiprocessing.forkserver.ensure_running()
    argv = [module, *map(str, arguments)]
    process = context.Process(target=_run, args=(argv, stdout, stderr, cwd, env), daemon=True)
    process.start()
    return Fork(process)


def _run(argv, stdout, stderr, cwd, env):
    for number, path in enumerate((stdout, stderr), 1):
        with path.open("ab") as file:
            os.dup2(file.fileno(), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = argv
    try:
        runpy.run_module(argv[0], run_name="__main__", alter_sys=True)
    finally:
        atexit._run_exitfuncs()  # multiprocessing leaves without them, and one writes the last log lines.
