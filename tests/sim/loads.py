"""The simulation's workloads. Each has seeds of its own, so that a change to one leaves the other's alone."""

from collections.abc import Callable
from typing import NamedTuple

from tests.proof import oracles, report
from tests.proof.evidence import Evidence
from tests.sim import run
from tests.sim.access import oracles as access_oracles
from tests.sim.access import run as access_run
from tests.sim.access.evidence import AccessEvidence
from tests.sim.plan import Plan


class Load(NamedTuple):
    plan: Callable
    simulate: Callable
    evidence: Callable
    violations_in: Callable
    story_of: Callable


LOADS = {
    "commands": Load(Plan.of, run.simulate, Evidence, oracles.violations_in, report.story_of),
    "access": Load(
        access_run.plan_of,
        access_run.simulate,
        AccessEvidence,
        access_oracles.violations_in,
        access_oracles.story_of,
    ),
}
