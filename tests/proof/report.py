"""The campaign's counts, and the story of a violation."""

from collections import Counter, defaultdict

from tests.proof.record import UNRESOLVED

_FAMILIES = {
    "issue": "issue",
    "pause, resume, stop, cancel": "pause resume stop cancel",
    "create": "create",
    "enable, disable, delete": "enable disable delete",
    "charge, go to point": "charge go_to",
    "cancel motion or return": "cancel_motion cancel_charge",
    "mode, posture": "mode lie_down stand_up",
    "manual move": "move",
    "camera start, stop, reset": "camera_start camera_stop camera_reset",
    "autofocus, unlisted": "autofocus unlisted",
}
_FAMILY_OF = {action: family for family, actions in _FAMILIES.items() for action in actions.split()}
_ALL, _UNHURRIED = "all", "all, without a hasty operator"


class Counts:
    def __init__(self, violations=0):
        self.totals = Counter(violations=violations)
        self._families = defaultdict(Counter)

    def add(self, other):
        self.totals.update(other.totals)
        for name, row in other._families.items():
            self._families[name].update(row)

    @classmethod
    def of(cls, evidence, violations):
        counts = cls(violations)
        round_, totals = evidence.round, counts.totals
        rows = [_ALL] if round_.is_hasty else [_ALL, _UNHURRIED]

        def count(intent, name, number=1):
            for row in (_FAMILY_OF[intent.action], *rows):
                counts._families[row][name] += number

        totals["commands"] += len(round_.intents)
        totals["tries"] += len(evidence.tries)
        totals["tries on a faulty network"] += sum(not this.direct for this in evidence.tries.values())
        totals["arrivals at the platform"] += len(round_.arrivals)
        totals["arrivals struck by a fault"] += sum(bool(arrival.fault) for arrival in round_.arrivals)
        totals["entries"] += len(round_.claims)
        totals.update(
            f"disruption: {span.kind}" for span in round_.spans if span.kind not in ("slow", "failed_read")
        )
        totals.update(evidence.seen)
        for intent in round_.intents:
            count(intent, "commands")
        for claim in round_.claims.values():
            if any(step.state in ("unknown", "needs_review") for step in claim.steps):
                intent = evidence.intent(claim.row.request_id)
                helped = any(step.by.startswith("operator") for step in claim.moves[1:])
                asked = any(step.state == "needs_review" for step in claim.steps)
                totals["doubts that a person settled before the gateway had asked"] += helped and not asked
                count(intent, "in doubt")
                count(intent, "alone", not helped and claim.row.state not in UNRESOLVED)
        return counts

    def __str__(self):
        lines = [f"{count:>9,}  {name}" for name, count in sorted(self.totals.items())]
        lines += ["", f"{'family':<30}{'commands':>9}{'in doubt':>10}  settled without a person"]
        for name in (*_FAMILIES, _ALL, _UNHURRIED):
            row = self._families[name]
            share = f"{row['alone'] / row['in doubt']:.1%}" if row["in doubt"] else "-"
            lines.append(
                f"{name:<30}{row['commands']:>9,}{row['in doubt']:>10,}{row['alone']:>9,} {share:>6}"
            )
        return "\n".join(lines)


def story_of(evidence, violation):
    """The calls, faults and ledger steps on the violation's targets, in order. Time 0 is the first try."""
    lines = [f"{violation.check}: {violation.text}"]
    if not (about := violation.intent):
        return lines[0]
    start, own = about.tries[0].sent_at, [at for at, *_ in _events(evidence, about)]
    since, until = start - evidence.timing.settle, max(own) + evidence.timing.wait
    events = [
        (span.since, "", f"FAULT    {span.kind} for {span.until - span.since:.2f} s")
        for span in evidence.round.spans
        if span.kind != "slow" and span.since < until and span.until > since
    ]
    near = [each for each in evidence.round.intents if set(each.targets) & set(about.targets)]
    acted = [(a.acted_at, each) for each in near for a in evidence.arrivals_of.get(each, ()) if a.changed]
    _, last_before = max(
        (pair for pair in acted if pair[0] < since), key=lambda pair: pair[0], default=(0, None)
    )
    for intent in near:
        told = [event for event in _events(evidence, intent) if event[0] < until]
        events += told if intent is last_before or any(at > since for at, *_ in told) else ()
    events.sort(key=lambda event: event[0])
    return "\n".join(lines + [f"{at - start:9.3f} {name:<7} {text}".rstrip() for at, name, text in events])


def _events(evidence, intent):
    """A try that was turned away just like the one before it is left out, as is a look that found no news."""
    last_answer = None
    for this in intent.tries:
        name, arrival, claim = (
            this.request_id,
            *(each.get(this.request_id) for each in (evidence.arrival, evidence.claim)),
        )
        answer = _words(
            this.status or (f"nothing: {this.answered} was lost" if this.answered else "nothing"),
            this.code,
            this.success and "success",
            this.data,
            this.replayed and "replayed",
        )
        if answer == last_answer and not (arrival or claim):
            continue
        last_answer = answer
        if intent.ordered_with:
            yield this.sent_at, name, f"gateway  its own {intent.action}, for {intent.ordered_with.number}"
        else:
            wishes = (f"{key}: {value}" for key, value in this.headers.items() if key != "X-Request-Id")
            what = (intent.action, *intent.body.values()) if this is intent.tries[0] else ("again",)
            who = "operator" if this.by_operator else intent.caller
            yield (
                this.sent_at,
                name,
                _words("calls   ", who, *map(str, what), this.instance and f"at {this.instance}", *wishes),
            )
            yield this.ended_at or this.sent_at, name, f"is told  {answer}"
        if arrival:
            yield arrival.time, name, _words("arrives ", arrival.fault and f"FAULT {arrival.fault}")
        if arrival and arrival.acted:
            late = evidence.is_late(arrival) and "(later than quiet)"
            yield arrival.acted_at, name, _words("ACTS    ", arrival.refusal, *arrival.changed, late)
        said = None
        for step in claim.steps if claim else ():
            if said != (
                said := _words(
                    f"{step.state} by {step.by}:", step.reason, step.alert and f"ALERT {step.alert}"
                )
            ):
                yield step.at, name, f"ledger   {said}"


def _words(*words):
    return " ".join(str(word) for word in words if word)
