"""Distinct queries and durable commands a second, against a platform that answers at once."""

from statistics import median

from benchmarks import load
from benchmarks.report import against, table
from benchmarks.rig import Rig


async def run(rig: Rig) -> None:
    platform = rig.instant_platform()
    gateway = rig.gateway(platform)
    rates = load.interleaved(
        {
            "nginx": (rig.nginx(platform), "queries"),
            "HAProxy": (rig.haproxy(platform), "queries"),
            "Bare aiohttp (baseline)": (rig.passthrough(platform), "queries"),
            "Gateway, queries": (gateway, "queries"),
            "Gateway, durable commands": (gateway, "commands"),
            "DBOS, one-step workflow": (rig.dbos(platform), "commands"),
        },
        rounds=5,
        seconds=5,
    )
    rows = ((name, *(f"{pick(each):,.0f}" for pick in (median, min, max))) for name, each in rates.items())
    table(["Requests a second", "Median", "Lowest", "Highest"], rows)
    _, _, baseline, queries, commands, dbos = rates.values()
    against("Queries to the baseline", load.median_ratio(queries, baseline), least=0.7)
    against("Commands to the baseline", load.median_ratio(commands, baseline), least=0.25)
    against("Commands to DBOS", load.median_ratio(commands, dbos), least=4)
