"""Whether a command keeps equipment moving for longer than the gateway needs to stop it."""

import math

from tests.proof.equipment import halts, has_read_out, is_at_work, takes_over
from tests.proof.own_stops import is_own
from tests.proof.record import Span
from tests.proof.truth import POSITION_NOISE, ever_held

_TO_NOTICE = 10
"""Seconds for a look or two to see motion, and for the stop to arrive."""
_LONGEST_PAUSE = 15
"""Between two tries of an owed stop."""


def time_to_stop(evidence, start, since):
    """By when the gateway must have stopped `start`, if it has had cause to from `since` on."""
    timing, since = evidence.timing, max(since, start.acted_at)
    is_unseen = not has_read_out(evidence.intent(start.request_id), evidence.round.options)
    since = max(since, min(start.ended_at, start.acted_at + timing.wait))
    if is_unseen and not evidence.was_answered(start):  # Nothing tells of it, so the stop goes at quiet.
        return after_calm(evidence, start, since, timing.reply_timeout + timing.settle + _TO_NOTICE)
    return after_calm(evidence, start, since)


def after_calm(evidence, about, since, seconds=_TO_NOTICE):
    """The end of the first so many seconds in which nothing hindered a look at its target, or a stop."""
    hindrances = [span for span in evidence.round.spans if span.kind != "clock_step" and span.until > since]
    for target in evidence.intent(about.request_id).targets:
        makers = (each for each in evidence.round.arrivals if each.made == target)
        for other in (*evidence.arrivals_on[target], *makers):
            if other.fault == "lagging_reads":
                hindrances.append(Span("lag", other.time, other.time + evidence.timing.settle))
            elif other.fault and (is_own(other.request_id) or evidence.intent(other.request_id).is_stop):
                hindrances.append(Span("lost stop", other.time, other.ended_at))
    due = since + seconds
    for span in sorted(hindrances, key=lambda span: span.since):
        if span.since < due and span.until + _LONGEST_PAUSE > since:
            due = max(due, span.until + _LONGEST_PAUSE + seconds)
    return due


def still_at_work(evidence, cases):
    """Those of `(start, due, ...)` whose start is what keeps its equipment going at `due`."""
    cases = [case for case in cases if not _was_taken_over(evidence, *case[:2])]
    questions = [(is_at_work, evidence.intent(start.request_id), due, due) for start, due, *_ in cases]
    answers = ever_held(questions, evidence.round.arrivals, evidence.round.options)
    return [case for case, at_work in zip(cases, answers, strict=True) if at_work]


def _was_taken_over(evidence, start, until):
    """A newer command for the same goal changes nothing, but the work is now its own."""
    intent = evidence.intent(start.request_id)
    return any(
        other.acted
        and start.acted_at < other.acted_at <= until
        and (other.changed or not evidence.intent(other.request_id).is_stop)
        and (other.changed or other.fields == start.fields)
        and takes_over(evidence.intent(other.request_id), intent)
        for other in evidence.arrivals_on[intent.targets[0]]
    )


def is_excused(evidence, start, meant_at, due):
    """Whether a stated limit explains why `start` was not stopped by `due`."""
    claim = evidence.claim.get(start.request_id)
    gave_up = due - start.acted_at > evidence.timing.review_after and bool(
        claim and claim.alerts & {"stop_failed", "stop_after_failed"}
    )
    return (
        evidence.excuses(evidence.is_late(start), "a command landed after a stop, and later than quiet")
        or evidence.excuses(
            has_newer_work(evidence, start, meant_at, due), "an owed stop was withheld for newer work"
        )
        or evidence.excuses(
            _has_lost_issue(evidence, start, meant_at, due), "an owed stop was withheld for newer work"
        )
        or evidence.excuses(
            _is_covered_by_run(evidence, start, meant_at, due), "a run withheld a follow-up, or hid its cause"
        )
        or evidence.excuses(
            _only_creeps(evidence, start, due), "a robot crept within the noise of its reports"
        )
        or evidence.excuses(gave_up, "an owed stop could not get through in `review_after`, with an alert")
    )


def _has_lost_issue(evidence, start, meant_at, due):
    """Whether a newer issue for this robot was lost and is not yet quiet, so that its run may be about to begin."""
    robot = evidence.intent(start.request_id).targets[0]

    def is_for_robot(station, code):
        return code in station.templates and robot in station.templates.get(code).robots

    questions = [
        (is_for_robot, issue.fields["taskCode"], issue.left_at, issue.left_at)
        for issue in evidence.round.arrivals
        if issue.path == "issue" and meant_at < issue.left_at < due < evidence.quiet_at(issue)
        if not evidence.was_answered(issue, before=due) and not (issue.made and issue.acted_at < due)
    ]
    return any(ever_held(questions, evidence.round.arrivals, evidence.round.options))


def _only_creeps(evidence, start, due):
    """Whether it was a journey of so few centimetres that the last two looks could not tell it from rest."""
    intent, places = evidence.intent(start.request_id), []
    if intent.action not in ("go_to", "charge"):
        return False

    def note_place(station, code):
        places.append(station.robots[code].pose[:2])

    question = (note_place, intent.targets[0], max(start.acted_at, due - _TO_NOTICE), due)
    ever_held([question], evidence.round.arrivals, evidence.round.options)
    return all(math.dist(places[0], place) <= 2 * POSITION_NOISE for place in places)


def _is_covered_by_run(evidence, start, meant_at, due):
    """Whether the robot was on a run that began after the stop, or on any while no reply told of `start`."""
    robot, older = evidence.intent(start.request_id).targets[0], set()

    def runs(station):
        return {code for code, run in station.executions.items() if run.status == "2" and robot in run.robots}

    def note_older(station, _):
        older.update(runs(station) if evidence.was_answered(start) else ())

    questions = [
        (note_older, None, meant_at - 1, meant_at - 1),  # The platform's times are in whole seconds.
        (lambda station, _: runs(station) - older, None, max(start.acted_at, meant_at), due),
    ]
    return ever_held(questions, evidence.round.arrivals, evidence.round.options)[1]


def has_newer_work(evidence, about, meant_at, until):
    """Whether a start that is newer than the stop may have reached the equipment, and was not stopped since.

    One that has an entry and never arrived counts too, since a crash leaves the gateway unable to tell.
    """
    intent = evidence.intent(about.request_id)
    near = [each for target in intent.targets for each in evidence.intents_on[target]]
    for newer in (each for each in near if not each.is_stop and _shares_equipment(each, intent)):
        for this in (this for this in newer.tries if this.request_id != about.request_id):
            claim, arrival = evidence.claim.get(this.request_id), evidence.arrival.get(this.request_id)
            if not claim or not meant_at < claim.row.created_at < until:
                continue
            is_new = until - claim.row.created_at < 1  # It may be about to leave.
            if (
                arrival is None
                and not is_new
                and not any(step.state == "unknown" and step.at < until for step in claim.steps)
            ):
                continue
            if not _was_stopped(
                evidence, newer, arrival.left_at if arrival else claim.row.created_at, until - _TO_NOTICE
            ):
                return True
    return False


def _shares_equipment(start, other):
    from_stop = other.is_stop and (halts(other, start) or other.action.startswith("cancel_"))
    is_journey = {start.action, other.action} <= {"go_to", "move", "charge"}
    return from_stop or is_journey or takes_over(start, other)


def _was_stopped(evidence, start, since, until):
    return any(
        since < stop.left_at
        and stop.ended_at < until
        and stop.accepted
        and evidence.was_answered(stop)
        and halts(evidence.intent(stop.request_id), start)
        for stop in evidence.arrivals_on[start.targets[0]]
    )
