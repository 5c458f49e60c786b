"""Servers on loopback for one benchmark run. What is measured gets one core, and the load another."""

import os
import resource
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from benchmarks.peers import proxies

ROOT = Path(__file__).parents[1]
_CORES = sorted(os.sched_getaffinity(0))
MEASURED, LOAD = _CORES[0], _CORES[-1]
_GATEWAY = (sys.executable, "-m", "gateway")
_RELEASE = "420e11d"


@dataclass(frozen=True)
class Server:
    url: str
    process: psutil.Process
    token: str = "sim-token"

    @property
    def headers(self) -> dict[str, str]:
        return {"X-Access-Token": self.token}

    def cpu_seconds(self) -> float:
        """What it has used so far, with the processes that it has running."""
        folders = (Path(f"/proc/{each.pid}/task") for each in (self.process, *self.process.children()))
        threads = (thread for folder in folders for thread in folder.glob("*/schedstat"))
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9  # psutil counts in 10 ms.


def cpu_seconds(root: Path, arguments: list[str]) -> float:
    """What an interpreter takes that is started in `root`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], cwd=root, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


class Rig(ExitStack):
    """Every server that it starts is ended on the way out."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder

    @cached_property
    def release(self) -> Path:
        """The source of release 0.1.0, from git."""
        (folder := self.folder / "release").mkdir()
        archive = subprocess.run(["git", "archive", _RELEASE], check=True, capture_output=True, cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive.stdout, check=True, cwd=folder)
        return folder

    def _start(self, port: int, core: int, *command: str | Path, root: Path = ROOT) -> Server:
        log = self.folder / f"{port}.log"
        with log.open("wb") as output:
            child = subprocess.Popen(
                ["taskset", "-c", str(core), *command], stdout=output, stderr=output, cwd=root
            )
        self.callback(child.wait)
        self.callback(child.kill)
        for _ in range(1200):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    return Server(f"http://127.0.0.1:{port}", psutil.Process(child.pid))
            if child.poll() is not None:
                break
            time.sleep(0.05)
        raise RuntimeError(f"{command[0]} did not start: {log.read_text()[-2000:]}")

    def _file(self, name: str, text: str) -> Path:
        (self.folder / name).write_text(text)
        return self.folder / name

    def _peer(self, core: int, module: str, *arguments: str) -> Server:
        port = _free_port()
        return self._start(
            port, core, sys.executable, "-m", f"benchmarks.peers.{module}", str(port), *arguments
        )

    def _nginx(self, port: int, core: int, configuration: str) -> Server:
        file = self._file(f"nginx-{port}.conf", configuration)
        return self._start(port, core, "nginx", "-p", self.folder, "-e", "stderr", "-c", file)

    def instant_platform(self) -> Server:
        port = _free_port()
        return self._nginx(port, LOAD, proxies.instant_platform(port))

    def slow_platform(self) -> Server:
        return self._peer(LOAD, "slow_platform")

    def file_platform(self, files: Mapping[str, Path], *, chunked: bool = False) -> Server:
        port = _free_port()
        return self._nginx(port, LOAD, proxies.file_platform(port, files, chunked))

    def simulator(self, robots: int = 3, patrol_seconds: float = 0) -> Server:
        port = _free_port()
        options = self._file("simulator.toml", f"patrol_seconds = {patrol_seconds}\nrobots = {robots}")
        server = self._start(port, LOAD, *_GATEWAY, "simulate", "--port", str(port), "--options", options)
        return Server(f"{server.url}/web", server.process)

    def nginx(self, platform: Server) -> Server:
        port, upstream = _free_port(), urlsplit(platform.url)
        return self._nginx(port, MEASURED, proxies.nginx(port, upstream.netloc, upstream.path))

    def caching_nginx(self, platform: Server) -> Server:
        port = _free_port()
        return self._nginx(port, MEASURED, proxies.caching_nginx(port, urlsplit(platform.url).netloc))

    def haproxy(self, platform: Server) -> Server:
        port, upstream = _free_port(), urlsplit(platform.url)
        file = self._file(f"haproxy-{port}.cfg", proxies.haproxy(port, upstream.netloc, upstream.path))
        return self._start(port, MEASURED, "haproxy", "-db", "-f", file)

    def passthrough(self, platform: Server, mode: str = "whole") -> Server:
        """With the mode "stream" it passes a file on as it arrives."""
        return self._peer(MEASURED, "passthrough", platform.url, mode)

    def dbos(self, platform: Server, *, step_retries: bool = False) -> Server:
        """Its PostgreSQL server is free to use any core."""
        database = f"{os.environ['TEST_POSTGRES_URL'].rpartition('/')[0]}/dbos_{uuid.uuid4().hex[:12]}"
        return self._peer(MEASURED, "workflow", platform.url, database, "retries" if step_retries else "once")

    def gateway(
        self, platform: Server, ledger: Path | None = None, *, root: Path = ROOT, rate: int = 0
    ) -> Server:
        """With default settings, but for the rate limit."""
        port = _free_port()
        settings = f"""
            listen = "127.0.0.1:{port}"
            database = "sqlite:///{ledger or f"ledger-{port}.db"}"
            platform = {{ url = "{platform.url}", access_token = "{platform.token}" }}
            limits = {{ rate = {rate} }}"""
        config = ("--config", str(self._file(f"gateway-{port}.toml", settings)))
        token = self._token(port, "benchmark", "operator", root)
        server = self._start(port, MEASURED, *_GATEWAY, "serve", *config, root=root)
        return Server(server.url, server.process, token)

    def caller(self, gateway: Server, name: str) -> Server:
        """The same gateway, with the token of another caller: a service."""
        return replace(gateway, token=self._token(urlsplit(gateway.url).port or 0, name, "service"))

    def _token(self, port: int, name: str, role: str, root: Path = ROOT) -> str:
        config = self.folder / f"gateway-{port}.toml"
        create = [*_GATEWAY, "token", "create", name, "--role", role, "--config", str(config)]
        return subprocess.run(create, check=True, capture_output=True, text=True, cwd=root).stdout.strip()
