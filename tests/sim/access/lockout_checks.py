"""The oracles for lockouts."""

import math
from collections import Counter

from tests.proof import ages
from tests.proof.evidence import Violation
from tests.proof.truth import ever_held

_LOOK, _SEARCH = 5 + 3, 60 + 5 + 3
"""Seconds until a run under way must have been seen, and one that has ended."""
_STAMP = 1.5
"""The platform gives a run's start in whole seconds, and its time takes a moment to read."""
_NOT_STOPPED = "Not every stop has been acknowledged"


def _starts(evidence, hold):
    """What was sent for its robots, stops aside."""
    for arrival in evidence.sent:
        intent = evidence.intent(arrival.request_id)
        if not intent.is_stop and hold.covers(evidence.robots(intent)):
            yield arrival, intent


def nothing_leaves(evidence):
    """Between the 201 and the release, only stops leave for the robot."""
    for hold in evidence.holds:
        since, until = evidence.surely_locked(hold)
        evidence.seen["lockouts"] += 1
        for arrival, intent in _starts(evidence, hold):
            if since < arrival.left_at < until:
                yield Violation("locked out", f"{arrival.request_id} left during {hold.name}", intent)


def nothing_fires_on_release(evidence):
    for hold in evidence.holds:
        _, released_at = evidence.surely_locked(hold)
        for arrival, intent in _starts(evidence, hold):
            sent = evidence.tries[arrival.request_id]
            earlier = [e for e in intent.tries if e.received_at and e.received_at <= sent.received_at]
            if arrival.left_at < released_at or min(map(ages.heard_at, earlier)) + 0.001 > released_at:
                continue
            if not _could_not_know(evidence, arrival, earlier, released_at, hold):
                text = f"{arrival.request_id} was first tried before the release of {hold.name}, and was sent"
                yield Violation("fires on release", text, intent)


def _could_not_know(evidence, arrival, earlier, released_at, hold):
    intent = evidence.intent(arrival.request_id)
    takers = {e.instance for e in (*earlier, *(each.this for each in hold.rightful_ends)) if e.instance}
    if evidence.excuses(
        len(takers) > 1 and evidence.clocks_differ(arrival.left_at),
        "two calls were timed by clocks that had been set apart",
    ):
        return True
    if ages.first_known(evidence, arrival) < released_at:
        return False
    earlier = [this for this in earlier if ages.heard_at(this) < released_at]
    if not intent.key:
        twins = (this for twin in evidence.twins_of(intent) for this in twin.tries)
        is_told = any(
            this.answered and this.answered[:3] in ("200", "202", "409") and "BLOCKED" not in this.answered
            for this in twins
            if earlier[0].received_at < (this.closed_at or 0) < arrival.left_at
        )
        if evidence.excuses(is_told, "a retry without a key followed a definite answer, and so was new"):
            return True
    is_elsewhere = all(this.instance != arrival.sender for this in earlier)
    was_posted = intent.key and any(
        this.answered
        and not evidence.during(this.received_at, this.closed_at + 3)
        and this.closed_at + 3 < arrival.left_at
        for this in earlier
    )
    return evidence.excuses(
        is_elsewhere and not was_posted, "a first try before a release was known only to another process"
    )


def refused_for_a_reason(evidence):
    """Nothing is lost to `LOCKED_OUT` but for a lockout on its robot since it was first asked for."""
    for intent in evidence.round.intents:
        for this in (this for this in intent.tries if this.code == "LOCKED_OUT"):
            evidence.seen["calls that were locked out"] += 1
            since = _first_asked(evidence, intent)
            times = {hold: evidence.maybe_locked(hold) for hold in evidence.holds}
            holds = [hold for hold, (start, end) in times.items() if start < this.closed_at and end > since]
            if intent.is_stop or not (
                any(hold.covers(evidence.robots(intent)) for hold in holds)
                or evidence.excuses(
                    holds
                    and not this.entry_id
                    and evidence.may_be_unread(intent, this.received_at, this.closed_at),
                    "a command was refused because the platform did not tell its robot",
                )
                or evidence.excuses(
                    evidence.clock_jumped(0, this.closed_at) or _by_two_clocks(evidence, intent, this),
                    "two calls were timed by clocks that had been set apart",
                )
            ):
                yield Violation(
                    "needless lockout", f"nothing explains the answer to {this.request_id}", intent
                )
    for ride in evidence.rides:
        for _, this, _ in (each for each in ride.begins if each.this.code == "LOCKED_OUT"):
            times = (evidence.maybe_locked(hold) for hold in evidence.holds if hold.covers([ride.robot]))
            if not any(start < this.closed_at and end > this.received_at for start, end in times):
                yield Violation("needless lockout", f"nothing explains the answer to {this.request_id}")


def _by_two_clocks(evidence, intent, this):
    return evidence.clocks_differ(this.closed_at) and len({e.instance for e in intent.tries} - {None}) > 1


def _first_asked(evidence, intent):
    """A repeat on purpose is as old as what it repeats, if that had no effect."""
    named = evidence.round.claims.get(intent.repeat_of)
    asked = [intent, *([evidence.intent(named.row.request_id)] if named else [])]
    return min(ages.first_asked(evidence, each) for each in asked)


def only_owner_or_operator(evidence):
    for claimed in (*evidence.holds, *evidence.rides):
        for each in claimed.ends:
            if each.got(403 if each in claimed.rightful_ends else 204):
                yield Violation("rights", f"{each.caller} got {each.this.answered} for ending {claimed.name}")


def terminates_nothing(evidence):
    """A lockout sends only pauses and cancels of motion, for its own robots, and only if it was asked to."""
    for stop in evidence.stops_of_lockouts():
        intent, meant = evidence.intent(stop.request_id), stop.request_id.partition("+")[0]
        named = [hold for hold in evidence.holds if meant == hold.id or meant.startswith(f"{hold.name}-")]
        is_harmless = (stop.path, str(stop.fields["command"])) in (("taskCtrl", "2"), ("controlDog", "0"))
        holds = named or [hold for hold in evidence.holds if len(hold.begins) > 1]  # It has another id.
        if not (is_harmless and any(hold.stop and hold.covers(evidence.robots(intent)) for hold in holds)):
            yield Violation("lockout's stop", f"{stop.request_id} was not asked for", intent)


def stop_leaves_it_at_rest(evidence):
    """What was under way has halted by the 201. If that warns instead, it halts once nothing hinders a stop."""
    questions, cases = [], []
    for hold in (hold for hold in evidence.holds if hold.stop and hold.id):
        _, this, body = hold.begins[-1]
        is_warned = any(warning.startswith(_NOT_STOPPED) for warning in body["warnings"])
        evidence.seen["lockouts with stop"] += 1
        evidence.seen["lockouts with stop that warned"] += is_warned
        for start, targets, test in _under_way(evidence, hold, this.received_at):
            due = evidence.calm(this.closed_at, 15, stops_on=targets) if is_warned else this.closed_at
            if due < evidence.surely_locked(hold)[1] and not _is_reported(evidence, targets, start, due):
                questions.append((test, targets[0], due, due))
                cases.append((hold, targets[0], start))
    answers = ever_held(questions, evidence.round.arrivals, evidence.round.options)
    for (hold, target, start), goes_on in zip(cases, answers, strict=True):
        is_unlisted = not target.startswith("DOG") and _may_be_unlisted(
            evidence, start, hold.begins[-1].this.closed_at
        )
        if goes_on and not evidence.excuses(is_unlisted, "a run was not in the platform's list"):
            yield Violation(
                "lockout's stop", f"{target} went on in spite of {hold.name}", _about(evidence, target)
            )


def _under_way(evidence, hold, at):
    """Each `(since when, its targets, whether it goes on)` of the robots and runs that may have been moving."""
    for robot in (code for code in evidence.access.robots if code.startswith("DOG") and hold.covers([code])):
        yield at, [robot], lambda station, code: station.robots[code].activity in ("point", "move")
    for change in {each.run: each for each in evidence.access.runs if each.at < at}.values():
        if change.status == "running" and hold.covers(change.robots):
            yield change.at, [change.run], lambda station, code: station.executions[code].status == "2"


def _is_reported(evidence, targets, since, due):
    """Whether an alert has given the stop up, or what goes on is a later command, which was still on its way."""
    for arrival in evidence.arrivals_on[targets[0]]:
        intent, claim = evidence.intent(arrival.request_id), evidence.claim.get(arrival.request_id)
        if not intent.is_stop and arrival.changed and since < arrival.acted_at < due:
            return True  # It is for `still_after_a_stop` to judge.
        if claim and any(step.alert == "stop_failed" and since < step.at < due for step in claim.steps):
            return True
    return False


def _may_be_unlisted(evidence, began_at, until):
    lags = (a for a in evidence.round.arrivals if a.fault == "lagging_reads" and a.acted)
    return evidence.round.options.get("hidden_runs") or any(
        abs(a.acted_at - began_at) < 1e-3 and until < began_at + 2 * evidence.timing.settle for a in lags
    )


def _about(evidence, target):
    makers = (evidence.intent(a.request_id) for a in evidence.round.arrivals if a.made == target)
    return next(makers, None) or next(iter(evidence.intents_on[target]), None)


def begun_runs_are_alerted(evidence):
    """Unless a fault hinders every look until the lockout is released."""
    alerts = {(alert.lockout, alert.run) for alert in evidence.access.alerts}
    changes = evidence.access.runs
    first = {each.run: each for each in reversed(changes) if each.status == "running"}
    for hold in evidence.holds:
        since, until = hold.begins[-1].this.closed_at, evidence.surely_locked(hold)[1]
        for run in (run for run in first.values() if hold.covers(run.robots) and since < run.at < until):
            evidence.seen["runs that a locked robot began"] += 1
            ended_at = min(
                (e.at for e in changes if e.run == run.run and e.status in ("finished", "terminated")),
                default=math.inf,
            )
            due = evidence.calm(run.at, _LOOK, pause=5)
            due = due if due < ended_at else evidence.calm(max(run.at, ended_at), _SEARCH, pause=5)
            if not (
                (hold.id, run.run) in alerts
                or evidence.excuses(
                    until < due
                    and (evidence.during(since, until + 3) or _may_be_unlisted(evidence, run.at, until)),
                    "a lockout was released while a fault hid its robot's run",
                )
                or evidence.excuses(
                    evidence.round.options.get("hidden_runs"), "a run was not in the platform's list"
                )
                or evidence.excuses(
                    run.at < hold.begins[-1].this.received_at + _STAMP,
                    "a run began in the second of its lockout",
                )
            ):
                text = f"{run.run} began {run.at - since:.1f} s into {hold.name}, and nobody was told"
                yield Violation("breach", text, _about(evidence, run.run))


def no_false_alert(evidence):
    """A run has at most one alert for each time that it began or was resumed under that lockout."""
    holds = {hold.name: hold for hold in evidence.holds}
    for (_, reason, run), count in Counter(alert[1:] for alert in evidence.access.alerts).items():
        evidence.seen["alerts of a breach"] += count
        hold = holds[reason]
        since, until = evidence.maybe_locked(hold)
        begun = [
            e.at
            for e in evidence.access.runs
            if (e.run, e.status) == (run, "running") and hold.covers(e.robots)
        ]
        if count > sum(since < at < until for at in begun) and not (
            evidence.excuses(
                count == 1 and any(at < since and _may_be_unlisted(evidence, at, since) for at in begun),
                "a run was not in the platform's list",
            )
            or evidence.excuses(
                count == 1 and any(at < since for at in begun) and evidence.clock_jumped(since, until),
                "two calls were timed by clocks that had been set apart",
            )
        ):
            text = f"{run} has {count} alerts under {reason}"
            yield Violation("false alert", text, _about(evidence, run))
