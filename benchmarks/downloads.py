"""Megabytes of a download for each second of the processor."""

import os
from statistics import median

import aiohttp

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
    url, body = f"{server.url}/remoteApi/result/resource", {"filePath": "file.bin", "type": 2}
    before = server.cpu_seconds()
    async with (
        aiohttp.ClientSession() as http,
        http.post(url, json=body, headers={"X-Access-Token": server.token}) as reply,
    ):
        received = sum([len(piece) async for piece, _ in reply.content.iter_chunks()])
    if received != _MB * 10**6:
        raise RuntimeError(f"the download gave {received} bytes")
    return _MB / (server.cpu_seconds() - before)
