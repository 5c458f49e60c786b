"""Each oracle can fail: a true record is falsified in one place, and the oracle objects."""

import asyncio
import copy
from dataclasses import replace

import pytest

from tests.proof import answer_checks, checks, endings, owed_checks, sending_checks, stop_checks
from tests.proof.evidence import Evidence
from tests.proof.oracles import ORACLES
from tests.sim.loop import now
from tests.sim.scripts import HALT, ISSUE, PAN, attempt, go_to, intend, play, stories


async def _script(run):
    await attempt(run, issue := intend(run, ISSUE), "drop_before")  # 0.0, cleared and repeated as 0.1
    await asyncio.sleep(100)
    await attempt(run, issue)
    first = asyncio.create_task(attempt(run, intend(run, go_to(100)), "slow_reply", seconds=2))  # 1.0
    await asyncio.sleep(0.5)
    await asyncio.gather(first, attempt(run, intend(run, go_to(200), not_after=now() + 5)))  # 2.0
    await asyncio.sleep(0.5)
    await attempt(run, intend(run, HALT))  # 3.0
    await attempt(run, intend(run, PAN, stop_after=3))  # 4.0, and its timed stop, which arrives last


@pytest.fixture(scope="module")
def true_round():
    return play(_script)


def _act(arrival, seconds_later):
    vars(arrival).update(acted_at=arrival.time + seconds_later, accepted=True, changed=("TE-1",), made="TE-1")


def _set(thing, **values):
    for name, value in values.items():
        setattr(thing, name, value)


def _send_after_the_stop(it):
    at = it.arrival["3.0"].acted_at + 0.1
    _set(it.arrival["2.0"], left_at=at, time=at, acted_at=at)


def _raise_transport_error(it):
    it.intent("2.0").errors.append(("TransportError", it.tries["2.0"].sent_at, it.tries["2.0"].ended_at))


def _delay_the_timed_stop(it):
    stop = it.round.arrivals[-1]
    _set(stop, **dict.fromkeys(("dialled_at", "left_at", "time", "acted_at"), stop.time + 1))


def _give_the_run_to_another(it):
    it.round.intents.append(other := replace(it.intent("0.1"), key="another", tries=[]))
    it.arrival["0.1"].request_id = other.new_try(it.tries["0.1"].sent_at).request_id = "9.0"


_LIES = [
    (checks.one_attempt, lambda it: it.round.arrivals.append(it.arrival["1.0"])),
    (checks.acts_once, lambda it: _act(it.arrival["0.0"], 1)),
    (checks.recorded_first, lambda it: it.round.claims.pop(it.claim["1.0"].row.id)),
    (checks.recorded_first, lambda it: it.round.claims.pop(it.claim["3.0"].row.id)),
    (checks.verdicts, lambda it: _set(it.claim["1.0"].steps[-1], state="not_applied")),
    (checks.verdicts, lambda it: _set(it.claim["0.0"].steps[-1], state="applied")),
    (answer_checks.answers, lambda it: _set(it.tries["0.1"], data="TE-ANOTHER")),
    (answer_checks.client_errors, _raise_transport_error),
    (checks.late_effects_alert, lambda it: _act(it.arrival["0.0"], 100)),
    (checks.comes_to_rest, lambda it: _set(it.claim["0.0"].row, state="unknown")),
    (checks.comes_to_rest, lambda it: _set(it.round, stuck=True)),
    (checks.comes_to_rest, lambda it: it.round.crashes.append("task failed")),
    (sending_checks.in_order_of_arrival, lambda it: _set(it.tries["2.0"], received_at=1)),
    (sending_checks.one_holder, lambda it: _set(it.arrival["2.0"], left_at=it.arrival["1.0"].left_at + 1)),
    (sending_checks.never_sent_late, lambda it: _set(it.intent("2.0"), not_after=it.tries["2.0"].sent_at)),
    (sending_checks.never_sent_late, lambda it: _set(it.tries["2.0"], closed_at=it.tries["2.0"].sent_at)),
    (sending_checks.nobody_left_waiting, lambda it: _set(it.tries["1.0"], closed_at=None)),
    (stop_checks.never_held_back, lambda it: _set(it.arrival["3.0"], dialled_at=it.tries["3.0"].sent_at + 1)),
    (stop_checks.never_held_back, lambda it: it.round.arrivals.remove(it.arrival["3.0"])),
    (stop_checks.never_undone, _send_after_the_stop),
    (owed_checks.timed_stops, lambda it: it.round.arrivals.pop()),
    (owed_checks.timed_stops, _delay_the_timed_stop),
    (answer_checks.answers, lambda it: _set(it.tries["1.0"], success=False)),
    (
        answer_checks.answers,
        lambda it: _set(it.tries["0.1"], status=409, success=False, code="PLATFORM_REFUSED"),
    ),
    (answer_checks.wanted_patrols_run, lambda it: _set(it.arrival["0.1"], made=None)),
    (answer_checks.wanted_patrols_run, _give_the_run_to_another),
    (
        answer_checks.wanted_patrols_run,
        lambda it: _set(it.tries["4.0"], success=False, code="ALREADY_APPLIED"),
    ),
    (answer_checks.superseded_for_a_reason, lambda it: _set(it.tries["0.1"], code="SUPERSEDED")),
    (
        answer_checks.superseded_for_a_reason,
        lambda it: _set(it.tries["2.0"], code="SUPERSEDED", entry_id=None),
    ),
    (
        endings.newest_in_force,
        lambda it: _set(it.arrival["1.0"], acted_at=it.arrival["2.0"].acted_at + 0.001),
    ),
    (endings.no_needless_alert, lambda it: _set(it.claim["4.0"].steps[-1], alert="may_follow_stop")),
]
_SHOWN_BY_A_STORY = {
    endings.still_after_a_stop,
    endings.success_is_of_this_call,
    endings.own_stops_spare_newer_work,
    owed_checks.accepted_stops_are_pursued,
}
"""They fail in test_rules.py."""


def test_the_true_record_passes(true_round):
    assert stories(true_round) == []


@pytest.mark.parametrize(("oracle", "lie"), _LIES, ids=[oracle.__name__ for oracle, _ in _LIES])
def test_an_oracle_objects_to_a_false_record(true_round, oracle, lie):
    lie(Evidence(round_ := copy.deepcopy(true_round)))
    assert list(oracle(Evidence(round_)))


def test_every_oracle_is_shown_to_fail():
    assert {oracle for oracle, _ in _LIES} | _SHOWN_BY_A_STORY == set(ORACLES)


def test_a_story_keeps_to_the_target(true_round):
    _send_after_the_stop(Evidence(round_ := copy.deepcopy(true_round)))
    [story] = [each for each in stories(round_) if each.startswith("stop undone")]
    assert "cancel_motion DOG-002" in story and "FAULT slow_reply" in story
    assert "TM-001" not in story and "CAM-002" not in story
