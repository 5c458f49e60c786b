"""Load from wrk: one thread, and but for polls no two requests alike."""

import secrets
import statistics
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from benchmarks.rig import LOAD, Server

Kind = Literal["queries", "commands", "polls"]


class Rate(NamedTuple):
    per_second: float
    median_ms: float


def start(
    server: Server, kind: Kind, seconds: int, connections: int = 64, *more: str
) -> subprocess.Popen[str]:
    """`more` are the script's arguments after the token."""
    script = Path(__file__).with_name("load.lua")
    wrk = [
        "wrk",
        "-t1",
        f"-c{connections}",
        f"-d{seconds}s",
        "--timeout",
        "20s",
        "-s",
        str(script),
        server.url,
    ]
    command = ["taskset", "-c", str(LOAD), *wrk, "--", kind, server.token, *(more or [secrets.token_hex(4)])]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(wrk: subprocess.Popen[str], *, may_be_refused: bool = False) -> Rate:
    """A run in which any request failed measures nothing."""
    report, _, figures = wrk.communicate()[0].strip().rpartition("\n")
    requests, microseconds, median, failed, refused = map(int, figures.split())
    failed += 0 if may_be_refused else refused
    if failed or not requests:
        raise RuntimeError(f"{failed} of {requests} requests failed:\n{report}")
    return Rate(requests / microseconds * 1e6, median / 1000)


def interleaved(runs: Mapping[str, tuple[Server, Kind]], rounds: int, seconds: int) -> dict[str, list[float]]:
    """Requests a second in each round, after one to warm up. Taking turns spreads the machine's noise evenly."""
    rates: dict[str, list[float]] = {name: [] for name in runs}
    for number in range(rounds + 1):
        for name, (server, kind) in runs.items():
            rate = finish(start(server, kind, seconds if number else 1))
            if number:
                rates[name].append(rate.per_second)
    return rates


def median_ratio(ours: list[float], theirs: list[float]) -> float:
    return statistics.median(one / other for one, other in zip(ours, theirs, strict=True))
