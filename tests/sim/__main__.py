"""The simulation: `python -m tests.sim --seed S` runs one seed, and with `--commands N` the seeds from there on."""

import argparse
import contextlib
import functools
import gc
import hashlib
import multiprocessing
import random
import sys
import time
import traceback
from typing import NamedTuple

from tests.proof.report import Counts
from tests.sim.loads import LOADS

_USUAL_COMMANDS = 5000
_STORIES = 3
"""How many violations are told in full. The others get a line each."""


class Report(NamedTuple):
    counts: Counts
    hash: str
    stories: list[str]
    cpu_seconds: float


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.sim", description=__doc__)
    parser.add_argument("--seed", type=int, help="the first seed; a fresh one if none is given")
    parser.add_argument("--commands", type=int, help=f"at least so many; {_USUAL_COMMANDS:,} without --seed")
    parser.add_argument("--jobs", type=int, default=1, help="processes; the hash does not depend on it")
    parser.add_argument("--load", choices=LOADS, default="commands", help="access has lockouts and drives")
    arguments = parser.parse_args(argv)
    if arguments.jobs < 1 or (arguments.commands is not None and arguments.commands < 1):
        parser.error("--commands and --jobs must be at least 1")
    first = random.randrange(10**9) if arguments.seed is None else arguments.seed
    commands = arguments.commands or (_USUAL_COMMANDS if arguments.seed is None else 1)
    seeds = _seeds(first, commands, LOADS[arguments.load].plan)
    print(f"seeds {first} to {seeds[-1]}", flush=True)

    counts, history, cpu_seconds, told = Counts(), hashlib.sha256(), 0, 0
    with _mapper(arguments.jobs) as each:
        for report in each(functools.partial(judge, load=arguments.load), seeds):
            counts.add(report.counts)
            history.update(report.hash.encode())
            cpu_seconds += report.cpu_seconds
            for story in report.stories:
                told += 1
                print(f"{story}\n" if told <= _STORIES else story.partition("\n")[0], flush=True)
    totals = counts.totals
    print(f"\n{counts}\n\n{totals['commands'] / cpu_seconds:.0f} commands a CPU-second")
    figures = (f"{name}={totals[name]}" for name in ("commands", "tries", "entries", "violations"))
    print(f"seed={first} seeds={len(seeds)}", *figures, f"hash={history.hexdigest()[:32]}")
    return 1 if totals["violations"] else 0


def _seeds(first, commands, plan_of):
    last = first
    while (commands := commands - plan_of(last).commands) > 0:
        last += 1
    return range(first, last + 1)


@contextlib.contextmanager
def _mapper(jobs):
    if jobs == 1:
        yield map
    else:
        with multiprocessing.get_context("fork").Pool(jobs) as pool:
            yield pool.imap


def judge(seed, load="commands"):
    started, load = time.process_time(), LOADS[load]
    gc.collect()  # The last seed's history.
    try:
        result = load.simulate(load.plan(seed))
        found = load.violations_in(evidence := load.evidence(result.round))
    except Exception:
        story = f"VIOLATION in seed {seed}: the run broke off\n{traceback.format_exc()}"
        return Report(Counts(violations=1), "", [story], time.process_time() - started)
    stories = [f"VIOLATION in seed {seed}, {load.story_of(evidence, violation)}" for violation in found]
    return Report(Counts.of(evidence, len(found)), result.hash, stories, time.process_time() - started)


if __name__ == "__main__":
    gc.freeze()  # The modules need no collecting, and a seed's history none until it has ended.
    gc.disable()
    sys.exit(main())
