"""What a look makes of an entry. These rules hold for every plugin, whatever it says."""

from typing import Any

from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.judgement import Finding, Judgement, NoLook
from policies.ledger import PastLooks
from policies.looks import NEGATIVE, Look, is_overtaken, may_be_news
from policies.states import IN_DOUBT, TOOK_EFFECT, State
from policies.stops import on_stop, yields_to
from policies.timing import Timing

_STRANGER = say("Something new has appeared long after it was cleared. Check who made it.")
_CLAIMED = say("The code that was found belongs to another entry.")


def on_look(entry: Entry, look: Look, past: PastLooks, now: float, timing: Timing) -> Change | None:
    """The step that a look leads to. None if the entry has moved on meanwhile, or there is nothing new."""
    moved_on = entry.state is not look.entry.state and not {entry.state, look.entry.state} <= IN_DOUBT
    if moved_on or (change := _weigh(entry, look, now, timing)) is None:
        return None
    said, past.said = past.said, (change.reason, change.detail)
    return None if change.state is entry.state and not change.updates and said == past.said else change


def on_dispute(entry: Entry) -> Change | None:
    """The step for an entry whose look found a code that the store will not give it."""
    return Change(State.NEEDS_REVIEW, GATEWAY, _CLAIMED) if entry.state is State.UNKNOWN else None


def _weigh(entry: Entry, look: Look, now: float, timing: Timing) -> Change | None:
    if entry.state in IN_DOUBT:
        return _in_doubt(entry, look, now, timing)
    if isinstance(look.seen, NoLook):
        return None
    if entry.state is State.NOT_APPLIED:
        return _cleared(entry, look, look.seen, now)
    if entry.state in TOOK_EFFECT:
        return _dispatched(entry, look, look.seen)
    return None


def _in_doubt(entry: Entry, look: Look, now: float, timing: Timing) -> Change:
    """An `unknown` or `needs_review` entry."""
    seen = look.seen
    overdue = now - entry.created_at >= timing.review_after
    undecided = State.NEEDS_REVIEW if overdue else entry.state
    others = [other for other in look.neighbours if not other.command.is_twin_of(entry.command)]
    lagging = not entry.command.makes and any(
        not other.is_quiet(look.started_at, timing.settle) for other in others
    )
    successors = [
        other for other in look.neighbours if other.id > entry.id and other.command.replaces(entry.command)
    ]
    successor = next((other for other in successors if other.state in TOOK_EFFECT), None)

    if successor and yields_to(entry, successor) and (change := on_stop(entry, successor, timing.settle)):
        return change
    if isinstance(seen, Judgement) and seen.finding is Finding.APPLIED and (seen.current or not lagging):
        if _belongs_to_another(seen, look):
            return _step(State.NEEDS_REVIEW, look, _CLAIMED)
        if _is_past_watch(entry, now):
            return _step(State.NEEDS_REVIEW, look, _STRANGER)
        undoes_stop = successor is not None and successor.command.is_stop and not entry.command.is_stop
        alert = Alert.MAY_FOLLOW_STOP if undoes_stop else Alert.LATE_EFFECT if look.previous else None
        follow = now + timing.watch_for if entry.command.action == "issue" else None
        return _step(State.APPLIED, look, alert=alert, result=_result(entry, seen), watch_until=follow)
    if successor and look.quiet and not lagging:
        return Change(State.MOOT, GATEWAY, say("A later command replaced it."), successor.id)
    if isinstance(seen, NoLook):
        return _step(undecided, look)

    match seen.finding:
        case Finding.MOOT:
            return _step(State.MOOT, look)
        case Finding.ASK_PERSON:
            return _step(State.NEEDS_REVIEW, look)
        case Finding.NOT_YET:
            return _step(undecided, look)
        case Finding.APPLIED:
            return _step(undecided, look, say("The state matches, but it may be left from another command."))
    if not look.quiet or (lagging and not seen.current):
        return _step(undecided, look, say("The full effect is not seen yet. It could still come."))
    if entry.acknowledged:
        return _step(State.NEEDS_REVIEW, look, say("The platform accepted it, yet no effect is seen."))
    if any(_may_have_reversed(other, entry, timing.settle) for other in others):
        return _step(undecided, look, say("No effect is seen, but a later command may have reversed it."))
    if not seen.agrees_with(look.previous):
        return _step(undecided, look, say("The full effect is not seen. A second read must agree."))
    if seen.finding is Finding.PARTIAL:
        return _step(State.PARTIAL, look, items=seen.items)
    if not timing.auto_clear:
        return _step(
            State.NEEDS_REVIEW, look, say("Two reads show no effect. Here only a person may clear it.")
        )
    return _step(State.NOT_APPLIED, look, watch_until=now + timing.watch_for)


def _may_have_reversed(other: Entry, entry: Entry, settle: float) -> bool:
    """Whether `other` may have undone it. One that was sent first can still be the later to act."""
    ended_first = other.is_quiet(entry.created_at, 0 if other.acknowledged else settle)
    return other.command.replaces(entry.command) and not ended_first


def _cleared(entry: Entry, look: Look, seen: Judgement, now: float) -> Change | None:
    """A `not_applied` entry, watched for a late effect or about to be repeated."""
    if is_overtaken(entry, look.neighbours):
        return None
    later = [other for other in look.neighbours if other.id > entry.id]
    repeats = [other for other in later if other.command.is_twin_of(entry.command)]
    warning = _step(entry.state, look, watch_until=None) if seen.alert and entry.watch_until else None
    if any(other.state not in TOOK_EFFECT for other in repeats):
        return warning  # Whatever is new may be theirs, but the confirmer can count more than they explain.
    match seen.finding:
        case Finding.APPLIED if _is_past_watch(entry, now):
            return _step(State.NEEDS_REVIEW, look, _STRANGER)
        case Finding.APPLIED if not _belongs_to_another(seen, look):
            return _step(
                State.APPLIED, look, alert=Alert.LATE_EFFECT, result=_result(entry, seen), watch_until=None
            )
        case Finding.PARTIAL:
            return _step(State.PARTIAL, look, alert=Alert.LATE_EFFECT, items=seen.items, watch_until=None)
        case Finding.MOOT if look.before_repeat:
            return _step(State.MOOT, look, watch_until=None)
        case Finding.NOT_APPLIED | Finding.MOOT:
            return None
    # The confirmer can no longer tell. That overturns its own verdict, and a person's only with news.
    is_news = may_be_news(entry, seen) and seen.summary not in look.said_before
    if (entry.changed_by == look.by or is_news) and not repeats and (look.before_repeat or not later):
        asks = seen.finding is Finding.ASK_PERSON
        return _step(State.NEEDS_REVIEW, look, watch_until=None) if asks or look.before_repeat else None
    return warning


def _dispatched(entry: Entry, look: Look, seen: Judgement) -> Change | None:
    """An issue that took effect, followed until its run is found and dispatched."""
    if entry.watch_until is None or seen.finding in NEGATIVE:
        return None
    if seen.finding is Finding.NOT_YET:  # A queued run has its code long before it is dispatched.
        learned = seen.result and not entry.result and not _belongs_to_another(seen, look)
        return _step(entry.state, look, result=seen.result) if learned else None
    identified = (seen.finding is Finding.APPLIED or seen.alert) and not _belongs_to_another(seen, look)
    return _step(
        entry.state, look, result=entry.result or (seen.result if identified else None), watch_until=None
    )


def _is_past_watch(entry: Entry, now: float) -> bool:
    """Whether it was cleared so long ago that a new run or template is more likely someone else's."""
    return entry.command.makes and entry.watch_until is not None and now > entry.watch_until


def _result(entry: Entry, seen: Judgement) -> str | None:
    return seen.result if entry.command.makes else None


def _belongs_to_another(seen: Judgement, look: Look) -> bool:
    return seen.result is not None and any(other.result == seen.result for other in look.neighbours)


def _step(
    state: State, look: Look, reason: str | None = None, alert: Alert | None = None, **updates: Any
) -> Change:
    seen = look.seen
    if isinstance(seen, NoLook):
        return Change(state, look.by, seen.summary, seen.detail)
    evidence = seen.evidence.model_dump() if seen.evidence else None
    alert = alert or (Alert.CONFIRMER if seen.alert else None)
    return Change(state, look.by, reason or seen.summary, None, evidence, alert, updates)
