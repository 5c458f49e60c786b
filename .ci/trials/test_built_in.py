"""Every built-in confirmer on every fault. `make test` runs one fault for each action."""

import pytest

from tests.testing.built_in import TRIALS

pytest_plugins = ["gateway.testing.plugin"]


@pytest.mark.parametrize("confirmer_trial", TRIALS, ids=str, indirect=True)
def test_no_verdict_is_wrong(confirmer_trial):
    confirmer_trial()
