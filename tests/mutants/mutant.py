"""A mutant: one safety rule, broken by hand. Each is a table in one of this folder's TOML files."""

import re
import tomllib
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]


class Broken(Exception):
    """A mutant, or a run of one, that shows nothing about the rule."""


class Mutant(NamedTuple):
    name: str
    """What goes wrong, in words."""
    file: str
    old: str
    new: str
    test: str
    """The file that is most likely to catch it. After `::`, a part of the name of some of its tests."""

    def mutate(self, source):
        if (count := source.count(self.old)) != 1:
            raise Broken(f"its old text is in {self.file} {count} times, not once")
        return source.replace(self.old, self.new)

    def tests(self):
        """Its named tests, as pytest's arguments."""
        file, _, words = self.test.partition("::")
        source = (ROOT / file).read_text() if (ROOT / file).is_file() else ""
        if not (names := [name for name in re.findall(r"def (test_\w+)", source) if words in name]):
            raise Broken(f"there is no test like {self.test}")
        return [f"{file}::{name}" for name in names]

    def check(self):
        """Raise `Broken` if it no longer fits the source or the tests. It runs neither."""
        if not (ROOT / self.file).is_file():
            raise Broken(f"there is no {self.file}")
        try:
            compile(self.mutate((ROOT / self.file).read_text()), self.file, "exec")
        except SyntaxError as error:
            raise Broken(f"it is not Python: {error}") from None
        self.tests()


def all_mutants():
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return [Mutant(name, **row) for file in files for name, row in tomllib.loads(file.read_text()).items()]
