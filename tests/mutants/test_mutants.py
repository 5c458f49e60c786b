"""The mutants still fit the code, and only a failed assertion counts as a catch."""

import importlib
import inspect
import operator
import re

import pytest

from tests.mutants.judges import Copy, by_tests
from tests.mutants.mutant import ROOT, Broken, Mutant, all_mutants


def test_each_mutant_matches_its_source_once_and_names_a_test():
    stale = {}
    for mutant in all_mutants():
        try:
            mutant.check()
        except Broken as error:
            stale[mutant.name] = str(error)
    assert stale == {}


@pytest.mark.parametrize("page", ["commands.md", "stops.md", "lockouts.md", "drives.md"])
def test_each_function_in_a_table_of_rules_has_a_mutant(page):
    text, mutants = (ROOT / "docs" / page).read_text().partition("## Scopes")[0], all_mutants()
    spared = []
    for module, name in re.findall(r"(?m)\| `(\w+)\.([\w.]+)` \|$", text):
        rule = operator.attrgetter(name)(importlib.import_module(f"policies.{module}"))
        source = inspect.getsource(getattr(rule, "fget", rule))
        if not any(mutant.file == f"policies/{module}.py" and mutant.old in source for mutant in mutants):
            spared.append(f"{module}.{name}")
    assert spared == []


def test_a_failed_assertion_is_a_catch_and_an_import_error_or_a_timeout_is_not(tmp_path):
    copy = Copy(tmp_path / "copy", tmp_path / "bytecode")
    (copy.folder / "rule.py").write_text("def holds():\n    return True\n")
    (copy.folder / "test_rule.py").write_text("import rule\ndef test_it():\n    assert rule.holds()\n")

    def judge(new, *options):
        with copy.mutated(Mutant("", "rule.py", "return True", new, "")):
            return by_tests(["test_rule.py", *options], copy)

    assert (judge("return 1"), judge("return 0")) == (None, "test_it")
    with pytest.raises(Broken, match="ModuleNotFoundError"):
        judge("import nothing_by_this_name")
    with pytest.raises(Broken, match="Timeout"):
        judge("import time; time.sleep(9)", "--timeout=0.1", "-o", "timeout_func_only=true")
