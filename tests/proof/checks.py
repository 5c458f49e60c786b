"""The oracles for effects and verdicts. Each compares what was said with the simulator's log."""

import json
from collections import Counter
from dataclasses import replace

from tests.proof.ages import first_asked, on_clocks_apart
from tests.proof.answer_checks import has_successor
from tests.proof.evidence import RESTARTS, Violation
from tests.proof.limits import is_hidden_by_failure
from tests.proof.record import MAKERS, TOOK_EFFECT
from tests.proof.truth import ever_held, goal_holds, is_pointless


def one_attempt(evidence):
    for request_id, count in Counter(arrival.request_id for arrival in evidence.round.arrivals).items():
        if count > 1:
            yield Violation("one attempt", f"{request_id} arrived {count} times", evidence.intent(request_id))


def acts_once(evidence):
    """With a key, any command but a stop. Without one, an issue or create whose result was not ended."""
    for intent, arrivals in evidence.arrivals_of.items():
        if intent.is_stop or not (intent.key or intent.action in MAKERS):
            continue
        effects = [arrival for arrival in arrivals if arrival.took_effect]
        timely = [arrival for arrival in effects if not evidence.is_late(arrival)]
        evidence.seen["limit: acted twice, once later than quiet"] += len(effects) > 1 >= len(timely)
        if not intent.key:
            timely = [a for a in timely[:-1] if _is_guarded(evidence, a, timely[-1])] + timely[-1:]
        if len(timely) > 1:
            yield Violation("acts once", f"{[a.request_id for a in timely]} all took effect", intent)


def _is_guarded(evidence, first, repeat):
    on_it = (a for a in evidence.arrivals_on.get(first.made, ()) if a.time < repeat.time)
    ended = any(evidence.intent(a.request_id).action in ("stop", "cancel", "delete") for a in on_it)
    if evidence.clock_jumped(first.time, repeat.time):
        return False
    return not ended and repeat.time - first.time < evidence.timing.repeat_window


def recorded_first(evidence):
    for arrival in evidence.round.arrivals:
        intent, claim = evidence.intent(arrival.request_id), evidence.claim.get(arrival.request_id)
        if claim is None and intent.is_stop:
            if not evidence.excuses(_died_unsynced(evidence, arrival), "a stop died with its process"):
                yield Violation("recorded", f"the stop {arrival.request_id} was never recorded", intent)
        elif claim is None:
            yield Violation("recorded", f"{arrival.request_id} reached the platform without an entry", intent)


def _died_unsynced(evidence, stop):
    """Whether its process was killed as the stop went, and so before the journal's sync."""
    since, until = (stop.dialled_at, stop.left_at + 0.01) if stop.sender else (stop.time - 1, stop.time + 1)
    return any(span.since >= since for span in evidence.during(since, until, "kill"))


def verdicts(evidence):
    """Every state that an entry was ever in, not only its last."""
    questions = []
    for claim in evidence.round.claims.values():
        intent, arrival = evidence.intent(claim.row.request_id), evidence.arrival.get(claim.row.request_id)
        for step in claim.moves:
            evidence.seen["states judged"] += 1
            for test, about in _needs(evidence, claim, step, intent, arrival):
                wrong = Violation("verdict", f"{claim.row.request_id} was {step.state} by {step.by}", intent)
                if test:
                    questions.append(((test, about, claim.row.created_at, step.at), wrong))
                else:
                    yield wrong
    asked = [question for question, _ in questions]
    answers = ever_held(asked, evidence.round.arrivals, evidence.round.options)
    yield from (wrong for (_, wrong), held in zip(questions, answers, strict=True) if not held)


_WRONG = [(None, None)]


def _needs(evidence, claim, step, intent, arrival):
    """What must have been true of the equipment for this step to be right: nothing, or `_WRONG`, or tests."""
    row, effect = claim.row, arrival is not None and arrival.took_effect
    accepted = arrival is not None and arrival.accepted and arrival.acted_at <= step.at
    right_code = row.result is None or (accepted and row.result == arrival.made)
    last = step is claim.moves[-1]
    match step.state:
        case "succeeded":
            right = accepted and (right_code or _took_a_late_code(evidence, row, step))
        case "rejected":
            right = arrival is not None and (
                not (effect or arrival.accepted) or is_hidden_by_failure(evidence, arrival)
            )
        case "not_sent":
            right = arrival is None
        case "not_applied":
            right = not effect or evidence.is_late(arrival)
        case "applied" if intent.action in MAKERS:
            right = (accepted and (right_code or not last)) or _took_a_late_code(evidence, row, step)
        case "applied":
            return [] if accepted else [(goal_holds, intent)]
        case "partial" if last:
            return list(_items(row, intent, None if arrival and evidence.is_late(arrival) else arrival))
        case "moot" if row.code == "SUPERSEDED":
            right = arrival is None and (
                _is_outranked(evidence, intent, step.at) or has_successor(evidence, intent, step.at, claim)
            )
        case "moot" if (
            step.by == "gateway" and intent.is_step and _seemed_lost(evidence, claim, step, arrival)
        ):
            right = True
        case "moot" if step.by == "gateway":
            right = _was_replaced(evidence, claim, step, intent)
        case "moot" if step.by.startswith("confirmer") and intent.action != "issue":
            return [(is_pointless, intent)]
        case "moot" if step.by.startswith("confirmer"):
            right = accepted
        case _:
            right = True
    return [] if right else _WRONG


def _is_outranked(evidence, intent, until):
    """Whether a call of its drive with a higher sequence had arrived."""
    near = evidence.intents_on[intent.targets[0]] if intent.drive else ()
    newer = (each for each in near if each.drive == intent.drive and each.sequence > intent.sequence)
    return any(this.received_at and this.received_at < until for each in newer for this in each.tries)


def _seemed_lost(evidence, claim, step, arrival):
    """Whether a drive's step had no envelope within its second, or its instance lost the ledger meanwhile."""
    is_overdue = step.at > claim.row.created_at + 0.97 and not (arrival and arrival.ended_at < step.at - 0.5)
    is_cut_off = evidence.during(claim.row.created_at, step.at, "slow_commits", *RESTARTS)
    if arrival is None:
        return is_overdue or bool(is_cut_off or evidence.during(claim.row.created_at, step.at, "outage"))
    return is_overdue or bool(is_cut_off) or not evidence.was_answered(arrival)


def _took_a_late_code(evidence, row, step):
    """No record names its issuer, so the late run of an earlier twin passes for this command's own.

    A late reply may since have put the right code in the row, so the step's evidence counts too.
    """
    taken = any(code == row.result or code in str(step.evidence) for code in evidence.stray_codes)
    evidence.seen["limit: a late twin's result was taken for a command's own"] += taken
    return taken


def _items(row, intent, arrival):
    for code, finding in json.loads(row.batch_items).items():
        changed = arrival is not None and code in arrival.changed
        if finding == "not_applied" and changed:
            yield from _WRONG
        elif finding != "not_applied" and not changed:
            yield is_pointless, replace(intent, targets=[code])


def _was_replaced(evidence, claim, step, intent):
    """The entry that it names is judged in its own turn."""
    later = evidence.round.claims.get(step.detail)
    is_stop = later and evidence.intent(later.row.request_id).is_stop  # A refused one found it at rest.
    return (
        later is not None
        and (
            later.row.created_at > (first_asked(evidence, intent) if is_stop else claim.row.created_at)
            or on_clocks_apart(evidence, step.at, intent, evidence.intent(later.row.request_id))
        )
        and set(intent.targets) <= set(evidence.intent(later.row.request_id).targets)
        and any(move.state in TOOK_EFFECT or (is_stop and move.state == "rejected") for move in later.steps)
    )


_IDLE = ("not_applied", "rejected")


def late_effects_alert(evidence):
    """An issue or create that acted after it was cleared, or although it was refused."""
    owners = {claim.row.result: claim for claim in evidence.round.claims.values()}
    for arrival in (
        each for each in evidence.round.arrivals if each.made and each.request_id in evidence.claim
    ):
        claim = evidence.claim[arrival.request_id]
        if any(step.state in _IDLE for step in claim.steps) and owners.get(arrival.made, claim) is claim:
            evidence.seen["effects after not_applied or rejected"] += 1
            if claim.alerts or claim.row.state not in _IDLE or _is_told_of_a_twin(evidence, arrival):
                continue
            is_hidden = evidence.round.options.get("hidden_runs") and arrival.path == "issue"
            if evidence.excuses(is_hidden, "a late run was one that the platform never lists"):
                continue
            if evidence.clock_jumped(arrival.time, arrival.acted_at + evidence.timing.watch_for):
                evidence.seen["limit: a watch was cut short by an instance with a wrong clock"] += 1
            elif _soon_vanished(evidence, arrival):
                evidence.seen["limit: a late run was cancelled and left the list before a look was due"] += 1
            else:
                text = f"{arrival.request_id} acted after it was cleared, and nobody was told"
                yield Violation("late effect", text, evidence.intent(arrival.request_id))


def _is_told_of_a_twin(evidence, arrival):
    """Where replies have no code, nothing shows which of two cleared twins made the run."""
    return any(
        step.alert == "late_effect" and step.at > arrival.acted_at and arrival.made in str(step.evidence)
        for claim in evidence.round.claims.values()
        for step in claim.steps
    )


def _soon_vanished(evidence, arrival):
    """Some platforms drop a cancelled waiting run, and a watch may pause for 2.5 times `settle`."""

    if evidence.round.options.get("cancelled_rows") != "vanish":
        return False

    def has_vanished(station, code):
        return code in station.executions and station.executions[code].vanished

    pause = 2.5 * evidence.timing.settle
    until = arrival.acted_at + pause
    for twin in evidence.arrivals_on[arrival.fields["taskCode"]] if arrival.path == "issue" else ():
        if twin.path == "issue" and twin.left_at < until and not evidence.was_answered(twin):
            until = max(until, evidence.quiet_at(twin))  # Until then the run may be that one's.
    question = (has_vanished, arrival.made, arrival.acted_at, until)
    return ever_held([question], evidence.round.arrivals, evidence.round.options)[0]


def comes_to_rest(evidence):
    if evidence.round.stuck:
        yield Violation("comes to rest", "callers were still without a definite answer long after the faults")
    for claim in evidence.round.claims.values():
        if claim.row.state in ("sending", "unknown"):
            text = f"{claim.row.request_id} is still {claim.row.state}"
            yield Violation("comes to rest", text, evidence.intent(claim.row.request_id))
    for line in evidence.round.crashes:
        yield Violation("no crash", line[:2000])
