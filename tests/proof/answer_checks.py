"""The oracles for what callers are told."""

from tests.proof import ages
from tests.proof.equipment import are_rivals
from tests.proof.evidence import Violation
from tests.proof.limits import is_hidden_by_failure
from tests.proof.record import MAKERS

_JOURNEYS = ("go_to", "charge", "move")


def answers(evidence):
    """A definite answer is true, and for a key all definite answers agree."""
    for intent in evidence.round.intents:
        effects = [
            a for a in evidence.arrivals_of.get(intent, ()) if a.took_effect and not evidence.is_late(a)
        ]
        for this in intent.tries:
            if this.status == 400 and _names_anothers_entry(evidence, intent):
                continue
            if this.code == "IDEMPOTENCY_KEY_EXPIRED" and _was_removed(evidence, intent):
                continue
            if this.status in (400, 500) or (this.status == 422 and not evidence.shares_key(intent)):
                yield Violation("answer", f"{this.request_id} got {this.code}", intent)
            elif this.is_definite and this.code not in ("VERDICT_REFUSED", "IDEMPOTENCY_KEY_REUSED"):
                evidence.seen["definite answers judged"] += 1
                if not _is_true(evidence, intent, this, effects):
                    yield Violation("answer", f"{this.request_id} was told what is not true", intent)


def _names_anothers_entry(evidence, intent):
    """To a service, that looks like an id that does not exist."""
    named = evidence.round.claims.get(intent.repeat_of)
    return named is not None and evidence.intent(named.row.request_id).caller != intent.caller


def _was_removed(evidence, intent):
    claims = (evidence.claim.get(this.request_id) for this in intent.tries)
    return any(claim and claim.row.id in evidence.round.removed for claim in claims)


def _is_true(evidence, intent, this, effects):
    claim, arrival = evidence.round.claims.get(this.entry_id), evidence.arrival_behind(this)
    if this.success:
        by_state = claim and any(step.state == "applied" for step in claim.steps)  # Judged as a verdict.
        own = not (claim and intent.key) or evidence.intent(claim.row.request_id).stands_for(intent)
        if intent.action in MAKERS and this.data:
            return own and (
                this.data in evidence.stray_codes or (arrival is not None and this.data == arrival.made)
            )
        return own and (by_state or (arrival is not None and arrival.accepted))
    if this.status == 200:
        return arrival is not None and _is_refusal(evidence, intent, arrival)
    if this.code == "PLATFORM_REFUSED":
        twins = [intent] if intent.key else evidence.twins_of(intent)
        tried = [each for twin in twins for each in evidence.arrivals_of.get(twin, ())]
        return sum(not evidence.was_answered(each) for each in tried) >= 2 and arrival not in effects
    never_sent = this.code in ("EXPIRED", "ALREADY_APPLIED") or (claim and claim.row.code == "SUPERSEDED")
    before = [each for each in effects if evidence.tries[each.request_id].sent_at < this.sent_at]
    return not (never_sent and intent.key and any(each.time < this.ended_at for each in before))


def _is_refusal(evidence, intent, arrival):
    """A credential that stays expired must burn no key."""
    expired = evidence.during(arrival.time, arrival.time, "credential")
    if not intent.is_stop and any(span.until > arrival.time + evidence.timing.wait for span in expired):
        return arrival.fault in ("refuse", "fail_after")
    return not arrival.accepted or is_hidden_by_failure(evidence, arrival)


def client_errors(evidence):
    """The Python client's `TransportError` says that the call had no effect."""
    for intent, arrivals in evidence.arrivals_of.items():
        for _, since, until in (error for error in intent.errors if error[0] == "TransportError"):
            for arrival in (each for each in arrivals if each.took_effect and not evidence.is_late(each)):
                this = evidence.tries[arrival.request_id]
                if not this.by_operator and since <= this.sent_at and arrival.acted_at < until:
                    text = f"{this.request_id} took effect, and the client said that nothing had"
                    yield Violation("client error", text, intent)


def wanted_patrols_run(evidence):
    """Whoever is told that a patrol or template exists, by a success or by `ALREADY_APPLIED`, has got one."""
    for intent in evidence.round.intents:
        for this in (this for this in intent.tries if this.success or this.code == "ALREADY_APPLIED"):
            if intent.action not in MAKERS:
                if not this.success:
                    yield Violation("wanted", f"{this.request_id} makes nothing, and was not sent", intent)
                continue
            made = [
                a for a in evidence.arrivals_on[intent.targets[0]] if a.made and a.acted_at < this.ended_at
            ]
            if this.success and intent.key and not any(a.made in evidence.stray_codes for a in made):
                made = [each for each in made if evidence.intent(each.request_id) is intent]
            if not made and not intent.repeat_of:
                yield Violation("wanted", f"{this.request_id} was told of what nobody had made", intent)


def superseded_for_a_reason(evidence):
    """Nothing is lost to `SUPERSEDED` but for a stop or another command that came after it was first asked for."""
    for intent in (each for each in evidence.round.intents if not each.is_step):  # Those have their own.
        for this in (this for this in intent.tries if this.code == "SUPERSEDED"):
            claim = evidence.round.claims.get(this.entry_id)
            if claim and claim.row.code != "SUPERSEDED" and any(s.state == "moot" for s in claim.steps):
                continue  # It was sent, and is judged as a verdict.
            evidence.seen["calls that were superseded"] += 1
            if not has_successor(evidence, intent, this.ended_at, claim):
                yield Violation(
                    "superseded", f"nothing newer explains the answer to {this.request_id}", intent
                )


def has_successor(evidence, intent, until, claim):
    since, targets = ages.first_asked(evidence, intent), [*intent.targets]
    is_undone = claim is not None and claim.row.code != "SUPERSEDED"
    if is_undone:  # A call without a key has met a twin's entry, whose run or template counts too.
        since = min(since, claim.row.created_at)
        targets += [each.made for each in evidence.arrivals_on[targets[0]] if each.made]
    if intent.action in _JOURNEYS:
        targets.append(targets[0].replace("DOG", "TM"))
    near = [other for target in targets for other in evidence.intents_on[target]]
    for other in near:
        if other.ordered_with:  # It is as old as the call that meant it.
            other, is_sent = other.ordered_with, True
        else:
            is_sent = other.is_stop or (
                other is not intent
                and (is_undone or other.action == "issue" != intent.action or are_rivals(other, intent))
                and any(this.request_id in evidence.claim for this in other.tries)
            )
        left = (a.left_at for a in evidence.arrivals_of.get(other, ()) if is_undone and a.left_at <= until)
        if is_sent and max([ages.last_heard(evidence, other, until), *left]) > since:
            return True
    return ages.on_clocks_apart(evidence, until, intent, *near)
