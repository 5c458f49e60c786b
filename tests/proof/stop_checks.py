"""The oracles for stops: none is held back, and none is undone."""

from tests.proof.disruptions import PULSE
from tests.proof.evidence import RESTARTS, Violation
from tests.proof.record import TOOK_EFFECT

_PATIENCE = 0.25 + 0.01
"""Seconds that the gateway may keep a stop, as the docs state them, and a moment for its own work."""
_SLOWEST = 0.5
"""The same from caller to platform, where only those two ends are seen."""
_SLEW = 0.021
"""How much slower than true time a gateway's clock runs while it follows a step."""
_TURNS = 5
"""A stop needs about this many times as many turns of the processes as a call that does nothing."""


def never_held_back(evidence):
    for intent in evidence.round.intents:
        for this in intent.tries if intent.is_stop else ():
            if this.status is None or this.code == "VERDICT_REFUSED":
                continue
            evidence.seen["stops judged"] += 1
            if arrival := evidence.arrival.get(this.request_id):
                if _was_kept(evidence, this, arrival):
                    text = f"{this.request_id} took {arrival.time - this.sent_at:.2f} s"
                    yield Violation("stop held back", text, intent)
            elif this.replayed:
                claim = evidence.round.claims[this.entry_id]
                same = evidence.intent(claim.row.request_id) is intent or not intent.key
                if not same or not any(step.state in TOOK_EFFECT for step in claim.steps):
                    yield Violation("stop held back", f"{this.request_id} got another's answer", intent)
            elif not evidence.during(
                this.sent_at, this.ended_at + 0.3, "outage", "slow_connections", "kill", "freeze"
            ):
                yield Violation("stop held back", f"{this.request_id} was not sent: {this.code}", intent)


def _was_kept(evidence, this, arrival):
    if this.received_at is not None:
        frozen = evidence.during(this.received_at, arrival.dialled_at, "freeze")
        most = _SLOWEST if this.by_operator else _PATIENCE  # Only its entry shows that a repeat is a stop.
        return arrival.dialled_at - this.received_at > most and not frozen
    return arrival.time - this.sent_at > _SLOWEST and not _machine_was_slow(
        evidence, this.sent_at, arrival.time
    )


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
            tries = intent.tries if intent.key else [evidence.tries[arrival.request_id]]
            for stop in (stop for stop in stops if stop.acted_at < arrival.acted_at):
                if earlier := [this for this in tries if _came_before(evidence, this, stop)]:
                    evidence.seen["commands that landed after a later stop"] += 1
                    if text := _undone(evidence, arrival, stop, earlier):
                        yield Violation("stop undone", f"{target}: {arrival.request_id} {text}", intent)


def _came_before(evidence, this, stop):
    """Whether a gateway had surely taken up this try before the stop reached one."""
    of_stop, arrival = evidence.tries[stop.request_id], evidence.arrival.get(this.request_id)
    heard_at = this.received_at or (arrival and arrival.time) or (this.status and this.ended_at)
    return bool(heard_at) and heard_at < (of_stop.received_at or of_stop.sent_at)


def _undone(evidence, arrival, stop, earlier):
    claim, of_stop = evidence.claim.get(arrival.request_id), evidence.claim.get(stop.request_id)
    sent_at = evidence.tries[arrival.request_id].sent_at
    if not _could_know(evidence, arrival, stop, earlier):
        evidence.seen["limit: a command followed a stop, and one of the two was in no ledger"] += 1
        return None
    if _on_clocks_apart(evidence, stop, earlier):
        evidence.seen["limit: a try and a stop were timed by two clocks that had been set apart"] += 1
        return None
    if stop.dialled_at < arrival.left_at if stop.dialled_at else stop.time < sent_at:
        return f"was asked for before the stop {stop.request_id}, and sent after it"
    if not (claim and of_stop and of_stop.row.state == "succeeded") or "may_follow_stop" in claim.alerts:
        return None  # A stop without an acknowledgement promises nothing.
    if evidence.during(stop.time, of_stop.steps[-1].at + 0.5, *RESTARTS):
        evidence.seen["limit: a warning was lost in a restart"] += 1
        return None
    return f"landed after the stop {stop.request_id}, and nobody was told"


def _could_know(evidence, arrival, stop, earlier):
    """Whether the process that sent `arrival` could know both of the stop and of a try that came before it.

    It knows what it saw itself and what is in the ledger. A stop takes there the tries that its process saw.
    """
    of_stop, taken = evidence.claim.get(stop.request_id), evidence.tries[stop.request_id]
    sender, taker = (
        arrival.sender or evidence.tries[arrival.request_id].instance,
        stop.sender or taken.instance,
    )
    recorded = any(_is_recorded(evidence, this, arrival) for this in earlier)
    met = {this.instance for this in earlier}
    if arrival.sender is None:  # An address does not tell one process from the next.
        in_ledger = of_stop and not evidence.during(stop.time, stop.time, "freeze")
        disturbed = evidence.during(earlier[0].sent_at - 1, arrival.time, *RESTARTS)
        return not disturbed or (in_ledger and (recorded or any(_met(this, taken) for this in earlier)))
    in_ledger = of_stop and of_stop.committed_at < arrival.left_at
    return (in_ledger or sender == taker) and (recorded or sender in met or taker in met)


def _on_clocks_apart(evidence, stop, earlier):
    """Clocks must be synchronised. Only an active instance can do without, by catching up with the entries."""
    if not evidence.during(0, stop.time, "clock_step") or any(
        this.instance == stop.sender for this in earlier
    ):
        return False
    active = any(
        term.kind == stop.sender and term.since < stop.dialled_at < term.until
        for term in evidence.round.terms
    )
    return not (active and any(this.request_id in evidence.claim for this in earlier))


def _is_recorded(evidence, this, before):
    if claim := evidence.claim.get(this.request_id):
        return claim.row.created_at < before.left_at
    return this.code == "BLOCKED" and not evidence.during(this.sent_at, this.ended_at + 5, *RESTARTS)


def _met(this, other):
    return this.status and this.instance == other.instance


def timed_stops(evidence):
    """A camera that was started with `Stop-After` is stopped in time, or started anew, or a person is told."""
    for start in evidence.round.arrivals:
        intent = evidence.intent(start.request_id)
        if not (intent.stop_after and start.took_effect):
            continue
        evidence.seen["starts with Stop-After"] += 1
        due = _latest_for_timed_stop(evidence, start, intent.stop_after)
        ends = (
            other
            for other in evidence.arrivals_on[intent.targets[0]]
            if other.accepted and other.fields.get("ctrlType") in (None, start.fields["ctrlType"])
        )
        if any(start.acted_at < other.acted_at and (other.dialled_at or other.time) <= due for other in ends):
            continue
        claim = evidence.claim.get(start.request_id)
        if claim and claim.alerts & {"stop_after_failed", "may_follow_stop"}:
            evidence.seen["limit: a timed stop failed or was overtaken, with an alert"] += 1
        else:
            yield Violation(
                "timed stop", f"{start.request_id} was not stopped in time, and nobody was told", intent
            )


def _latest_for_timed_stop(evidence, start, seconds):
    """It waits for an instance that is active. After a clock step, the next one may count the seconds afresh."""
    stepped = evidence.during(0, start.left_at + seconds, "clock_step")
    afresh = seconds * (1 + _SLEW) if stepped else 0
    due = max(start.left_at + max(seconds, afresh), start.acted_at) + _PATIENCE
    for span in evidence.round.spans:
        if span.kind in RESTARTS and span.since < due and span.until + 1 > start.left_at:
            due = max(due, span.until + 1 + afresh)
    return due
