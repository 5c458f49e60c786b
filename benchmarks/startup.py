"""The processor's time for a whole run of the command line, and for an import of the client."""

from statistics import median

from benchmarks.history import fill
from benchmarks.load import median_ratio
from benchmarks.report import against, table
from benchmarks.rig import ROOT, Rig, cpu_seconds

_ROUNDS = 7
_SERVER = "aiohttp.web, alembic.command, jinja2, opentelemetry.sdk.trace, sqlmodel, structlog, typer"


async def run(rig: Rig) -> None:
    await fill(ledger := rig.folder / "ledger.db", 100)
    gateway, cli = rig.gateway(rig.instant_platform(), ledger), ["-m", "gateway"]
    listing = [*cli, "ledger", "list", "--url", gateway.url, "--token", gateway.token]
    runs = {
        "--help": ([*cli, "--help"], "typer.rich_utils"),
        "ledger list": (listing, "aiohttp, rich.table, typer"),
        "simulate --help": ([*cli, "simulate", "--help"], "aiohttp.web, pydantic.main, typer.rich_utils"),
        "serve --help": ([*cli, "serve", "--help"], _SERVER),
        "import gateway.client": (["-c", "import gateway.client"], "aiohttp"),
    }
    rows, ratios = [], {}
    for name, (arguments, libraries) in runs.items():
        contenders = ((ROOT, arguments), (rig.release, arguments), (ROOT, ["-c", f"import {libraries}"]))
        rounds = [[cpu_seconds(*each) for each in contenders] for _ in range(_ROUNDS)]
        ours, released, floor = map(list, zip(*rounds, strict=True))
        ratios[name] = median_ratio(ours, released)
        rows.append((name, f"{median(ours):.2f}", f"{ratios[name]:.2f}", f"{median_ratio(ours, floor):.2f}"))
    table(["", "Seconds", "To release 0.1.0", "To importing its libraries"], rows)
    for name in ("--help", "ledger list"):
        against(f"`{name}` to release 0.1.0", ratios[name], most=0.3)
