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
        totals["commands"] += len(round_.intents)
        totals["tries"] += len(evidence.tries)
        totals["tries on a faulty network"] += sum(not this.direct for this in evidence.tries.values())
        totals["arrivals at the platform"] += len(round_.arrivals)
        totals["arrivals struck by a fault"] += sum(bool(arrival.fault) for arrival in round_.arrivals)
        totals["entries"] += len(round_.claims)
        totals.update(f"disruption: {span.kind}" for span in round_.spans if span.kind != "slow")
        totals.update(evidence.seen)
        for intent in round_.intents:
            counts._families[_FAMILY_OF[intent.action]]["commands"] += 1
        for claim in round_.claims.values():
            if any(step.state in ("unknown", "needs_review") for step in claim.steps):
                family = counts._families[_FAMILY_OF[evidence.intent(claim.row.request_id).action]]
                helped = any(step.by.startswith("operator") for step in claim.moves[1:])
                family["in doubt"] += 1
                family["alone"] += not helped and claim.row.state not in UNRESOLVED
        return counts

    def __str__(self):
        lines = [f"{count:>9,}  {name}" for name, count in sorted(self.totals.items())]
        lines += ["", f"{'family':<30}{'commands':>9}{'in doubt':>10}  settled without a person"]
        rows = {name: self._families[name] for name in _FAMILIES}
        for name, row in (rows | {"all": sum(rows.values(), Counter())}).items():
            share = f"{row['alone'] / row['in doubt']:.0%}" if row["in doubt"] else "-"
            lines.append(
                f"{name:<30}{row['commands']:>9,}{row['in doubt']:>10,}{row['alone']:>9,} {share:>5}"
            )
        return "\n".join(lines)


def story_of(evidence, violation):
    """All that happened on the intent's targets around its time, in order."""
    lines = [f"{violation.check}: {violation.text}"]
    if not (about := violation.intent):
        return lines[0]
    start, events = about.tries[0].sent_at, []
    for intent in evidence.round.intents:
        for this in intent.tries if set(intent.targets) & set(about.targets) else ():
            name = this.request_id
            events.append((this.sent_at, name, f"caller   {intent.caller} {intent.action} {intent.body}"))
            events.append((this.ended_at or start, name, f"answer   {this.status} {this.code} {this.data}"))
            if arrival := evidence.arrival.get(name):
                events.append((arrival.time, name, f"arrives  {arrival.fault or ''}"))
            if arrival and arrival.acted:
                events.append((arrival.acted_at, name, f"ACTS     {arrival.refusal or arrival.changed}"))
            for step in evidence.claim[name].steps if name in evidence.claim else ():
                said = f"{step.state} by {step.by}: {step.reason} {step.alert or ''} {step.evidence or ''}"
                events.append((step.at, name, f"ledger   {said}"))
    for span in (span for span in evidence.round.spans if span.kind != "slow"):
        events.append((span.since, "", f"{span.kind} for {span.until - span.since:.2f} s"))
    until = about.tries[-1].sent_at + 10
    shown = (event for event in sorted(events) if start - 3 < event[0] < until)
    return "\n".join(lines + [f"{at - start:9.3f} {name:<9} {text}" for at, name, text in shown])
