"""The oracles for drives."""

import itertools
import math

from tests.proof import motion
from tests.proof.ages import PATIENCE
from tests.proof.evidence import Violation
from tests.proof.truth import ever_held
from tests.sim.access.evidence import STEP_DELAY, STEP_LIFE, would_move

_WORK = 0.005
"""Seconds of the gateway's own callbacks."""
_SLEW = 0.03
_TO_NOTICE = 10
"""Seconds for a look or two to see motion, and for the stop to arrive."""


def _rides(evidence):
    """Each drive that began, with the steps that left, in that order."""
    for ride in (ride for ride in evidence.rides if ride.id):
        intents = [intent for intent in evidence.of_drive[ride.id] if intent.is_step]
        steps = [arrival for intent in intents for arrival in evidence.arrivals_of.get(intent, ())]
        yield ride, sorted(steps, key=lambda arrival: arrival.left_at)


def _received(evidence, arrival):
    return evidence.tries[arrival.request_id].received_at


def nobody_else_moves_it(evidence):
    for ride, _ in _rides(evidence):
        since, until = evidence.surely_driven(ride)
        evidence.seen["drives"] += 1
        for arrival in (each for each in evidence.sent if since < each.left_at < until):
            intent = evidence.intent(arrival.request_id)
            is_anothers = intent.caller != ride.owner or evidence.tries[arrival.request_id].by_operator
            if is_anothers and would_move(intent) and ride.robot in evidence.robots(intent):
                yield Violation("in use", f"{arrival.request_id} left during {ride.name}", intent)
        for other in (each for each in evidence.rides if each.id and each.robot == ride.robot):
            asked_at, began_at = evidence.began(other)
            if other.owner != ride.owner and since < asked_at and began_at < until:
                yield Violation("in use", f"{other.name} began during {ride.name}")
        for hold in (hold for hold in evidence.holds if hold.covers([ride.robot])):
            locked_at, released_at = evidence.surely_locked(hold)
            if locked_at < evidence.began(ride)[0] and since < released_at:
                yield Violation("locked out", f"{ride.name} began during {hold.name}")


def in_use_for_a_reason(evidence):
    """Nothing is lost to `IN_USE` but a command that would move a robot which another caller drives."""

    def drivers(this):
        for ride in evidence.rides:
            if any(
                start < this.closed_at and end > this.received_at
                for start, end in evidence.maybe_driven(ride)
            ):
                yield ride

    for intent in evidence.round.intents:
        for this in (this for this in intent.tries if this.code == "IN_USE"):
            evidence.seen["calls that met a drive"] += 1
            others = [ride for ride in drivers(this) if ride.owner != intent.caller or this.by_operator]
            if not would_move(intent) or not (
                any(ride.robot in evidence.robots(intent) for ride in others)
                or evidence.excuses(
                    others and evidence.may_be_unread(intent, this.received_at, this.closed_at),
                    "a command was refused because the platform did not tell its robot",
                )
            ):
                yield Violation(
                    "needless in use", f"nothing explains the answer to {this.request_id}", intent
                )
    for ride in evidence.rides:
        for _, this, _ in (each for each in ride.begins if each.this.code == "IN_USE"):
            if not any(other.robot == ride.robot and other.owner != ride.owner for other in drivers(this)):
                yield Violation("needless in use", f"nothing explains the answer to {this.request_id}")


def newest_step_wins(evidence):
    """Steps leave in order of sequence, each at most once, and none after a newer call of its drive has arrived."""
    for ride, steps in _rides(evidence):
        evidence.seen["steps"] += sum(intent.is_step for intent in evidence.of_drive[ride.id])
        evidence.seen["steps that were sent"] += len(steps)
        for earlier, later in itertools.pairwise(steps):
            intent = evidence.intent(later.request_id)
            if intent.sequence <= evidence.intent(earlier.request_id).sequence:
                yield Violation("step order", f"{later.request_id} left after {earlier.request_id}", intent)
        for step in steps:
            intent = evidence.intent(step.request_id)
            for this in _newer_tries(evidence, intent):
                recorded_at = evidence.claim[step.request_id].row.created_at
                if this.instance == step.sender and this.received_at + _WORK < recorded_at:
                    yield Violation(
                        "step order", f"{step.request_id} left in spite of {this.request_id}", intent
                    )


def _newer_tries(evidence, step):
    newer = (each for each in evidence.of_drive[step.drive] if each.sequence > step.sequence)
    return [this for each in newer for this in each.tries if this.received_at and not this.by_operator]


def one_on_the_wire(evidence):
    """A step leaves only when the one before it has ended, or is lost."""
    for _, steps in _rides(evidence):
        for earlier, later in itertools.pairwise(steps):
            if later.left_at < min(earlier.ended_at, _received(evidence, earlier) + STEP_LIFE - _SLEW):
                text = f"{later.request_id} left while {earlier.request_id} was on the wire"
                yield Violation("one step", text, evidence.intent(later.request_id))


def steps_are_prompt(evidence):
    """Within 50 ms and one round trip: that of the last step to be answered, or else of the drive's beginning."""
    for ride, steps in _rides(evidence):
        asked_at, began_at = evidence.began(ride)
        for step in steps:
            intent = evidence.intent(step.request_id)
            ended = sorted(
                (e for e in steps if e.ended_at < step.left_at and e.fault not in _NO_ENVELOPE),
                key=lambda e: e.ended_at,
            )
            trips = [began_at - asked_at, *(_round_trip(evidence, each) for each in ended)]
            waited = step.left_at - min(
                e.received_at for e in intent.tries if e.received_at and e.instance == step.sender
            )
            # The last answer may still have been on its way, or in its commit.
            if waited > min(max(trips[-2:]), STEP_LIFE) * (1 + _SLEW) + STEP_DELAY + _WORK:
                yield Violation("late step", f"{step.request_id} left after {waited:.3f} s", intent)


_NO_ENVELOPE = ("drop_before", "drop_after", "hang_before", "act_late", "garbled", "cut_reply", "outage")
_NO_ENVELOPE += ("502_before", "502_after", "proxy_timeout")


def _round_trip(evidence, step):
    """As long as it can have seemed to its sender."""
    until = step.ended_at + evidence.access.platform_delay
    return (
        max([until, *(span.until for span in evidence.during(step.left_at, until, "freeze"))]) - step.left_at
    )


def _is_lost(evidence, step):
    return step.fault in _NO_ENVELOPE or step.ended_at > step.left_at + STEP_LIFE


def _stop_is_due(evidence, step):
    """By when its stop must have set out. It waits for an instance that is active, and for the platform."""
    due = step.left_at + STEP_LIFE * (1 + _SLEW) + PATIENCE
    is_hindered = evidence.during(step.left_at, due + 1, "outage", "slow_connections") or evidence.restarts(
        step.left_at, due
    )
    return None if is_hindered else due


def _stop_set_out(evidence, robot, since, until):
    """Whether a cancel of motion was dialled, which may be its driver's own."""
    stops = (
        e for e in evidence.arrivals_on[robot] if evidence.intent(e.request_id).action == "cancel_motion"
    )
    return any(stop.left_at > since and stop.dialled_at < until for stop in stops)


def lost_steps_are_stopped(evidence):
    for ride, steps in _rides(evidence):
        for step in (step for step in steps if _is_lost(evidence, step)):
            evidence.seen["steps that were lost"] += 1
            due = _stop_is_due(evidence, step)
            if (
                due
                and not _stop_set_out(evidence, ride.robot, step.left_at, due)
                and not _is_passed(evidence, step, due)
            ):
                text = f"no stop followed {step.request_id}"
                yield Violation("lost step", text, evidence.intent(step.request_id))


def _is_passed(evidence, step, until):
    """Whether newer work, which is no step, may have reached the robot."""
    robot = evidence.intent(step.request_id).targets[0]
    for intent in evidence.round.intents:
        if intent.action in ("move", "go_to", "charge", "issue", "resume") and not intent.is_step:
            for claim in filter(None, (evidence.claim.get(this.request_id) for this in intent.tries)):
                is_new = _received(evidence, step) < claim.row.created_at < until
                if is_new and claim.steps[0].state == "sending" and robot in evidence.robots(intent):
                    return evidence.excuses(True, "an owed stop was withheld for newer work")
    return False


def steps_block_nothing(evidence):
    """No step is ever in doubt, and no call is told to wait for one."""
    for intent in evidence.round.intents:
        for this in intent.tries:
            own, named = evidence.claim.get(this.request_id), evidence.round.claims.get(this.entry_id)
            if intent.is_step and own and any(s.state in ("unknown", "needs_review") for s in own.steps):
                yield Violation("lost step", f"{this.request_id} was in doubt", intent)
            if this.code == "BLOCKED" and named and (holder := evidence.intent(named.row.request_id)).is_step:
                arrival = evidence.arrival.get(named.row.request_id)
                is_lost = arrival and this.closed_at > arrival.left_at + STEP_LIFE + PATIENCE
                if is_lost and not evidence.during(arrival.left_at, this.closed_at):
                    yield Violation("lost step", f"{holder.number} blocked {this.request_id}", intent)


def the_drive_goes_on(evidence):
    """On a quick site, a step is sent unless a newer call, a stop or a fault is close by. Older losses do not count."""
    if (
        2 * evidence.access.platform_delay + 6 * evidence.access.database_delay
        > STEP_DELAY + 0.2 * evidence.access.platform_delay
    ):
        return
    for ride, _ in _rides(evidence):
        since, until = evidence.surely_driven(ride)
        for intent in (each for each in evidence.of_drive[ride.id] if each.is_step):
            this, at = intent.tries[0], intent.tries[0].received_at
            if (
                not (at and this.direct and since < at < until - 1)
                or this.instance != ride.begins[-1].this.instance
            ):
                continue
            if (
                this.code in ("BLOCKED", "RATE_LIMITED")
                or evidence.during(at - 3, at + 1)
                or intent in evidence.arrivals_of
            ):
                continue
            near = (
                e
                for e in evidence.arrivals_on[ride.robot]
                if e.dialled_at < at + 0.1 and min(e.ended_at, e.left_at + 2.5) > at - 0.1
            )
            is_crowded = any(e.fault or not evidence.intent(e.request_id).is_step for e in near)
            others = (e for e in evidence.intents_on[ride.robot] if not (e.is_step or e.is_stop))
            is_crowded |= any(  # An ordinary command holds the scope until it is answered.
                e.request_id in evidence.claim and e.received_at < at + 0.1 and at - 0.1 < (e.closed_at or 0)
                for other in others
                for e in other.tries
            )
            is_refusing = (
                any(e.fault and at - 30 < e.time < at for e in evidence.sent) and this.code == "NOT_SENT"
            )
            if not (
                is_crowded
                or is_refusing
                or any(e.received_at < this.closed_at for e in _newer_tries(evidence, intent))
            ):
                yield Violation("step held back", f"{this.request_id} was told {this.code}", intent)


def silence_stops_the_robot(evidence):
    """A stop sets out a second after the last step, and is pursued until no step moves the robot."""
    cases = []
    for ride, steps in _rides(evidence):
        all_steps = [e for e in evidence.arrivals_on[ride.robot] if evidence.intent(e.request_id).is_step]
        for step in (step for step in steps if step.changed):
            due = _stop_is_due(evidence, step)
            if due and not any(step.left_at < e.left_at < due + STEP_LIFE for e in all_steps):
                evidence.seen["silences"] += 1
                if not _stop_set_out(evidence, ride.robot, step.left_at, due):
                    cases.append((step, due, "no stop had set out"))
            since = max(step.acted_at, step.left_at + STEP_LIFE)
            cases.append(
                (step, evidence.calm(since, _TO_NOTICE, stops_on=[ride.robot]), "it was not stopped")
            )
    cases = [case for case in cases if _is_last(evidence, *case[:2])]
    questions = [(_is_stepping, step.fields["dogCode"], due, due) for step, due, _ in cases]
    answers = ever_held(questions, evidence.round.arrivals, evidence.round.options)
    for (step, due, text), is_moving in zip(cases, answers, strict=True):
        if (
            is_moving
            and not _is_passed(evidence, step, due)
            and not motion.is_excused(evidence, step, step.left_at, due)
        ):
            text = f"{step.request_id} went on {due - step.acted_at:.1f} s after it acted: {text}"
            yield Violation("silence", text, evidence.intent(step.request_id))


def _is_stepping(station, robot):
    return station.robots[robot].activity == "move"


def _is_last(evidence, step, until):
    later = (
        e
        for e in evidence.arrivals_on[step.fields["dogCode"]]
        if e.changed and step.acted_at < e.acted_at <= until
    )
    return not any(evidence.intent(each.request_id).action == "move" for each in later)


def ends_for_its_causes(evidence):
    """No step leaves after a stated cause, and without one the drive does not end."""
    for ride, steps in _rides(evidence):
        causes, restarted_at = [*evidence.causes(ride)], evidence.restarted_at(ride)
        why, _, ended_at = min(causes, key=lambda cause: cause[2])
        for step in (step for step in steps if step.left_at > ended_at):
            text = f"{step.request_id} left after {ride.name} had ended by {why}"
            yield Violation("drive's end", text, evidence.intent(step.request_id))
        until = evidence.surely_driven(ride)[1]
        for intent in evidence.of_drive[ride.id]:
            for this in (
                this for this in intent.tries if this.code == "DRIVE_ENDED" and this.closed_at < until
            ):
                yield Violation("drive's end", f"nothing explains the answer to {this.request_id}", intent)
        evidence.seen[f"drives that ended by: {ride.ending}"] += 1
        possible = {why for why, may, _ in causes if may <= ended_at} | (
            {"restart"} if restarted_at < math.inf else set()
        )
        if ride.ending not in possible and not (ride.ending == "silence" and restarted_at < math.inf):
            about = next(iter(evidence.of_drive[ride.id]), None)
            yield Violation(
                "drive's end", f"{ride.name} is said to have ended by {ride.ending}, not {possible}", about
            )
