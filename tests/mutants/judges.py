"""Running tests or the simulation on a temporary copy of the project, and telling a catch from a crash.

A judge takes a `Copy`. It returns what objected, or None, and raises `Broken` if the run shows nothing.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

from tests.mutants.mutant import ROOT, Broken

_FOLDERS = ("policies", "confirmers", "gateway", "tests")
_TIMEOUT = 900
_VIOLATION = re.compile(r"(?m)^VIOLATION in (seed \d+, (?!no crash).{,100})")
_NO_CATCH = ("Failed: Timeout", "ImportError", "ModuleNotFoundError", "NameError")


class Copy:
    """The project in `folder`. Copies share the `bytecode` of the libraries, which halves a short run."""

    def __init__(self, folder, bytecode):
        self.folder = folder
        for name in _FOLDERS:
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", folder)
        self._environment = os.environ | {
            "PYTHONPATH": str(folder),  # Ahead of the installed checkout, also in a test's own processes.
            "PYTHONPYCACHEPREFIX": str(bytecode),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        self._writes = 0

    @contextlib.contextmanager
    def mutated(self, mutant):
        file = self.folder / mutant.file
        source = file.read_text()
        self._write(file, mutant.mutate(source))
        try:
            yield
        finally:
            self._write(file, source)

    def _write(self, file, source):
        """Give each version a time of its own, since Python takes bytecode for current by time and size."""
        self._writes += 1
        file.write_text(source)
        os.utime(file, (self._writes, self._writes))

    def run(self, module, *arguments):
        command = [sys.executable, "-m", module, *arguments]
        try:
            return subprocess.run(
                command,
                cwd=self.folder,
                env=self._environment,
                capture_output=True,
                text=True,
                timeout=_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            raise Broken(f"{module} did not end within {_TIMEOUT} s") from None


def by_tests(tests, copy):
    """The first test that fails. An error outside a test's body, as for a crash in the log, is no catch."""
    report = copy.folder / "report.xml"
    plugins = ("-p", "pytest_asyncio.plugin", "-p", "pytest_timeout", "-p", "no:cacheprovider")
    places = (f"--junitxml={report}", f"--basetemp={copy.folder / 'tmp'}")
    report.unlink(missing_ok=True)
    run = copy.run("pytest", "-xq", "--tb=line", *plugins, *places, *tests)
    if run.returncode == 0:
        return None
    if run.returncode != 1 or not report.exists():
        raise Broken(f"pytest could not run: {_last_line(run)}")
    cases = list(ElementTree.parse(report).iter("testcase"))
    for case in cases:
        for problem in (*case.iter("error"), *case.iter("failure")):
            if problem.tag == "error" or problem.get("message", "").startswith(_NO_CATCH):
                raise Broken(f"{case.get('name')}: {problem.get('message', '')[:300]}")
    return next(case.get("name") for case in cases if case.find("failure") is not None)


def by_simulation(commands, copy):
    """The first violation of a rule. A crash, of the gateway or of a whole seed, is none."""
    run = copy.run("tests.sim", "--seed", "1", "--commands", str(commands))
    if run.returncode == 0:
        return None
    if run.returncode == 1 and (violation := _VIOLATION.search(run.stdout)):
        return violation[1]
    raise Broken(f"the simulation crashed: {_last_line(run)}")


def _last_line(run):
    return (run.stderr.strip() or run.stdout.strip()).rpartition("\n")[2]
