"""The oracles for stops: none is held back, and none is undone."""

from tests.proof.checks import Violation
from tests.proof.disruptions import PULSE
from tests.proof.record import TOOK_EFFECT

_SLOWEST = 0.25 + 0.25
"""Seconds from caller to platform: the gateway's stated patience, and as much again for the way."""
_TURNS = 5
"""A stop needs about this many times as many turns of the processes as a call that does nothing."""
_RESTARTS = ("kill", "freeze", "terminate")


def never_held_back(evidence):
    for intent in evidence.round.intents:
        for this in intent.tries if intent.is_stop else ():
            if this.status is None or this.code == "VERDICT_REFUSED":
                continue
            evidence.seen["stops judged"] += 1
            if arrival := evidence.arrival.get(this.request_id):
                delay = arrival.time - this.sent_at
                if delay > _SLOWEST and not _machine_was_slow(evidence, this.sent_at, arrival.time):
                    yield Violation("stop held back", f"{this.request_id} took {delay:.2f} s", intent)
            elif this.replayed:
                claim = evidence.round.claims[this.entry_id]
                same = evidence.intent(claim.row.request_id) is intent or not intent.key
                if not same or not any(step.state in TOOK_EFFECT for step in claim.steps):
                    yield Violation("stop held back", f"{this.request_id} got another's answer", intent)
            elif not evidence.during(this.sent_at, this.ended_at + 0.3, "outage", "kill", "freeze"):
                yield Violation("stop held back", f"{this.request_id} was not sent: {this.code}", intent)


def _machine_was_slow(evidence, since, until):
    lag = max(
        (span.until - span.since - PULSE for span in evidence.during(since, until, "slow", "freeze")),
        default=0,
    )
    slow = until - since <= _SLOWEST + _TURNS * lag
    evidence.seen["stops over 0.5 s while the process was frozen or starved"] += slow
    return slow


def never_undone(evidence):
    """A command that was asked for before a stop is not sent after it; one that may land after it raises an alert."""
    for target, arrivals in evidence.arrivals_on.items():
        stops = [a for a in arrivals if evidence.intent(a.request_id).is_stop and a.accepted]
        for arrival in arrivals:
            intent = evidence.intent(arrival.request_id)
            if intent.is_stop or not arrival.took_effect or evidence.is_late(arrival):
                continue
            known_at = _known_at(evidence, intent, arrival)
            for stop in stops:
                if known_at < evidence.tries[stop.request_id].sent_at and stop.acted_at < arrival.acted_at:
                    evidence.seen["commands that landed after a later stop"] += 1
                    if text := _undone(evidence, intent, arrival, stop, known_at):
                        yield Violation("stop undone", f"{target}: {arrival.request_id} {text}", intent)


def _known_at(evidence, intent, arrival):
    """By when the gateway had surely heard of the intent. Without a key, a definite answer ends a chain of tries."""
    if not intent.key:
        return arrival.time
    answered = [this.ended_at for this in intent.tries if this.status]
    return min([*answered, *(each.time for each in evidence.arrivals_of[intent])])


def _undone(evidence, intent, arrival, stop, known_at):
    claim, of_stop = evidence.claim.get(arrival.request_id), evidence.claim.get(stop.request_id)
    sent_at = evidence.tries[arrival.request_id].sent_at
    if sent_at > (asked_at := evidence.tries[stop.request_id].sent_at):
        entries = (evidence.claim.get(this.request_id) for this in intent.tries)
        recorded = any(each and each.row.created_at < asked_at for each in entries)
        taker = evidence.tries[stop.request_id].instance
        met = any(
            this.status and this.ended_at < stop.time and this.instance == taker for this in intent.tries
        )
        unrecorded = of_stop is None or evidence.during(stop.time, stop.time, "freeze")
        if (unrecorded or not (recorded or met)) and evidence.during(known_at - 1, arrival.time, *_RESTARTS):
            evidence.seen["limit: a retry followed a stop, and one of the two was in no ledger"] += 1
            return None
    if sent_at > stop.time:
        return f"was a retry, sent after the stop {stop.request_id}"
    if not (claim and of_stop and of_stop.row.state == "succeeded") or "may_follow_stop" in claim.alerts:
        return None  # A stop without an acknowledgement promises nothing.
    if evidence.during(stop.time, of_stop.steps[-1].at + 0.5, *_RESTARTS):
        evidence.seen["limit: a warning was lost in a restart"] += 1
        return None
    return f"landed after the stop {stop.request_id}, and nobody was told"
