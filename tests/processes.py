"""Real gateway and simulator processes on loopback, for tests that kill, freeze or signal them."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from pathlib import Path

import aiohttp
from typer.testing import CliRunner

from gateway.cli import app
from tests.forks import fork
from tests.site import CALLERS, QUICK, Client, eventually, prepare_ledger

ROOT = Path(__file__).parents[1]
CLI = (sys.executable, "-m", "gateway")
STARTUP = 90
"""Seconds that a process gets to start, on a loaded machine."""


async def run_cli(*arguments):
    """Run `station-gateway` on a thread, which spares a second of imports. Its errors are raised, not printed."""
    return await asyncio.to_thread(CliRunner().invoke, app, [*map(str, arguments)], catch_exceptions=False)


class Process:
    """A child that can be started again and again. All that it prints is appended to `output`.

    If `forked`, a plain `python -m ...` is spared its imports: see `tests.forks`.
    """

    def __init__(self, output, forked=False):
        self.output, self._forked = output, forked
        self.child = None
        self._printed_before = 0

    async def spawn(self, *command, env=None):
        clean = {name: value for name, value in os.environ.items() if not name.startswith("STATION_GATEWAY_")}
        with self.output.open("ab") as output:
            self._printed_before = output.tell()
            if self._forked and command[:2] == (sys.executable, "-m"):
                start, command, output = fork, command[2:], self.output
            else:
                start = asyncio.create_subprocess_exec
            self.child = await start(
                *command, stdout=output, stderr=output, cwd=ROOT, env=clean | (env or {})
            )

    def lines(self):
        """The whole lines printed since the last start."""
        with self.output.open("rb") as output:
            output.seek(self._printed_before)
            return output.read().decode().split("\n")[:-1]

    async def printed(self, text):
        """The first line since the last start that holds `text`."""

        def probe():
            running = self.is_running
            line = next((line for line in self.lines() if text in line), None)
            assert line or running, f"it ended with {self.child.returncode}: {self.lines()[-20:]}"
            return line

        return await eventually(probe, STARTUP)

    @property
    def is_running(self):
        return self.child is not None and self.child.returncode is None

    def freeze(self):
        self.child.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.child.send_signal(signal.SIGCONT)

    async def terminate(self):
        """SIGTERM. Returns the exit status."""
        self.child.terminate()
        return await self.child.wait()

    async def kill(self):
        if self.is_running:
            with contextlib.suppress(ProcessLookupError):
                self.child.kill()
            await self.child.wait()


class SimulatorProcess(Process):
    """`station-gateway simulate`, driven through its control routes (docs/simulator.md)."""

    async def start(self, http, options):
        self._http = http
        file = self.output.with_name("simulator.json")
        file.write_text(json.dumps(options))
        await self.spawn(sys.executable, "-m", "gateway.simulator", "--port", "0", "--options", str(file))
        self.url, self.control_url = await self.printed("/web"), await self.printed("/sim")

    async def control(self, method, path, body=None, /, **params):
        async with self._http.request(method, self.control_url + path, json=body, params=params) as response:
            assert response.status == 200, await response.text()
            return await response.json()

    async def fault(self, kind, path=None, **options):
        await self.control("POST", "/faults", {"kind": kind, "path": path, **options})

    async def release(self):
        await self.control("POST", "/release")

    async def arrived(self, path, count=1):
        return await self.control("GET", "/arrived", path=path, count=count)

    async def arrivals(self, path):
        return [arrival for arrival in await self.control("GET", "/log") if arrival["path"] == path]

    async def patrols(self, task_code):
        return await self.control("GET", "/patrols", task_code=task_code)


class GatewayProcess(Process, Client):
    """`station-gateway serve`, and a client for it. Its `url` changes at each start."""

    def __init__(self, output, config, tokens, forked=False):
        Process.__init__(self, output, forked)
        Client.__init__(self)
        self.config, self.tokens = config, tokens

    async def launch(self, cli=CLI, env=None):
        """Start it without waiting. `cli` is what stands for `station-gateway`."""
        await self.spawn(*cli, "serve", "--config", str(self.config), env=env)

    async def start(self, cli=CLI, env=None):
        """Start it, and wait until it listens, as the active instance or as a standby."""
        await self.launch(cli, env)
        self.url = json.loads(await self.printed('"listening"'))["url"]

    async def is_ready(self, timeout=5):
        try:
            async with asyncio.timeout(timeout):
                return (await self.get("/readyz", caller=None)).status == 200
        except (aiohttp.ClientError, TimeoutError):
            return False


class Deployment:
    """`async with Deployment(folder, url, sim={...}, commands={...}) as site`: a simulator, settings and tokens.

    `site.gateway()` gives an instance that is yet to be started. Every process is killed on the way out.
    With `forked=True` each starts in a fraction of the time.
    """

    def __init__(self, folder, database_url, *, sim=None, callers=CALLERS, forked=False, **settings):
        self.folder, self.database_url, self._forked = folder, database_url, forked
        self.config = folder / "gateway.toml"
        self.sim = SimulatorProcess(folder / "simulator.log", forked)
        self.tokens = {}
        self.gateways = []
        self._options = {"patrol_seconds": "inf", **(sim or {})}
        self._callers, self._settings = callers, settings

    async def __aenter__(self):
        async with contextlib.AsyncExitStack() as exits:
            exits.push_async_callback(self._end_processes)
            await self.sim.start(await exits.enter_async_context(aiohttp.ClientSession()), self._options)
            self.configure(**self._settings)
            self.tokens |= await prepare_ledger(self.database_url, self._callers)
            self._exits = exits.pop_all()
        return self

    async def __aexit__(self, *exception):
        await self._exits.aclose()

    def configure(self, **settings):
        """Write the settings file, which counts from the next start or reload."""
        defaults = {
            "platform": {"url": self.sim.url, "access_token": "sim-token"},
            "commands": QUICK,
            "limits": {"rate": 0},
        }
        tables = {name: table | settings.pop(name, {}) for name, table in defaults.items()}
        values = {"listen": "127.0.0.1:0", "database": self.database_url, **tables, **settings}
        write_settings(self.config, values)

    def gateway(self):
        output = self.folder / f"gateway-{len(self.gateways) + 1}.log"
        self.gateways.append(GatewayProcess(output, self.config, self.tokens, self._forked))
        return self.gateways[-1]

    async def _end_processes(self):
        for gateway in self.gateways:
            await gateway.kill()
            await gateway.http.close()
        await self.sim.kill()


def write_settings(file, values):
    file.write_text("".join(f"{name} = {_toml(value)}\n" for name, value in values.items()))


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)} = {_toml(item)}" for name, item in value.items()) + "}"
    return json.dumps(value)
