"""The processor's time for `backup` and `restore`, to that of SQLite's own copy and check of the file."""

import shutil
from statistics import median

from benchmarks.history import fill
from benchmarks.load import median_ratio
from benchmarks.report import table
from benchmarks.rig import ROOT, Rig, cpu_seconds

_ENTRIES, _ROUNDS = (150, 60_000), 3
_COPY = """
import sqlite3, sys
sqlite3.connect(sys.argv[1]).backup(copy := sqlite3.connect(sys.argv[2]))
copy.execute("PRAGMA integrity_check").fetchall()"""


async def run(rig: Rig) -> None:
    rows = []
    for count in _ENTRIES:
        await fill(filled := rig.folder / f"{count}.db", count)
        rounds = []
        for _ in range(_ROUNDS):
            (folder := rig.folder / "round").mkdir()
            ledger, backup = str(shutil.copy(filled, folder)), str(folder / "backup.db")
            (config := folder / "gateway.toml").write_text(f'database = "sqlite:///{ledger}"')
            runs = [["-c", _COPY, ledger, str(folder / "copy.db")]]
            runs += (
                ["-m", "gateway", verb, backup, "--config", str(config)] for verb in ("backup", "restore")
            )
            rounds.append([cpu_seconds(ROOT, arguments) for arguments in runs])
            shutil.rmtree(folder)
        peer, *ours = map(list, zip(*rounds, strict=True))
        figures = (f"{figure:.2f}" for each in ours for figure in (median(each), median_ratio(each, peer)))
        rows.append((f"{count:,}", *figures))
    table(["Entries", "`backup`, seconds", "To SQLite", "`restore`, seconds", "To SQLite"], rows)
