"""`make sim-coverage`: how many branches of the rules and of the engine the simulation alone takes."""

import gc
import sys
from pathlib import Path

import coverage

_LEAST = 90
_SEEDS = {"commands": range(1, 121), "access": range(1, 13)}
_ROOT = Path(__file__).parents[2]
_RULES = (
    *("admission", "call", "command", "confirmation", "definite", "delivery", "entry", "ledger", "looks"),
    *("problems", "refusals", "repeats", "states", "stops", "tries", "verdicts"),
    *("quiet", "follow_ups", "owed_stops", "flawed_stops", "access", "drives", "lockouts"),
)
_GROUPS = {
    "the rules": [_ROOT / "policies" / f"{name}.py" for name in _RULES],
    "gateway/commands": sorted((_ROOT / "gateway" / "commands").glob("*.py")),
}


def main():
    files = [str(path) for paths in _GROUPS.values() for path in paths]
    measure = coverage.Coverage(data_file=None, branch=True, include=files)
    measure.exclude(r"^class \w+\(Protocol\):")  # Its methods are never run.
    with measure.collect():
        # Imported here, so that the modules' own lines count as run.
        from tests.sim.loads import LOADS

        gc.freeze()
        for name, load in LOADS.items():
            for seed in _SEEDS[name]:
                load.simulate(load.plan(seed))
    measure.report(show_missing=True, skip_empty=True)
    shares = []
    for name, paths in _GROUPS.items():
        exits = [each for path in paths for each in measure.branch_stats(str(path)).values()]
        total, taken = map(sum, zip(*exits, strict=True))
        shares.append(100 * taken / total)
        print(f"{name}: {taken} of {total} branches, {shares[-1]:.1f}%")
    return 0 if min(shares) >= _LEAST else 1


if __name__ == "__main__":
    sys.exit(main())
