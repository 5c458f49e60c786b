"""The rules of measuring and advice, on made-up histories."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.advice import LEAST_DAYS, LEAST_LOST, LEAST_SAMPLES, advise
from policies.confirmation import ABSENCES
from policies.elapsed import DAY
from policies.history import Line, Sent, doubt_of
from policies.measuring import Contact, Effect, Outages, Spread, Times, effect_of
from policies.timing import Timing

CHECK, ANN = "confirmer:issue", "operator:ann"
LOST = Sent("e", "issue", "issue", "service", "applied", "CONNECTION_LOST", 0, 0, 0.1, 90, False)
BROKE, UNSEEN = Line(0.1, "unknown", "gateway", "Broke."), Line(0.2, "unknown", CHECK, ABSENCES[0])
CLEARED = Line(95, "not_applied", CHECK, "No run.")


def seen(at, by=CHECK, alert=None):
    return Line(at, "applied", by, "A run.", alert=alert, has_evidence=True)


def answered(seconds, at=0, code=None):
    return LOST._replace(code=code, created_at=at, sent_at=at, ended_at=at + seconds, replied=code is None)


def quick(samples=LEAST_SAMPLES, days=LEAST_DAYS, lost=LEAST_LOST):
    """The times of a platform that does everything within a second."""
    times = Times()
    for number in range(samples):
        times.add_reply(sent := answered(1, number % days * DAY), Outages())
        times.add_effect(sent, Effect(0, 1, 0, after_reply=number >= lost, is_late=False))
    return times


def advice(times, was_ever_late=False, **timing):
    given = advise(times, Timing(**timing), was_ever_late=was_ever_late)
    return [(given[name].course, given[name].seconds) for name in ("reply_timeout", "settle")]


KEEP, TOO_FEW = [("keep", 60), ("keep", 30)], [("too_few", 60), ("too_few", 30)]


def test_lowering_takes_many_samples_from_many_days_and_goes_by_half_to_a_floor():
    assert 0.99**LEAST_SAMPLES < 0.05
    assert advice(Times()) == advice(quick(samples=299)) == advice(quick(days=6)) == TOO_FEW
    assert advice(quick(lost=29)) == advice(quick(), was_ever_late=True) == KEEP
    assert advice(quick()) == [("lower", 30), ("lower", 15)]
    assert advice(quick(), reply_timeout=30, settle=15) == [("lower", 20), ("lower", 10)]
    assert advice(quick(), reply_timeout=20, settle=10) == [("keep", 20), ("keep", 10)]
    assert advice(quick(), wait=45)[0] == ("lower", 45)


def test_one_slow_case_raises_its_setting_and_keeps_the_other_from_being_lowered():
    slow, late = quick(), quick()
    slow.add_reply(answered(41), Outages())
    late.add_effect(LOST, Effect(0, 16, 16, after_reply=False, is_late=False))
    assert advice(slow) == [("raise", 85), ("keep", 30)]
    assert advice(late) == [("keep", 60), ("raise", 35)]


def test_a_mere_upper_bound_raises_nothing_and_forbids_lowering():
    times = quick()
    times.add_effect(LOST, Effect(0, 400, 0, after_reply=True, is_late=False))
    times.add_reply(answered(50, code="PLATFORM_ERROR"), Outages())
    assert advice(times) == KEEP


def test_timeouts_forbid_lowering_and_raise_once_they_are_over_one_in_a_hundred():
    times, outage = quick(), Outages([Contact(10, False, 0)])
    for _ in range(10):
        times.add_reply(answered(60, code="REPLY_TIMEOUT"), outage)
    for _ in range(3):
        times.add_reply(answered(60, code="REPLY_TIMEOUT"), Outages())
        assert advice(times) == KEEP and times.replies["issue"].percentile(99) == 1
    times.add_reply(answered(60, code="REPLY_TIMEOUT"), Outages())
    assert advice(times)[0] == ("raise", 120) and times.replies["issue"].percentile(99) is None


def test_a_flood_of_joystick_steps_hides_no_other_operations_timeouts():
    times = quick(samples=20)
    for _ in range(1000):
        times.add_reply(answered(0.05)._replace(operation="controlDog"), Outages())
    for _ in range(5):
        times.add_reply(answered(60, code="REPLY_TIMEOUT"), Outages())
    assert advice(times)[0] == ("raise", 120)


def test_a_refused_credential_and_a_restart_are_no_samples():
    times = Times()
    times.add_reply(answered(0.001)._replace(code="ALL_REFUSED"), Outages())
    times.add_reply(answered(500, code="GATEWAY_RESTARTED"), Outages())
    assert (times.replies, times.broken, times.longest_unanswered) == ({}, {"issue": 1}, 0)


@pytest.mark.parametrize(
    ("history", "at_most", "calls_for", "is_late"),
    [
        pytest.param([seen(50)], 50, 0, False, id="the first look came late"),
        pytest.param([UNSEEN, seen(50)], 50, 50, False, id="looks missed it"),
        pytest.param(
            [UNSEEN, Line(1, "unknown", CHECK, "Walking."), seen(200)], None, 0.2, False, id="unclear"
        ),
        pytest.param([UNSEEN, seen(900, ANN)], None, 0.2, False, id="a person saw it"),
        pytest.param([UNSEEN, seen(DAY)], None, 0.2, False, id="looks had ended"),
        pytest.param([CLEARED, seen(150, alert="late_effect")], 150, 150, True, id="late"),
        pytest.param([CLEARED, seen(DAY, alert="late_effect")], None, 95, True, id="late, after its watch"),
        pytest.param(
            [CLEARED, Line(800, "needs_review", CHECK, "Whose?"), seen(900, ANN)],
            *(None, 95, True),
            id="late, says a person",
        ),
    ],
)
def test_what_a_history_shows_of_an_effect(history, at_most, calls_for, is_late):
    effect = effect_of(LOST, [BROKE, *history], Outages(), Timing())
    assert (effect.at_most, effect.calls_for, effect.is_late) == (at_most, calls_for, is_late)


def test_a_state_that_matches_at_the_first_look_is_not_timed():
    assert effect_of(LOST._replace(action="charge"), [BROKE, seen(1)], Outages(), Timing()).at_most is None


def test_a_late_effect_raises_settle_whatever_outage_hides_its_time():
    times, history = Times(), [BROKE, CLEARED, seen(500, alert="late_effect")]
    times.add_effect(LOST, effect_of(LOST, history, Outages([Contact(0, False, 0)]), Timing()))
    assert advice(times)[1] == ("raise", 60)


def test_a_crash_is_an_outage_from_the_last_event():
    changes = [(10, False, 9), (12, False, 10), (20, True, 12), (100, True, 70)]
    outages = Outages(Contact(*change) for change in changes)
    assert [outages.within(*span) for span in ((0, 10), (15, 80), (20, 70), (0, 999))] == [0, 15, 0, 40]


@given(st.lists(st.floats(0.001, 1e6), min_size=1), st.sampled_from([50, 99, 100]))
def test_a_percentile_is_never_too_short(durations, percent):
    spread = Spread()
    for seconds in durations:
        spread.add(seconds)
    exact = sorted(durations)[math.ceil(len(durations) * percent / 100) - 1]
    assert exact * (1 - 1e-9) <= spread.percentile(percent) <= exact * 1.0201


@pytest.mark.parametrize(
    ("steps", "doubt"),
    [
        ([(1, "succeeded", "platform")], None),
        ([(9, "unknown", "gateway"), (20, "needs_review", CHECK)], (None, 991, [])),
        ([(9, "unknown", "gateway"), (20, "succeeded", "platform")], ("platform", 11, [])),
        ([(9, "unknown", "gateway"), (10, "applied", ANN), (40, "succeeded", "platform")], (ANN, 1, [])),
        (
            [(9, "unknown", "gateway"), (10, "applied", ANN), (40, "rejected", "platform", "reply_differs")],
            (ANN, 1, [ANN]),
        ),
        (
            [
                (0, "unknown", "gateway"),
                (95, "not_applied", CHECK),
                (500, "needs_review", CHECK),
                (505, "moot", ANN),
            ],
            (ANN, 100, [CHECK]),
        ),
    ],
)
def test_a_doubt_counts_once_for_whoever_ended_it_last(steps, doubt):
    history = [Line(at, state, by, "", None, *alert) for at, state, by, *alert in steps]
    assert doubt_of(history, now=1000) == doubt
