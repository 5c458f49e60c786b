"""The oracles for stops: none is held back, and none is undone."""

from tests.proof import ages
from tests.proof.disruptions import PULSE
from tests.proof.equipment import same_unit
from tests.proof.evidence import RESTARTS, Violation
from tests.proof.own_stops import is_own
from tests.proof.record import TOOK_EFFECT

_SLOWEST = 0.5
"""The same from caller to platform, where only those two ends are seen."""
_SYNC = 0.01
"""Seconds until a stop is in the journal."""
_TURNS = 5
"""A stop needs about this many times as many turns of the processes as a call that does nothing."""


def never_held_back(evidence):
    for intent in evidence.round.intents:
        for this in intent.tries if intent.is_stop else ():
            if this.status is None or this.code == "VERDICT_REFUSED":
                continue
            if this.by_operator and this.code == "LEDGER_UNAVAILABLE":
                continue  # It names an entry, and only that shows that it is a stop.
            evidence.seen["stops judged"] += 1
            if arrival := evidence.arrival.get(this.request_id):
                if _was_kept(evidence, this, arrival):
                    text = f"{this.request_id} took {arrival.time - this.sent_at:.2f} s"
                    yield Violation("stop held back", text, intent)
            elif this.replayed:
                claim = evidence.round.claims[this.entry_id]
                same = evidence.intent(claim.row.request_id).stands_for(intent) or not intent.key
                if not same or not any(step.state in TOOK_EFFECT for step in claim.steps):
                    yield Violation("stop held back", f"{this.request_id} got another's answer", intent)
            elif not evidence.during(
                this.sent_at, this.ended_at + 0.3, "outage", "slow_connections", "kill", "freeze"
            ):
                yield Violation("stop held back", f"{this.request_id} was not sent: {this.code}", intent)


def _was_kept(evidence, this, arrival):
    if this.received_at is not None:
        frozen = evidence.during(this.received_at, arrival.dialled_at, "freeze")
        most = _SLOWEST if this.by_operator else ages.PATIENCE  # Only its entry shows it is a stop.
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
    """A command that was asked for before a stop is not sent after it."""
    for target, arrivals in evidence.arrivals_on.items():
        stops = [a for a in arrivals if evidence.intent(a.request_id).is_stop and a.accepted]
        stops = [stop for stop in stops if not is_own(stop.request_id)]  # Each is as old as another.
        for arrival in arrivals:
            intent = evidence.intent(arrival.request_id)
            if intent.is_stop or not arrival.took_effect or evidence.is_late(arrival):
                continue
            tries = intent.tries if intent.key else [evidence.tries[arrival.request_id]]
            taken_at = evidence.tries[arrival.request_id].received_at or arrival.left_at
            known = [this for this in tries if (this.received_at or this.sent_at) <= taken_at]
            for stop in (stop for stop in stops if _left_after(evidence, arrival, stop)):
                earlier = [this for this in known if _came_before(evidence, this, stop)]
                if earlier and not _is_excused(evidence, arrival, stop, earlier):
                    text = f"{arrival.request_id} was asked for before {stop.request_id}, and sent after it"
                    yield Violation("stop undone", f"{target}: {text}", intent)


def _left_after(evidence, arrival, stop):
    if not same_unit(evidence.intent(arrival.request_id), evidence.intent(stop.request_id)):
        return False
    sent_at = evidence.tries[arrival.request_id].sent_at
    return stop.dialled_at < arrival.left_at if stop.dialled_at else stop.time < sent_at


def _came_before(evidence, this, stop):
    """Whether a gateway had surely taken up this try before the stop reached one."""
    of_stop, arrival = evidence.tries[stop.request_id], evidence.arrival.get(this.request_id)
    heard_at = (
        (this.received_at and ages.heard_at(this))
        or (arrival and arrival.time)
        or (this.status and this.ended_at)
    )
    return bool(heard_at) and heard_at < (of_stop.received_at or of_stop.sent_at)


def _is_excused(evidence, arrival, stop, earlier):
    return evidence.excuses(
        not _could_know(evidence, arrival, stop, earlier),
        "a command followed a stop that its machine could not know of",
    ) or evidence.excuses(
        _on_clocks_apart(evidence, stop, earlier) or _was_dated_later(evidence, arrival, stop, earlier),
        "two calls were timed by clocks that had been set apart",
    )


def _could_know(evidence, arrival, stop, earlier):
    """Whether the process that sent `arrival` could know both of the stop and of a try that came before it.

    It knows what it saw, and what is in its journal or the ledger. A stop takes along the tries that it met.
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
    on_disk = of_stop and (evidence.round.one_machine or sender[0] == taker[0])
    on_disk = on_disk and stop.dialled_at + _SYNC < arrival.left_at
    return (in_ledger or on_disk or sender == taker) and (recorded or sender in met or taker in met)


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
    claims = (evidence.claim[this.request_id] for this in earlier if this.request_id in evidence.claim)
    return not (active and any(claim.row.created_at < stop.dialled_at for claim in claims))


def _was_dated_later(evidence, arrival, stop, earlier):
    """Only `First-Try-Age` told of the first try, and to a process that had started on another clock."""
    unseen = all(this.received_at and this.received_at > stop.time for this in earlier)
    return unseen and evidence.clock_jumped(stop.time, arrival.left_at)


def _is_recorded(evidence, this, before):
    if claim := evidence.claim.get(this.request_id):
        return claim.row.created_at < before.left_at
    return this.code == "BLOCKED" and not evidence.during(this.sent_at, this.ended_at + 5, *RESTARTS)


def _met(this, other):
    return this.status and this.instance == other.instance
