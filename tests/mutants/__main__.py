"""Break the safety rules one at a time, and report any that neither a test nor the simulation catches."""

import argparse
import queue
import sys
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tests.mutants.judges import Copy, by_simulation, by_tests
from tests.mutants.mutant import Broken, all_mutants

NAMED, SIMULATION, RULES = "its named test", "the simulation", "the tests of the rules"
SURVIVED, BROKEN = "SURVIVED", "BROKEN"


class Trials:
    """Tries mutants, each in a copy of the project that no other job is using."""

    def __init__(self, folder, mutants, order, *, jobs, commands):
        self._order = order
        self._unmutated = Copy(folder / "unmutated", folder / "bytecode")
        self._free = queue.SimpleQueue()
        for job in range(jobs):
            self._free.put(Copy(folder / f"job{job}", folder / "bytecode"))
        self._judges = {
            NAMED: partial(by_tests, sorted({test for mutant in mutants for test in mutant.tests()})),
            SIMULATION: partial(by_simulation, commands),
            RULES: partial(by_tests, ["tests/rules"]),
        }
        self._baselines = {}
        self._lock = threading.Lock()

    def require_baseline(self, judge):
        """Raise `Broken` unless the unmutated copy passes a judge, which would otherwise catch everything."""
        with self._lock:
            if judge not in self._baselines:
                try:
                    self._baselines[judge] = self._judges[judge](self._unmutated)
                except Broken as error:
                    self._baselines[judge] = str(error)
        if failure := self._baselines[judge]:
            raise Broken(f"the unmutated code does not pass {judge}: {failure}")

    def run(self, mutant):
        """The judge that caught it, or `SURVIVED` or `BROKEN`, and the details."""
        judges, copy = self._judges | {NAMED: partial(by_tests, mutant.tests())}, self._free.get()
        try:
            with copy.mutated(mutant):
                for judge in self._order:
                    self.require_baseline(judge)
                    if objection := judges[judge](copy):
                        return judge, objection
            return SURVIVED, mutant.file
        except Broken as error:
            return BROKEN, str(error)
        finally:
            self._free.put(copy)


def _arguments(argv):
    parser = argparse.ArgumentParser(prog="python -m tests.mutants", description=__doc__)
    parser.add_argument("words", nargs="*", help="only the mutants with one of these in their name or file")
    parser.add_argument("--jobs", type=int, default=1, help="how many mutants are tried at once")
    parser.add_argument("--commands", type=int, default=2000, help="the simulation's, for each mutant")
    order = parser.add_mutually_exclusive_group()
    choose = partial(order.add_argument, action="store_const", dest="order")
    choose("--sim-first", const=(SIMULATION, NAMED, RULES), help="show how many the simulation catches alone")
    choose("--named-only", const=(NAMED,), help="run only each mutant's named test, as when writing one")
    parser.set_defaults(order=(NAMED, SIMULATION, RULES))
    arguments = parser.parse_args(argv)
    if arguments.jobs < 1 or arguments.commands < 1:
        parser.error("--commands and --jobs must be at least 1")
    words = arguments.words or [""]
    arguments.mutants = [m for m in all_mutants() if any(word in m.name or word in m.file for word in words)]
    if not arguments.mutants:
        parser.error("no mutant has any of these words in its name or file")
    return arguments


def main(argv=None):
    arguments, counts, fitting = _arguments(argv), Counter(), []

    def tell(mutant, result, details):
        counts[result] += 1
        word = result if result in (SURVIVED, BROKEN) else "caught"
        print(f"{word:8} {mutant.name}\n{'':10} {f'by {result}: ' * (word != result)}{details}", flush=True)

    for mutant in arguments.mutants:
        try:
            mutant.check()
            fitting.append(mutant)
        except Broken as error:
            tell(mutant, BROKEN, error)
    with tempfile.TemporaryDirectory(prefix="mutants-") as folder, ThreadPoolExecutor(arguments.jobs) as pool:
        trials = Trials(
            Path(folder), fitting, arguments.order, jobs=arguments.jobs, commands=arguments.commands
        )
        try:
            if fitting:
                trials.require_baseline(arguments.order[0])
        except Broken as error:
            print(f"No mutant was tried, because {error}")
            return 1
        for mutant, result in zip(fitting, pool.map(trials.run, fitting), strict=True):
            tell(mutant, *result)
    caught = ", ".join(f"{counts[judge]} by {judge}" for judge in arguments.order)
    print(f"\nCaught {caught}.\nmutants={counts.total()} survived={counts[SURVIVED]} broken={counts[BROKEN]}")
    return 1 if counts[SURVIVED] or counts[BROKEN] else 0


if __name__ == "__main__":
    sys.exit(main())
