"""What a look makes of an entry. These rules hold for every plugin, whatever it says."""

from dataclasses import replace
from typing import Any

from policies import follow_ups
from policies.actions import JOURNEYS
from policies.command import Command
from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.judgement import Finding, Judgement, NoLook
from policies.ledger import LedgerState, PastLooks
from policies.looks import NEGATIVE, Look, may_be_news, refused_stop
from policies.states import IN_DOUBT, State
from policies.stops import on_replacement, on_stop, yields_to
from policies.timing import Timing

_STRANGER = say("Something new has appeared long after it was cleared. Check who made it.")
_CLAIMED = say("The code that was found belongs to another entry.")
_MISSED = say(
    "The platform accepted it, yet the search does not find its effect. "
    "So only a person may clear this kind of command, until automatic clearing is turned on again."
)
_MATCHES = say("The state matches, but it may be left from another command.")
_NOT_SEEN_YET = say("The full effect is not seen yet. It could still come.")
_NOT_SEEN_ONCE = say("The full effect is not seen. A second read must agree.")
_NOT_SEEN_ACCEPTED = say("The platform accepted it, yet no effect is seen.")
_NOT_SEEN_TWICE = say("Two reads show no effect. Here only a person may clear it.")
ABSENCES = (_NOT_SEEN_YET, _NOT_SEEN_ONCE, _NOT_SEEN_ACCEPTED, _NOT_SEEN_TWICE)
"""The steps of a look that read everything and found no effect.

A history keeps no finding, so reports know them by these sentences, which cannot be reworded."""
UNCHECKED_REFUSAL = Change(
    State.UNKNOWN,
    GATEWAY,
    say("The platform answered with a failure, and the gateway could not look for an effect."),
)


def on_look(state: LedgerState, entry: Entry, look: Look, past: PastLooks, now: float) -> Change | None:
    """The change that a look leads to. None if the entry has moved on meanwhile, or there is nothing new."""
    if entry.state is not look.entry.state and not {entry.state, look.entry.state} <= IN_DOUBT:
        return None
    if change := _weigh(state, entry, look, now):
        said, past.said = past.said, (change.reason, change.detail)
        change = None if change.state is entry.state and not change.updates and said == past.said else change
    if ends_watch(entry, look) and (change is None or change.state is entry.state):
        change = change or Change(entry.state, GATEWAY, None)
        change = replace(change, updates={**change.updates, "watch_until": None, "watch_over": True})
    return follow_ups.after_look(state, entry, change, look.seen, look.started_at)


def ends_watch(entry: Entry, look: Look) -> bool:
    """Whether it is a conclusive look after the watch's time. Nothing else ends one that has found nothing."""
    if entry.watch_until is None or look.started_at < entry.watch_until or entry.is_pending:
        return False
    unclear = any(
        other.is_unresolved and other.command.is_twin_of(entry.command) for other in look.neighbours
    )
    return (isinstance(look.seen, Judgement) or look.seen.incomplete) and not unclear


def against_refusal(look: Look) -> Change | None:
    """What speaks against a failure envelope. Only a change from the baseline does."""
    entry, seen = look.entry, look.seen
    if entry.baseline is None:  # Nothing could show later what an issue or create has made.
        return (
            None if isinstance(seen, Judgement) and seen.finding is Finding.NOT_APPLIED else UNCHECKED_REFUSAL
        )
    if isinstance(seen, NoLook):
        return None
    is_fresh = seen.current or not _is_lagging(look)
    if seen.finding is Finding.APPLIED and is_fresh and not _belongs_to_another(seen, look):
        return _step(State.APPLIED, look, result=_result(entry, seen))
    was_stopped = any(other.command.is_stop and other.took_effect for other in look.neighbours[-1:])
    is_moving = bool(seen.under_way) and entry.command.moves_equipment and (is_fresh or was_stopped)
    is_new = seen.under_way or (seen.result and not _belongs_to_another(seen, look))
    if is_moving or (entry.command.makes and is_new):
        return _step(
            State.UNKNOWN, look, say("The platform answered with a failure, but something has changed.")
        )
    return None


def shows_goal(look: Look) -> bool:
    """Whether a look at a refused stop finds nothing left to stop."""
    seen = look.seen
    if isinstance(seen, NoLook) or (_is_lagging(look) and not seen.current):
        return False
    return seen.finding in (Finding.APPLIED, Finding.MOOT)


def on_dispute(entry: Entry) -> Change | None:
    """The step for an entry whose look found a code that the store will not give it."""
    return Change(State.NEEDS_REVIEW, GATEWAY, _CLAIMED) if entry.state is State.UNKNOWN else None


def _weigh(state: LedgerState, entry: Entry, look: Look, now: float) -> Change | None:
    suspended = any(other.command.action == entry.command.action for other in state.suspending())
    at_rest = isinstance(look.seen, Judgement) and look.seen.under_way is False
    if at_rest and look.quiet and (stop := refused_stop(state, entry)):
        return Change(State.MOOT, GATEWAY, say("A later stop found the equipment at rest."), stop.id)
    if entry.state in IN_DOUBT:
        return _in_doubt(state, entry, look, now, suspended)
    if isinstance(look.seen, NoLook):
        return None
    if _is_surplus_of_several(state, entry, look.seen):
        if look.before_repeat and entry.state is State.NOT_APPLIED:
            return _step(State.NEEDS_REVIEW, look, None, Alert.LATE_EFFECT, watch_until=None, watch_over=True)
        return _step(entry.state, look, None, Alert.LATE_EFFECT)
    if entry.state is State.NOT_APPLIED:
        return _cleared(entry, look, look.seen)
    if entry.is_presumed_idle:
        return _overruled(entry, look, look.seen, now, state.timing)
    return _dispatched(entry, look, look.seen, suspended) if entry.took_effect else None


def _is_surplus_of_several(state: LedgerState, entry: Entry, seen: Judgement) -> bool:
    """Whether a late run or template, known only by counting, could as well be another idle twin's."""
    is_counted = entry.command.makes and seen.finding is Finding.APPLIED and seen.result is None
    twins = (e for e in state.on_targets(entry.command.targets) if e.command.is_twin_of(entry.command))
    idle = (
        e for e in twins if e.id != entry.id and (e.is_presumed_idle or (e.id > entry.id and e.is_refused))
    )
    return is_counted and entry.is_presumed_idle and any(idle)


def _is_lagging(look: Look) -> bool:
    """Whether a state that matches may be left over from another command."""
    command = look.entry.command
    others = (other for other in look.neighbours if not other.command.is_twin_of(command))
    return not command.makes and any(not other.is_quiet(look.started_at) for other in others)


def _in_doubt(state: LedgerState, entry: Entry, look: Look, now: float, suspended: bool) -> Change:
    """An `unknown` or `needs_review` entry."""
    seen, lagging, timing = look.seen, _is_lagging(look), state.timing
    undecided = State.NEEDS_REVIEW if now - entry.created_at >= timing.review_after else entry.state
    later = (other for other in look.later if other.took_effect)
    successor = next((other for other in later if _takes_over(other.command, entry.command)), None)

    if successor and yields_to(entry, successor) and (change := on_stop(entry, successor)):
        return change
    if entry.drive and entry.command.is_stop and look.quiet and (step := _later_step(look)):
        return on_replacement(step)
    if isinstance(seen, Judgement) and seen.finding is Finding.APPLIED and (seen.current or not lagging):
        return _applied(entry, look, seen, successor, now, timing)
    if successor and look.quiet and (not lagging or entry.was_over(successor.created_at)):
        return on_replacement(successor)
    if isinstance(seen, NoLook):
        return _step(undecided, look)
    is_unseen = seen.finding is Finding.ASK_PERSON and seen.evidence is None
    if is_unseen and look.quiet and (again := _refused_again(state, entry)):
        return Change(
            State.MOOT, GATEWAY, say("The platform has answered a later try of this stop."), again.id
        )

    match seen.finding:
        case Finding.MOOT:
            return _step(State.MOOT, look, held=entry.is_pending)
        case Finding.ASK_PERSON:  # Not yet for a stop that the gateway is sending again by itself.
            is_pursued = entry.is_gateways_own or (entry.command.is_stop and entry.stop_due is not None)
            return _step(undecided if is_pursued and not look.quiet else State.NEEDS_REVIEW, look)
        case Finding.NOT_YET:
            return _step(undecided, look)
        case Finding.APPLIED:
            return _step(undecided, look, _MATCHES)
    if not look.counts_absence or (lagging and not seen.current):
        return _step(undecided, look, _NOT_SEEN_YET)
    if entry.acknowledged:
        return _step(State.NEEDS_REVIEW, look, _NOT_SEEN_ACCEPTED)
    # A failure envelope can follow the work, and a look beside a lost command cannot tell.
    refused = (e for e in state.on_targets(entry.command.targets) if e.is_refused)
    has_matched = _MATCHES in look.said_before and not entry.command.is_stop
    if has_matched or any(_may_have_reversed(other, entry) for other in (*look.neighbours, *refused)):
        return _step(undecided, look, say("No effect is seen, but a later command may have reversed it."))
    if not seen.agrees_with(look.previous):
        return _step(undecided, look, _NOT_SEEN_ONCE)
    if seen.finding is Finding.PARTIAL:
        return _step(State.PARTIAL, look, items=seen.items)
    if suspended or not timing.auto_clear:
        return _step(State.NEEDS_REVIEW, look, _NOT_SEEN_TWICE)
    return _step(State.NOT_APPLIED, look, watch_until=now + timing.watch_for)


def _later_step(look: Look) -> Entry | None:
    """A drive's step that took effect after this stop. It owes a stop of its own, so this one no longer matters."""
    return next((e for e in look.later if e.is_step and e.took_effect), None)


def _takes_over(later: Command, command: Command) -> bool:
    """Whether `later` leaves it pointless, if only because a retry of it would now be superseded."""
    return later.replaces(command) or later.supersedes(command)


def _refused_again(state: LedgerState, stop: Entry) -> Entry | None:
    """A later try of a lost stop that was refused. Its caller has heard that, or its pursuit raises the alert."""
    if not stop.command.is_stop:
        return None
    later = (e for e in state.on_targets(stop.command.targets) if e.id > stop.id and e.is_refused)
    own = (e for e in later if stop.is_gateways_own or (e.answered and e.caller == stop.caller))
    return next((e for e in own if e.command.is_twin_of(stop.command)), None)


def _applied(
    entry: Entry, look: Look, seen: Judgement, successor: Entry | None, now: float, timing: Timing
) -> Change:
    """An entry in doubt whose effect is seen."""
    if _belongs_to_another(seen, look):
        return _step(State.NEEDS_REVIEW, look, _CLAIMED)
    if entry.command.makes and entry.watch_over:
        return _step(State.NEEDS_REVIEW, look, _STRANGER)
    undoes_stop = (
        successor is not None and successor.command.halts(entry.command) and not entry.command.is_joystick
    )
    alert = Alert.MAY_FOLLOW_STOP if undoes_stop else Alert.LATE_EFFECT if look.previous else None
    follow = now + timing.watch_for if entry.command.action == "issue" else None
    found = _found(entry, now, timing)
    may_be_older = entry.command.action == "camera_start" and not seen.current  # No read showed it at rest.
    if found and (may_be_older or _may_be_an_earlier_twins(entry, look)):
        found = {"held": not entry.command.is_joystick}
    return _step(State.APPLIED, look, alert=alert, result=_result(entry, seen), watch_until=follow, **found)


def _found(entry: Entry, now: float, timing: Timing) -> dict[str, Any]:
    """The fields that end a command once its effect is seen. Not for a stop, whose goal may have held anyway."""
    if not entry.is_pending or entry.command.is_stop:
        return {}
    return {"over_at": now, "quiet_at": now + timing.settle, "held": False}


def _may_be_an_earlier_twins(entry: Entry, look: Look) -> bool:
    """Whether a twin that was still at work explains the state too. Then this one may be yet to act.

    A go-to's point or a camera's direction need only be near enough to pass for this one's.
    """
    command, undone_at = entry.command, 0.0
    earlier = (other for other in reversed(look.neighbours) if other.id < entry.id and not command.makes)
    for other in (other for other in earlier if not other.was_over(undone_at)):
        is_twin = other.command.is_twin_of(command)
        if is_twin or other.command.action == command.action in ("go_to", "camera_start"):
            if (is_twin and command.action in JOURNEYS) or not other.is_quiet(entry.created_at):
                return True
        elif other.acknowledged and (other.command.replaces(command) or other.command.halts(command)):
            undone_at = max(undone_at, other.created_at)
    return False


def _may_have_reversed(other: Entry, entry: Entry) -> bool:
    """Whether `other` may have undone it. One that was sent first can still be the later to act."""
    opposed = other.command.replaces(entry.command) and not other.command.is_twin_of(entry.command)
    return opposed and not other.was_over(entry.created_at)


def _cleared(entry: Entry, look: Look, seen: Judgement) -> Change | None:
    """A `not_applied` entry, watched for a late effect or about to be repeated."""
    command, later = entry.command, look.later
    if not command.makes and later and (_is_lagging(look) or _may_be_theirs(entry, later)):
        return None
    match seen.finding:
        case Finding.APPLIED if command.makes and entry.watch_over:
            return _step(State.NEEDS_REVIEW, look, _STRANGER)
        case Finding.APPLIED if not _belongs_to_another(seen, look) and not _may_be_a_twins(
            entry, seen, later
        ):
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
    is_repeated = any(other.command.is_twin_of(command) for other in later)
    asked = look.before_repeat and (command.makes or not later)
    if (entry.changed_by == look.by or is_news) and not is_repeated and (asked or not later):
        asks = seen.finding is Finding.ASK_PERSON
        return _step(State.NEEDS_REVIEW, look, watch_until=None) if asks or asked else None
    return _step(entry.state, look, watch_until=None) if seen.alert and entry.watch_until else None


def _may_be_theirs(entry: Entry, later: list[Entry]) -> bool:
    """Whether later commands would explain a state that matches: it does not say who set it."""
    command = entry.command
    if command.moves_equipment and command.action not in ("mode", "lie_down", "stand_up"):
        return True  # Any motion, and any rest, may be theirs.
    for other in reversed(later):
        theirs = other.command
        if theirs.is_twin_of(command) or (theirs.is_stop and command.is_stop) or theirs.action == "delete":
            return True
        if other.acknowledged and theirs.replaces(command):  # It has undone all that was over before it.
            return any(each.id < other.id and not each.was_over(other.created_at) for each in later)
    return False


def _may_be_a_twins(entry: Entry, seen: Judgement, later: list[Entry]) -> bool:
    """Whether the one new thing that was found may belong to a repeat whose result is not known."""
    unsure = (other for other in later if other.command.is_twin_of(entry.command) and not other.took_effect)
    return seen.result is not None and any(unsure)


def _overruled(entry: Entry, look: Look, seen: Judgement, now: float, timing: Timing) -> Change | None:
    """An issue or create that was refused or called moot. Its caller has not heard that it made something."""
    if (
        seen.finding is not Finding.APPLIED
        or _belongs_to_another(seen, look)
        or _may_be_a_twins(entry, seen, look.later)
    ):
        return _step(entry.state, look) if seen.alert else None
    updates = {"result": seen.result, "watch_until": None, "answered": False} | _found(entry, now, timing)
    return _step(State.APPLIED, look, None, Alert.LATE_EFFECT, **updates)


def _dispatched(entry: Entry, look: Look, seen: Judgement, suspended: bool) -> Change | None:
    """An issue that took effect, followed until its run is found and dispatched."""
    if entry.watch_until is None:
        return None
    if seen.finding in NEGATIVE:
        if not (look.counts_absence and entry.acknowledged) or suspended:
            return None
        return _step(
            entry.state, look, _MISSED, Alert.CLEARING_SUSPENDED, suspends_clearing=True, watch_until=None
        )
    if seen.finding is Finding.NOT_YET:  # A queued run has its code long before it is dispatched.
        learned = seen.result and not entry.result and not _belongs_to_another(seen, look)
        return _step(entry.state, look, result=seen.result) if learned else None
    identified = (seen.finding is Finding.APPLIED or seen.alert) and not _belongs_to_another(seen, look)
    return _step(
        entry.state, look, result=entry.result or (seen.result if identified else None), watch_until=None
    )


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
