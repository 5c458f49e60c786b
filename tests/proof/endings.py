"""The oracles for how a story ends. They need the times that only the simulation sees."""

from tests.proof import ages, motion
from tests.proof.equipment import JOYSTICK, are_rivals, can_be_halted, halts
from tests.proof.evidence import Violation
from tests.proof.limits import is_hidden_by_failure
from tests.proof.record import MAKERS


def still_after_a_stop(evidence):
    """Once a caller has been told that its stop worked, no command that left before it keeps the equipment going."""
    cases = {}
    for stop, told_at in _acknowledged_stops(evidence):
        of_stop = evidence.intent(stop.request_id)
        for start in (each for target in of_stop.targets for each in evidence.arrivals_on[target]):
            is_older = start.changed and start.left_at < stop.left_at
            if is_older and halts(of_stop, evidence.intent(start.request_id)) and _passed(stop, start):
                first = evidence.intent(start.request_id).tries[0]
                if (first.received_at or first.sent_at) > (
                    evidence.tries[stop.request_id].received_at or stop.left_at
                ):
                    continue  # It is the newer of the two, and only connected sooner.
                cases.setdefault(start.seq, (start, motion.time_to_stop(evidence, start, told_at), stop))
    evidence.seen["commands that acted after an acknowledged stop"] += len(cases)
    for start, due, stop in motion.still_at_work(evidence, cases.values()):
        intent, of_stop = evidence.intent(start.request_id), evidence.intent(stop.request_id)
        if not (
            motion.is_excused(evidence, start, evidence.tries[stop.request_id].received_at, due)
            or evidence.excuses(stop.request_id not in evidence.claim, "a stop died with its process")
            or ages.on_clocks_apart(evidence, due, intent, of_stop)
        ):
            text = (
                f"{start.request_id} was at work {due - start.acted_at:.0f} s on, despite {stop.request_id}"
            )
            yield Violation("still after a stop", text, intent)


def _passed(stop, start):
    return not stop.accepted or stop.acted_at < start.acted_at


def _acknowledged_stops(evidence):
    for intent in evidence.round.intents:
        for this in intent.tries if intent.is_stop else ():
            if this.success and this.received_at and (stop := evidence.arrival_behind(this)):
                yield stop, this.ended_at


def newest_in_force(evidence):
    """No command undoes a newer one for the same equipment, whether it is sent later or only lands later."""
    for arrivals in evidence.arrivals_on.values():
        starts = [
            a for a in arrivals if a.accepted and a.sender and not evidence.intent(a.request_id).is_stop
        ]
        starts.sort(key=lambda arrival: arrival.acted_at)
        for index, older in enumerate(starts):
            intent = evidence.intent(older.request_id)
            rivals = (
                a for a in reversed(starts[:index]) if are_rivals(evidence.intent(a.request_id), intent)
            )
            newer = next(rivals, None)
            if not (newer and older.changed) or newer.fields == older.fields:
                continue
            if ages.first_known(evidence, older) < ages.first_asked(
                evidence, evidence.intent(newer.request_id)
            ):
                evidence.seen["commands that acted after a newer one"] += 1
                if not _may_land_later(evidence, older, newer):
                    text = f"{older.request_id} acted after the newer {newer.request_id}"
                    yield Violation("newest in force", text, intent)


def _may_land_later(evidence, older, newer):
    of_older, of_newer = evidence.intent(older.request_id), evidence.intent(newer.request_id)
    if newer.left_at < older.left_at:
        was_refused = evidence.claim[newer.request_id].row.state == "rejected"
        return (was_refused and is_hidden_by_failure(evidence, newer)) or ages.on_clocks_apart(
            evidence, older.left_at, of_older, of_newer
        )
    crossed = of_older.scopes != of_newer.scopes and "move" in (of_older.action, of_newer.action)
    freed = of_older.action in JOYSTICK and any(
        evidence.intent(stop.request_id).is_stop
        and older.left_at < stop.ended_at
        and stop.left_at < newer.left_at
        for stop in evidence.arrivals_on[of_older.targets[0]]
    )
    return (
        evidence.excuses(evidence.is_late(older), "a command landed after a newer one, and later than quiet")
        or evidence.excuses(crossed, "a step and a journey, which share no scope, crossed on their way")
        or evidence.excuses(freed, "a step or pan that a stop had replaced landed after the next one")
    )


def success_is_of_this_call(evidence):
    """A call without a key is not given the success of a twin whose work has since been stopped or replaced."""
    for intent in evidence.round.intents:
        for this in () if intent.key or intent.is_stop else intent.tries:
            first = this.success and this.received_at and evidence.arrival_behind(this)
            if not first or first.request_id == this.request_id or not first.accepted:
                continue
            evidence.seen["successes that a twin without a key was given"] += 1
            if reversal := _reversal(evidence, intent, first, this):
                text = (
                    f"{this.request_id} got the success of {first.request_id}, despite {reversal.request_id}"
                )
                yield Violation("success of this call", text, intent)


def _reversal(evidence, intent, first, this):
    """The last command to bear on the work of `first`, if it ended that work and the gateway could know."""
    last = None
    for other in evidence.arrivals_on.get(first.made or intent.targets[0], ()):
        theirs = evidence.intent(other.request_id)
        if not (other.accepted and first.left_at < other.left_at and other.acted_at < this.received_at):
            continue
        if intent.action in MAKERS:
            bears = theirs.action in ("stop", "cancel", "delete")
        else:
            bears = halts(theirs, intent) or are_rivals(theirs, intent) or theirs.body == intent.body
        last = other if bears else last
    if not last or last.fields == first.fields or last.acted_at < first.acted_at:
        return None
    if evidence.is_late(first) and _took_over(evidence, first):
        return None
    is_known = last.sender == this.instance or evidence.was_recorded(last.request_id, this.received_at)
    if evidence.excuses(not is_known, "a command followed a stop that its machine could not know of"):
        return None
    apart = ages.on_clocks_apart(evidence, this.ended_at, intent, evidence.intent(last.request_id))
    return None if apart else last


def _took_over(evidence, late):
    """Whether a twin took its run for its own, so that the gateway put the stop down to that twin."""
    owners = (claim for claim in evidence.round.claims.values() if claim.row.result == late.made)
    taken = bool(late.made) and any(claim.row.request_id != late.request_id for claim in owners)
    return evidence.excuses(taken, "a late twin's result was taken for a command's own")


def no_needless_alert(evidence):
    """A joystick's step that a stop has passed leaves nothing for a person to do."""
    claims = evidence.round.claims
    for claim in claims.values():
        for step in (step for step in claim.steps if step.alert == "may_follow_stop"):
            intent = evidence.intent(claim.row.request_id)
            passed = (
                [claims.get(name) for name in (step.detail or "").split(", ")] if intent.is_stop else [claim]
            )
            if all(each and evidence.intent(each.row.request_id).action in JOYSTICK for each in passed):
                yield Violation("needless alert", f"{claim.row.request_id} warns of a step", intent)


def own_stops_spare_newer_work(evidence):
    """A stop of the gateway's own halts nothing that was first asked for after the stop was meant."""
    for stop in evidence.round.arrivals:
        of_stop = evidence.intent(stop.request_id)
        if not (of_stop.ordered_with and stop.changed and stop.sender):
            continue
        evidence.seen["the gateway's own stops that halted something"] += 1
        for target in of_stop.targets:
            start = _halted_by(evidence, stop, target)
            if start and _was_wanted(evidence, start, stop):
                text = f"{stop.request_id} halted the newer {start.request_id}"
                yield Violation("own stop", text, evidence.intent(start.request_id))


def _halted_by(evidence, stop, target):
    of_stop = evidence.intent(stop.request_id)
    starts = (
        each
        for each in evidence.arrivals_on[target]
        if each.accepted and each.acted_at < stop.acted_at and can_be_halted(evidence.intent(each.request_id))
    )
    halted = (each for each in starts if halts(of_stop, evidence.intent(each.request_id)))
    last = max(halted, key=lambda each: each.acted_at, default=None)
    return last if target in stop.changed else None


def _was_wanted(evidence, start, stop):
    intent, meant = evidence.intent(start.request_id), evidence.intent(stop.request_id).ordered_with
    asked_at = ages.first_asked(evidence, intent)
    if meant is intent or asked_at < evidence.tries[stop.request_id.partition("+")[0]].received_at:
        return False
    for other in evidence.stops_on[intent.targets[0]]:
        heard = ages.last_heard(evidence, other, stop.acted_at)
        if halts(other, intent) and not other.ordered_with and heard > asked_at:
            return False
    if evidence.claim[start.request_id].row.state == "rejected" and is_hidden_by_failure(evidence, start):
        return False  # Its caller was told that it had failed.
    if intent.stop_after and start.left_at + intent.stop_after < stop.acted_at:
        return False
    return not (
        evidence.excuses(
            stop.left_at < start.left_at and not evidence.was_answered(stop, before=start.left_at),
            "a stop of the gateway's was lost, and landed after newer work",
        )
        or ages.on_clocks_apart(evidence, stop.acted_at, intent, meant)
    )
