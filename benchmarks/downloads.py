"""Megabytes of a download for each second of the processor."""

import os
from statistics import median

import aiohttp

from benchmarks.calls import download
from benchmarks.load import median_ratio
from benchmarks.report import against, table
from benchmarks.rig import Rig, Server

_MB, _ROUNDS = 500, 5


async def run(rig: Rig) -> None:
    (file := rig.folder / "file.bin").write_bytes(os.urandom(10**6) * _MB)
    for framing, chunked in (("With a length", False), ("In chunks of 8 KiB", True)):
        platform = rig.file_platform({"result/resource": file}, chunked=chunked)
        servers = {
            "nginx": rig.nginx(platform),
            "Bare aiohttp": rig.passthrough(platform, "stream"),
            "Release 0.1.0": rig.gateway(platform, root=rig.release),
            "Gateway": rig.gateway(platform),
        }
        rounds = [[await _rate(server) for server in servers.values()] for _ in range(_ROUNDS)]
        rates = dict(zip(servers, map(list, zip(*rounds, strict=True)), strict=True))
        rows = (
            (name, f"{median(each):,.0f}", f"{median_ratio(rates['Gateway'], each):.2f}")
            for name, each in rates.items()
        )
        table([framing, "MB a CPU-second", "The gateway to it"], rows)
        against("To release 0.1.0", median_ratio(rates["Gateway"], rates["Release 0.1.0"]), least=2)


async def _rate(server: Server) -> float:
    before = server.cpu_seconds()
    async with aiohttp.ClientSession() as http:
        await download(http, server, "file.bin", _MB * 10**6)
    return _MB / (server.cpu_seconds() - before)
