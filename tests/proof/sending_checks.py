"""The oracles for when a command may leave the gateway, and how long its caller may be kept."""

import itertools
import math
import re
from collections import defaultdict

from tests.proof.evidence import Violation
from tests.proof.record import UNRESOLVED

_GRACE = 2
"""Seconds that an answer may take beyond the wait that was asked for. The Python client allows no more."""
_ON_THE_WAY = 0.5
"""Seconds from a real gateway to its simulator, on a machine that is not starved."""


def _by_scope(evidence):
    """For each scope, the commands that were sent under it, in the order in which they left."""
    sent = defaultdict(list)
    for arrival in sorted(evidence.round.arrivals, key=lambda arrival: arrival.left_at):
        for scope in evidence.intent(arrival.request_id).scopes:
            sent[scope].append(arrival)
    return sent.values()


def in_order_of_arrival(evidence):
    """Of two new commands for one scope, the one that reached the gateway first does not leave second."""
    for arrivals in _by_scope(evidence):
        tries = [evidence.tries[each.request_id] for each in arrivals if _is_new(evidence, each)]
        for ahead, behind in itertools.pairwise(tries):
            evidence.seen["commands that waited for a scope"] += (
                behind.received_at < evidence.arrival[ahead.request_id].left_at
            )
            if behind.received_at < ahead.received_at and behind.instance == ahead.instance:
                text = f"{behind.request_id} reached the gateway before {ahead.request_id}, and left after it"
                yield Violation("order", text, evidence.intent(behind.request_id))


def _is_new(evidence, arrival):
    """Whether it can be no retry. A retry waits for its entry first, and only then for the scope."""
    intent, this = evidence.intent(arrival.request_id), evidence.tries[arrival.request_id]
    if this.received_at is None or intent.repeat_of:
        return False
    twins = [intent] if intent.key else evidence.twins_of(intent)
    earlier = (each for twin in twins for each in twin.tries if each is not this and each.received_at)
    return not any(each.received_at < this.received_at for each in earlier)


def one_holder(evidence):
    """No command leaves while one that was sent before it under the same scope is unresolved."""
    for arrivals in _by_scope(evidence):
        for earlier, later in itertools.pairwise(arrivals):
            claim = evidence.claim.get(earlier.request_id)
            steps = [step for step in claim.steps if step.at <= later.left_at] if claim else []
            if steps and steps[-1].state in UNRESOLVED:
                text = f"{later.request_id} left while {earlier.request_id} was {steps[-1].state}"
                yield Violation("one holder", text, evidence.intent(later.request_id))
            elif (
                steps and steps[-1].state == "moot" and _was_only_waved_away(evidence, claim, earlier, later)
            ):
                text = (
                    f"{later.request_id} left before {earlier.request_id}, which was called moot, had acted"
                )
                yield Violation("one holder", text, evidence.intent(later.request_id))


def _was_only_waved_away(evidence, claim, earlier, later):
    """Whether a person's `moot` freed the scope before quiet. Only a stop may do that."""
    if not (earlier.took_effect and later.left_at < earlier.acted_at) or evidence.is_late(earlier):
        return False
    on_target = evidence.arrivals_on[evidence.intent(earlier.request_id).targets[0]]
    stops = (each for each in on_target if evidence.intent(each.request_id).is_stop)
    stopped = any(earlier.left_at < stop.left_at < later.left_at for stop in stops)
    return claim.moves[-1].by.startswith("operator") and not stopped


def never_sent_late(evidence):
    """But for a stop, nothing leaves after its `Not-After`, or after its caller has left or had an error."""
    for arrival in evidence.round.arrivals:
        intent, this = evidence.intent(arrival.request_id), evidence.tries[arrival.request_id]
        if intent.is_stop:
            continue
        if intent.not_after and _left_after(evidence, arrival, intent.not_after):
            yield Violation("sent late", f"{this.request_id} left after its Not-After", intent)
        goes_alone = "respond-async" in this.headers.get("Prefer", "")
        if this.closed_at is not None and this.closed_at < arrival.left_at and not goes_alone:
            yield Violation("sent late", f"{this.request_id} left after its call had ended", intent)


def _left_after(evidence, arrival, moment):
    """`Not-After` is by the gateway's own clock."""
    if arrival.left_by_wall is not None:
        return arrival.left_by_wall > moment
    return arrival.time > moment + _ON_THE_WAY and not evidence.during(moment, arrival.time, "slow", "freeze")


def nobody_left_waiting(evidence):
    """A call is answered within the wait that it asked for, unless its instance was killed or frozen."""
    for intent in evidence.round.intents:
        for this in intent.tries:
            if this.received_at is None:
                continue
            asked = re.search(r"wait=([\d.]+)", this.headers.get("Prefer", ""))
            due = this.received_at + max(float(asked[1]) if asked else evidence.timing.wait, 1) + _GRACE
            if (this.closed_at or math.inf) > due and not evidence.during(this.received_at, due, "freeze"):
                yield Violation("left waiting", f"{this.request_id} had no answer in time", intent)
