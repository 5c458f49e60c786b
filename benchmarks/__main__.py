"""`python -m benchmarks [PART...]`: every part by default.

DBOS needs TEST_POSTGRES_URL. SOAK_SECONDS sets the length of the soak in `memory`.
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    backups,
    client,
    downloads,
    drives,
    faults,
    large_bodies,
    latency,
    listeners,
    memory,
    recovery,
    reports,
    results,
    round_trips,
    runs,
    saturation,
    scale,
    sealing,
    startup,
    throughput,
    viewers,
    webhooks,
)
from benchmarks.rig import LOAD, ROOT, Rig

PARTS = {
    "throughput": throughput,
    "viewers": viewers,
    "latency": latency,
    "saturation": saturation,
    "listeners": listeners,
    "round-trips": round_trips,
    "drives": drives,
    "recovery": recovery,
    "faults": faults,
    "scale": scale,
    "reports": reports,
    "memory": memory,
    "startup": startup,
    "downloads": downloads,
    "client": client,
    "large-bodies": large_bodies,
    "runs": runs,
    "results": results,
    "webhooks": webhooks,
    "sealing": sealing,
    "backups": backups,
}

if unknown := set(sys.argv[1:]) - PARTS.keys():
    sys.exit(f"{unknown.pop()} is not one of {', '.join(PARTS)}")
os.sched_setaffinity(0, {LOAD})
(ROOT / ".cache").mkdir(exist_ok=True)  # Not /tmp, which may be memory, where a sync costs nothing.
for name in sys.argv[1:] or PARTS:
    print(f"\n## {PARTS[name].__doc__}", flush=True)
    with tempfile.TemporaryDirectory(dir=ROOT / ".cache") as folder, Rig(Path(folder)) as rig:
        asyncio.run(PARTS[name].run(rig))
