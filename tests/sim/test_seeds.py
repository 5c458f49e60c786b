"""The simulation as `make sim` runs it."""

import os
import re
import subprocess
import sys

import pytest

from gateway.api import headers
from tests.sim.__main__ import judge, main
from tests.sim.plan import Plan


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_seed_has_no_violation(seed):
    assert "\n\n".join(judge(seed).stories) == ""


def _last_line(hash_seed, *arguments):
    command = [sys.executable, "-m", "tests.sim", "--seed", "17", "--commands", "150", *arguments]
    environment = os.environ | {"PYTHONHASHSEED": hash_seed}
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stdout.splitlines()[-1]


def test_seeds_give_the_same_hash_in_any_process():
    """Whatever the order of its sets, and whichever seeds it ran before."""
    alone = _last_line("1")
    assert re.fullmatch(r"seed=17 seeds=\d+ commands=\d+ .* violations=0 hash=[0-9a-f]{32}", alone)
    assert _last_line("2", "--jobs", "2") == alone


def test_a_violation_is_told_with_its_seed_and_fails_the_run(monkeypatch, capsys):
    monkeypatch.setattr(headers, "stop_after", lambda _: None)  # A gateway that ignores the header.
    monkeypatch.setattr(Plan, "among", lambda _, choices, __: choices)  # So that every seed may use it.
    assert main(["--seed", "1", "--commands", "200"]) == 1
    told = capsys.readouterr().out
    assert re.search(r"VIOLATION in seed \d+, timed stop", told)
    assert re.search(r"\d\.\d{3} \d+\.\d+ +ledger +succeeded by platform", told)
