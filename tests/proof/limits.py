"""What a failure envelope may hide, worked out from the world's own times."""

from tests.proof.equipment import has_read_out
from tests.proof.record import MAKERS


def is_hidden_by_failure(evidence, arrival):
    """Whether the platform worked and then said no, and one look could not have shown the work."""
    if arrival.fault != "fail_after":
        return False
    intent, timing = evidence.intent(arrival.request_id), evidence.timing
    if intent.is_stop or not arrival.changed:
        return True  # A stop's refusal is always relayed, and its caller may only try again.
    quiet = timing.reply_timeout + timing.settle
    others = [
        other
        for other in evidence.arrivals_on[intent.targets[0]]
        if other is not arrival and other.left_at < arrival.acted_at + timing.wait
        if evidence.quiet_at(other) + quiet > arrival.left_at
    ]
    if intent.action in MAKERS:
        others = [other for other in others if other.fault]
    is_hindered = evidence.during(arrival.left_at - timing.wait, arrival.acted_at + timing.wait)
    is_unseen = not has_read_out(intent, evidence.round.options) or (
        intent.action == "issue" and evidence.round.options.get("hidden_runs")
    )
    hidden = bool(is_unseen or others or is_hindered)
    if hidden and arrival.seq not in evidence.hidden:
        evidence.hidden.add(arrival.seq)
        evidence.excuses(True, "a failure envelope followed work that one look could not show")
    return hidden
