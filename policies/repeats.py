"""Which entry a call retries, and which twins it could repeat by mistake."""

from collections.abc import Iterable

from policies.actions import ACTIONS, UNMAKES
from policies.call import Call, Intent
from policies.command import Command
from policies.entry import Entry
from policies.ledger import LedgerState
from policies.looks import unowned_targets
from policies.problems import Problem
from policies.states import NO_EFFECT, TOOK_EFFECT, State
from policies.tries import Try


def may_go_again(entry: Entry) -> bool:
    """Whether it had no effect, and its key has no final answer."""
    is_final = entry.is_refused or entry.is_forbidden or entry.code == "LOCKED_OUT"
    return entry.state in NO_EFFECT and not is_final


def retried_chain(state: LedgerState, call: Call) -> list[Entry]:
    """The chain of repeats that a call retries, oldest first. It is empty for a new command."""
    intent = call.intent
    named = state.get(intent.repeat_of)
    if call.operator:
        return state.chain(named)
    keyed = state.by_key(intent.caller, intent.key) if intent.key else None
    if keyed:
        return state.chain(keyed)
    if call.retries or intent.command.is_stop:
        return state.chain(state.get(call.retries))
    if not intent.key and (chain := state.chain(_unanswered_twin(state, call))):
        own = [entry for entry in chain if entry.caller == intent.caller]
        return [] if own[-1].answered else chain
    return state.chain(named) if named and may_go_again(named) and is_named_twin(state, call) else []


def may_lack_twin(state: LedgerState, call: Call) -> bool:
    """Whether a call without a key has been turned away, perhaps for longer than memory keeps its entry."""
    if call.intent.key or call.first_try_at >= call.arrived_at:
        return False
    return not any(twin.caller == call.intent.caller for twin in state.twins(call.intent.command))


def is_named_twin(state: LedgerState, call: Call) -> bool:
    """Whether `Repeat-Of` names an entry for the same command, and one that this caller may read."""
    intent, named = call.intent, state.get(call.intent.repeat_of)
    if named is None or not (call.reads_all or named.caller == intent.caller):
        return False
    return named.command.is_twin_of(intent.command)


def _unanswered_twin(state: LedgerState, call: Call) -> Entry | None:
    """The entry that a call without a key retries. Tries that were turned away keep it a retry."""
    intent = call.intent
    return _newest(
        twin
        for twin in state.twins(intent.command)
        if twin.caller == intent.caller
        and not twin.answered
        and call.first_try_at - twin.tried_at <= state.timing.repeat_window
        and not (_knows_of(intent, twin) and twin.state in TOOK_EFFECT | {State.MOOT, State.PARTIAL})
    )


def first_open_try(state: LedgerState, call: Call, own: Try, earlier: Try | None) -> float:
    """A call's first try, without the `earlier` ones that a twin's answer has ended.

    An instance that turned a try away does not hear when another one answers the next.
    """
    intent = call.intent
    if intent.key or earlier is None:
        return call.first_try_at
    own_entries = (e for e in state.on_targets(intent.command.targets) if e.caller == intent.caller)
    ends = [
        e.tried_at for e in own_entries if e.answered and not e.key and e.command.is_twin_of(intent.command)
    ]
    if (ended_at := max([state.tries.ended_at(call.identity), *ends])) < earlier.first_at:
        return call.first_try_at
    return own.first_at if earlier.last_at <= ended_at else min(own.first_at, ended_at)


def ends_unseen(call: Call) -> bool:
    """Whether a call without a key has made no entry, so that other instances cannot see that it was answered."""
    return not (call.intent.key or call.opened or call.intent.command.is_stop)


def recent_effects(state: LedgerState, intent: Intent, now: float) -> list[Entry]:
    """The twins that took effect within `repeat_window`, and that the caller has not named. Oldest first."""
    return [
        twin
        for twin in state.twins(intent.command)
        if twin.state in TOOK_EFFECT
        and now - twin.changed_at <= state.timing.repeat_window
        and not _knows_of(intent, twin)
    ]


def is_unmade(state: LedgerState, maker: Entry) -> bool:
    """Whether the run that an issue made has been stopped, or the template that a create made deleted."""
    return any(
        e.took_effect or (e.items or {}).get(maker.result or "") == "applied" for e in _unmakers(state, maker)
    )


def _unmakers(state: LedgerState, maker: Entry) -> list[Entry]:
    later = state.on_targets([maker.command.made(maker.result)]) if maker.result else []
    return [
        e for e in later if e.command.action in UNMAKES.get(maker.command.action, ()) and e.may_have_acted
    ]


def later_entries(state: LedgerState, prior: Entry) -> list[Entry]:
    """The later entries on its targets that may have acted, oldest first."""
    return [e for e in state.on_targets(prior.command.targets) if e.id > prior.id and e.may_have_acted]


def patrol_since(state: LedgerState, command: Command, since: float) -> Entry | None:
    """An issue since then that has given the robot another destination than this journey or step."""
    if "go_to" not in ACTIONS[command.action].superseded_by:
        return None
    issues = (entry for entry in state.run_starts() if entry.robot == command.codes[0] and entry.took_effect)
    return _newest(entry for entry in issues if entry.first_try_at > since)


def is_undone(state: LedgerState, entry: Entry) -> bool:
    """Whether a later command has reversed, stopped or replaced what an entry did."""
    command = entry.command
    if command.makes:
        # Disabling or deleting a template removes its runs that have not begun.
        cleared = any(e.command.action in ("disable", "delete") for e in later_entries(state, entry))
        unnamed = entry.result is None and bool(unowned_targets(state, entry))  # Any of them may be its own.
        return cleared or unnamed or bool(_unmakers(state, entry))
    if patrol_since(state, command, entry.created_at):
        return True
    later = [e for e in state.on_targets(command.targets) if e.id > entry.id and e.may_have_moved]
    for other in reversed(later):
        if command.is_absolute and other.command.is_twin_of(command):
            if other.took_effect:
                return False
        elif any(
            ends(command) for ends in (other.command.replaces, other.command.halts, other.command.supersedes)
        ):
            return True
    # A stop may have worked though it was refused, or may not be recorded yet.
    stops = [*state.last_stops(command), *state.on_targets(command.targets)]
    return any(stop.command.halts(command) and _went_after(state, stop, entry) for stop in stops)


def _went_after(state: LedgerState, stop: Entry, entry: Entry) -> bool:
    """Whether a stop left after `entry`. An older one can, since it waits a moment for what is on the wire."""
    if stop.state is State.NOT_SENT:
        return False
    went_at = state.left_at(stop) or stop.created_at
    return max(went_at, stop.first_try_at) > entry.created_at


def watched_twin(state: LedgerState, call: Call, prior: Entry | None, now: float) -> Entry | None:
    """The twin that was cleared, refused or called moot, and gets one more look before this command goes."""
    if prior and prior.state is State.NOT_APPLIED:
        return prior
    twins = (twin for twin in state.twins(call.intent.command) if state.is_current(twin, now))
    last = _newest(twin for twin in twins if twin.may_have_acted or twin.is_presumed_idle)
    return last if last and last.is_presumed_idle else None


def with_open_question(state: LedgerState, call: Call, refusal: Problem) -> Problem:
    """A refusal that names an earlier try which may have run, if memory tells of one. It needs no store."""
    if refusal.is_definite or refusal.entry:
        return refusal
    tries = [entry for entry in retried_chain(state, call) if entry.id != call.opened]
    last = _newest(entry for entry in tries if entry.command.is_twin_of(call.intent.command))
    if last is None or not last.may_have_acted:
        return refusal
    detail = f"{refusal.detail} An earlier try may have taken effect."
    return Problem(refusal.code, detail, last, result_unknown=True, retry_after=refusal.retry_after)


def _knows_of(intent: Intent, twin: Entry) -> bool:
    """Whether `Repeat-Of` names that twin or a later entry. A repeat that it has since caused is not known."""
    return intent.repeat_of is not None and twin.id <= intent.repeat_of


def _newest(entries: Iterable[Entry]) -> Entry | None:
    return max(entries, key=lambda entry: entry.id, default=None)
