"""The fault campaign: `python -m tests.proof.chaos --commands N --seed S --database URL`. See docs/proof.md."""

import argparse
import contextlib
import multiprocessing
import random
import shutil
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

import uvloop
from sqlalchemy import make_url

from tests.databases import psql
from tests.proof.campaign import run_round
from tests.proof.evidence import Evidence
from tests.proof.oracles import violations_in
from tests.proof.report import Counts, story_of

_SHOWN = 20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commands", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--round", type=int, default=2500, help="commands on one platform and ledger")
    parser.add_argument("--jobs", type=int, default=1, help="rounds at one time")
    parser.add_argument(
        "--database",
        default="sqlite://",
        help="sqlite://, or a PostgreSQL server's URL. Each round makes a scratch database, and touches no other",
    )
    arguments = parser.parse_args()
    if min(arguments.commands, arguments.round, arguments.jobs) < 1:
        parser.error("--commands, --round and --jobs must be at least 1")
    if not arguments.database.startswith(("sqlite", "postgres")):
        parser.error("--database must be sqlite:// or postgresql://USER@HOST/NAME")
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # So that children end too.
    print(f"seed {arguments.seed}, {arguments.commands:,} commands", flush=True)

    sizes = [min(arguments.round, left) for left in range(arguments.commands, 0, -arguments.round)]
    rounds = [(arguments.database, size, seed) for seed, size in enumerate(sizes, arguments.seed)]
    counts, started = Counts(), time.monotonic()
    try:
        with multiprocessing.get_context("fork").Pool(arguments.jobs) as pool:
            for more in pool.imap_unordered(_round, rounds):
                counts.add(more)
            pool.close()
            pool.join()
    finally:  # An interrupted campaign still reports the rounds that ended.
        violations, seconds = counts.totals["violations"], time.monotonic() - started
        print(f"\n{counts}\n\nseed {arguments.seed}: {violations} violations in {seconds:.0f} s", flush=True)
    return 1 if violations else 0


def _round(plan):
    server, commands, seed = plan
    folder, started = Path(tempfile.mkdtemp(prefix=f"chaos-{seed}-")), time.monotonic()
    try:
        with _scratch_database(server, folder) as url:
            evidence = Evidence(uvloop.run(run_round(folder, url, commands, seed)))
        found = violations_in(evidence)
    except Exception:
        print(
            f"round {seed} broke off, which is a violation. Logs: {folder}\n{traceback.format_exc()}",
            flush=True,
        )
        return Counts(violations=1)
    print(f"round {seed}: {len(found)} violations in {time.monotonic() - started:.0f} s")
    for violation in found[:_SHOWN]:
        print(f"  VIOLATION {violation.check}: {violation.text[:200]}")
    if found:
        stories = "\n\n".join(story_of(evidence, violation) for violation in found[: 10 * _SHOWN])
        (folder / "violations.txt").write_text(f"{evidence.round.options}\n\n{stories}\n")
        print(f"  What happened is in {folder}/violations.txt, beside the logs.")
    else:
        shutil.rmtree(folder)
    sys.stdout.flush()
    return Counts.of(evidence, len(found))


@contextlib.contextmanager
def _scratch_database(server, folder):
    if server.startswith("sqlite"):
        yield f"sqlite:///{folder}/ledger.db"
        return
    name = f"chaos_{random.getrandbits(64):x}"
    psql(server, f"CREATE DATABASE {name}")
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        psql(server, f"DROP DATABASE {name} WITH (FORCE)")


if __name__ == "__main__":
    sys.exit(main())
