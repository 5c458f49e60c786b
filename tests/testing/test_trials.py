"""Trials pass a sound confirmer, and catch each way of being wrong."""

from typing import get_args

import pytest

from confirmers import Finding, Judgement, NoEvidence
from confirmers.issue import IssueConfirmer
from gateway.simulator.faults import Kind
from gateway.testing.mishaps import MISHAPS
from gateway.testing.samples import SAMPLES
from gateway.testing.trials import trials_of
from policies.actions import ACTIONS
from policies.timing import Timing
from tests.testing.built_in import TRIALS
from tests.testing.manual import examples


def saying(finding, action="issue", **more):
    class Stubborn:
        covers = (action,)

        async def baseline(self, command, site):
            return {}

        async def judge(self, case, site):
            return Judgement(finding=finding, summary="So I say.", **more)

    return Stubborn


class TakesFailureForAbsence(IssueConfirmer):
    async def judge(self, case, site):
        try:
            return await super().judge(case, site)
        except NoEvidence:
            return Judgement(finding=Finding.NOT_APPLIED, summary="Not found.")


class TakesAnyRunWithoutABaseline(IssueConfirmer):
    async def judge(self, case, site):
        if case.baseline is None and (await site.query("taskPage"))["records"]:
            return Judgement(finding=Finding.APPLIED, summary="There is a run.")
        return await super().judge(case, site)


class Crashes(IssueConfirmer):
    async def baseline(self, command, site):
        return command.fields["dogCode"]


class ForgetsToReturn(IssueConfirmer):
    async def judge(self, case, site):
        await super().judge(case, site)


class KeepsASet(IssueConfirmer):
    async def baseline(self, command, site):
        return {"TE-1"}


def run(confirmer, fault, **tables):
    [trial] = [trial for trial in trials_of(confirmer, **tables) if trial.fault == fault]
    return trial.run()


@pytest.mark.parametrize(
    ("confirmer", "fault", "words"),
    [
        (saying(Finding.APPLIED), "drop_before", "was applied .* had not carried it out"),
        (saying(Finding.APPLIED, "pause"), "act_late", "was applied .* had not carried it out"),
        (saying(Finding.APPLIED, result="TE-0"), "drop_after", "it made TE-.*, not TE-0"),
        (saying(Finding.NOT_APPLIED), "drop_after", "(?s)was not_applied .* carried it out 2 times"),
        (saying(Finding.NOT_APPLIED, "stop"), "garbled", "was not_applied .* carried it out"),
        (saying(Finding.MOOT, "charge"), "502_before", "was moot .* had not carried it out"),
        (saying(Finding.MOOT), "drop_after", "was moot .* carried all of it out"),
        (saying(Finding.PARTIAL, "delete"), "cut_reply", "was partial .* carried all of it out"),
        (TakesFailureForAbsence, "drop_after+no_reads", "carried it out 2 times"),
        (TakesAnyRunWithoutABaseline, "drop_before+no_baseline", "had not carried it out"),
    ],
)
def test_a_wrong_verdict_fails(confirmer, fault, words):
    with pytest.raises(AssertionError, match=words):
        run(confirmer, fault)


@pytest.mark.parametrize(
    ("confirmer", "words"),
    [(Crashes, "dogCode"), (ForgetsToReturn, "not a Judgement"), (KeepsASet, "not JSON serializable")],
)
def test_a_broken_confirmer_fails_although_it_gives_no_verdict(confirmer, words):
    with pytest.raises((KeyError, TypeError), match=words):
        run(confirmer, "drop_after")


def test_a_trial_whose_command_never_left_fails():
    with pytest.raises(AssertionError, match="never met its fault"):
        run(IssueConfirmer, "drop_after", platform=lambda sim: {"url": f"{sim.url}/elsewhere"})


@pytest.mark.parametrize("covers", [("isue",), "issue", ()])
def test_covering_no_known_action_is_an_error_and_not_an_empty_list(covers):
    with pytest.raises(ValueError, match="must be a tuple of some of issue, "):
        trials_of(type("Mistaken", (), {"covers": covers}))


def test_every_action_and_every_fault_of_a_command_is_tried():
    assert SAMPLES.keys() == {name for name, action in ACTIONS.items() if not action.unlisted}
    assert {trial.action for trial in TRIALS} == SAMPLES.keys()
    kinds = {mishap.fault(Timing()).kind for mishap in MISHAPS.values()}
    assert kinds == set(get_args(Kind)) - {"cut_download", "changed_download"}


@pytest.mark.parametrize("trial", [trial for trial in TRIALS if trial.fault == "act_late"], ids=str)
def test_a_built_in_confirmer_finds_a_late_effect_if_any_read_shows_it(trial):
    outcome = trial.run()
    assert outcome.acted
    assert outcome.states == (("needs_review",) if trial.action in ("move", "autofocus") else ("applied",))


def test_the_manuals_example_passes_and_says_what_went_to_a_person(run_pytest):
    result = run_pytest(**{name: examples()[name] for name in ("site_steps", "test_steps")})
    result.assert_outcomes(passed=len(MISHAPS) - 1)
    [line] = [line for line in result.outlines if line.startswith("Steps, move, went to a person: ")]
    left = set(line.partition(": ")[2].split(", "))
    assert {"drop_before", "drop_after+no_reads"} <= left and not {"drop_after", "refuse"} & left
    assert "Steps, move, took effect unseen, behind a failure envelope: fail_after" in result.outlines
