"""The oracles for the stops that nobody will retry: a `Stop-After`, and one that was answered with a 202."""

from tests.proof import motion
from tests.proof.ages import PATIENCE
from tests.proof.equipment import halts
from tests.proof.evidence import RESTARTS, Violation
from tests.proof.truth import ever_held, is_pointless

_SLEW = 0.021
"""How much slower than true time a gateway's clock runs while it follows a step."""


def timed_stops(evidence):
    """A camera that was started with `Stop-After` gets its stop on time, and in the end it stands still."""
    prompt, final = [], []
    for start in evidence.round.arrivals:
        intent = evidence.intent(start.request_id)
        if intent.stop_after and start.changed:
            evidence.seen["starts with Stop-After"] += 1
            due = _latest_for_timed_stop(evidence, start, intent.stop_after)
            final.append((start, motion.time_to_stop(evidence, start, due)))
            if start.acted_at < due and not _was_tried(evidence, start, due):
                prompt.append((start, due))
    for start, due in motion.still_at_work(evidence, prompt + final):
        if not motion.is_excused(evidence, start, start.left_at, due):
            text = f"{start.request_id} was still turning after {due - start.left_at:.1f} s"
            yield Violation("timed stop", text, evidence.intent(start.request_id))


def _was_tried(evidence, start, due):
    """Whether a stop set out in time, or none could reach the platform."""
    intent = evidence.intent(start.request_id)
    return evidence.during(start.left_at, due + 1, "outage", "slow_connections") or any(
        start.left_at < other.left_at
        and other.dialled_at <= due
        and halts(evidence.intent(other.request_id), intent)
        for other in evidence.arrivals_on[intent.targets[0]]
    )


def _latest_for_timed_stop(evidence, start, seconds):
    """It waits for an instance that is active. After a clock step, the next one may count the seconds afresh."""
    stepped = evidence.during(0, start.left_at + seconds, "clock_step")
    afresh = seconds * (1 + _SLEW) if stepped else 0
    due = max(start.left_at + max(seconds, afresh), start.acted_at) + PATIENCE
    for span in evidence.round.spans:
        if span.kind in RESTARTS and span.since < due and span.until + 1 > start.left_at:
            due = max(due, span.until + 1 + afresh)
    return due


def accepted_stops_are_pursued(evidence):
    """A stop that got a 202 reaches the platform in the end, unless nothing is left for it to stop."""
    cases = []
    for intent in evidence.round.intents:
        for this in intent.tries if intent.is_stop else ():
            if this.status != 202 or this.received_at is None:
                continue
            evidence.seen["stops that were answered with a 202"] += 1
            due = motion.after_calm(evidence, this, this.received_at)
            if not _has_arrived(evidence, intent, this.received_at, due):
                cases.append((intent, this, due))
    questions = [(is_pointless, intent, this.received_at, due) for intent, this, due in cases]
    answers = ever_held(questions, evidence.round.arrivals, evidence.round.options)
    for (intent, this, due), was_pointless in zip(cases, answers, strict=True):
        claim = evidence.round.claims.get(this.entry_id)
        if was_pointless or (claim and any(step.by.startswith("operator") for step in claim.moves)):
            continue
        withheld = motion.has_newer_work(evidence, this, this.received_at, due)
        if not (
            evidence.excuses(withheld, "an owed stop was withheld for newer work")
            or evidence.excuses(claim is None, "a stop died with its process")
        ):
            yield Violation("owed stop", f"{this.request_id} got a 202, and was dropped", intent)


def _has_arrived(evidence, intent, since, until):
    return any(
        other.acted and since < other.ended_at and other.acted_at < until
        for other in evidence.arrivals_on[intent.targets[0]]
        if evidence.intent(other.request_id).action == intent.action
    )
