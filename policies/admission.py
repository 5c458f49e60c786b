"""Whether a command that is no stop is answered from the ledger, refused, kept waiting or sent.

Each rule is a row of a table under "Retries" in docs/commands.md. The first that gives a decision wins.
"""

from typing import Any, NamedTuple

from policies import refusals, repeats
from policies.actions import ACTIONS
from policies.call import Call, Decision, Send, Supersede, Wait, outcome_of
from policies.entry import Entry
from policies.ledger import LedgerState
from policies.states import IN_DOUBT, TOOK_EFFECT, UNRESOLVED, State
from policies.timing import JOYSTICK_BASELINE, JOYSTICK_TURN


class Conditions(NamedTuple):
    """What a decision depends on besides the ledger, read at one moment."""

    now: float
    wall: float
    """The system's time, which `Not-After` is in."""
    caller_present: bool = True
    restored: bool = False
    """A restore awaits an operator's acknowledgement."""


class Situation(NamedTuple):
    """What every rule is given."""

    state: LedgerState
    call: Call
    prior: Entry | None
    """For a retry, the newest entry of its chain."""
    at: Conditions


def decide(state: LedgerState, call: Call, prior: Entry | None, at: Conditions) -> Decision:
    if call.intent.repeat_of and not repeats.is_named_twin(state, call.intent):
        return refusals.bad_repeat_of()
    situation = Situation(state, call, prior, at)
    if prior:
        for retry_rule in RETRY_RULES:
            if decision := retry_rule(situation, prior):
                return decision
    for rule in SENDING_RULES:
        if decision := rule(situation):
            return decision
    return Send(prior)


def key_reused(s: Situation, prior: Entry) -> Decision | None:
    return None if prior.command.is_twin_of(s.call.intent.command) else refusals.key_reused(prior)


def await_commit(s: Situation, prior: Entry) -> Decision | None:
    """Nothing is concluded from an entry that may never be committed, or from a verdict about to change."""
    if prior.id not in s.state.uncommitted or (prior.version > 1 and prior.state in UNRESOLVED):
        return None
    if s.at.now < s.call.send_by:
        return Wait(s.call.send_by, prior)
    return refusals.ledger_unavailable("the database does not answer")


def await_outcome(s: Situation, prior: Entry) -> Decision | None:
    if prior.state not in UNRESOLVED:
        return None
    return Wait(s.call.deadline, prior) if s.at.now < s.call.deadline else outcome_of(s.call, prior)


def reversed_since(s: Situation, prior: Entry) -> Decision | None:
    """A twin without a key may be no retry at all, and then "success" would be false."""
    command = prior.command
    if s.call.intent.key or prior.state not in TOOK_EFFECT or not command.is_absolute:
        return None
    later = [entry for entry in repeats.effects_since(s.state, prior) if entry.command.replaces(command)]
    return refusals.reversed_since(prior) if later and not later[-1].command.is_twin_of(command) else None


def replay(s: Situation, prior: Entry) -> Decision | None:
    insists = prior.state is State.REJECTED and s.call.intent.repeat_of == prior.id
    return None if insists or repeats.may_go_again(prior) else outcome_of(s.call, prior, replayed=True)


def superseded(s: Situation) -> Decision | None:
    stop = _stop_since_first_try(s.state, s.call)
    return stop and Supersede(s.prior, stop)


def expired(s: Situation) -> Decision | None:
    return refusals.expired() if _has_passed(_not_after(s.call, s.prior), s.at) else None


def blocked(s: Situation) -> Decision | None:
    command = s.call.intent.command
    holder = next((entry for entry in s.state.holders(command) if entry.state in IN_DOUBT), None)
    return holder and refusals.blocked(command, holder)


def await_turn(s: Situation) -> Decision | None:
    """Commands leave in their order of arrival. A late step of a joystick is worse than none."""
    call, command = s.call, s.call.intent.command
    holders = s.state.holders(command)
    if not holders and s.state.queues.is_first(call, command.scopes):
        return None
    until = min(call.send_by, call.arrived_at + JOYSTICK_TURN) if command.is_joystick else call.send_by
    if s.at.now < until:
        return Wait(until)
    return refusals.blocked(command, holders[0]) if holders else refusals.out_of_time()


def unheard_twin(s: Situation) -> Decision | None:
    """Its caller never got that twin's answer, and is probably asking again under a new key."""
    if s.call.intent.command.is_absolute:
        return None
    unheard = [twin for twin in repeats.recent_effects(s.state, s.call.intent, s.at.now) if not twin.answered]
    return refusals.already_applied(unheard[-1]) if unheard else None


def already_made(s: Situation) -> Decision | None:
    """Without a key, an answer can be lost on its way to the caller unnoticed."""
    intent = s.call.intent
    if intent.key or not intent.command.makes:
        return None
    twins = reversed(repeats.recent_effects(s.state, intent, s.at.now))
    made = next((twin for twin in twins if not repeats.is_unmade(s.state, twin)), None)
    return made and refusals.already_applied(made)


def redone(s: Situation) -> Decision | None:
    """An operator's repeat would double what the entry's caller has since done anew."""
    prior = s.prior
    if not (s.call.operator and prior) or prior.command.is_absolute:
        return None
    own = (entry for entry in repeats.effects_since(s.state, prior) if entry.caller == prior.caller)
    twins = [entry for entry in own if entry.command.is_twin_of(prior.command)]
    return refusals.already_applied(twins[-1]) if twins else None


def held_after_restore(s: Situation) -> Decision | None:
    return refusals.held_after_restore() if s.at.restored else None


def too_late(s: Situation) -> Decision | None:
    return refusals.out_of_time() if s.at.now >= s.call.send_by or not s.at.caller_present else None


RETRY_RULES = (key_reused, await_commit, await_outcome, reversed_since, replay)
SENDING_RULES = (
    *(superseded, expired, blocked, await_turn),
    *(unheard_twin, already_made, redone, held_after_restore, too_late),
)


def baseline_time(call: Call, now: float) -> float:
    """The seconds that a command's baseline gets."""
    command = call.intent.command
    steered = command.is_joystick or ACTIONS[command.action].target == "camera"
    return min(JOYSTICK_BASELINE if steered else (call.send_by - call.arrived_at) / 3, call.send_by - now)


def time_limits(call: Call, prior: Entry | None, now: float) -> dict[str, Any]:
    """A new entry's `Not-After` and `Stop-After`. A repeat inherits both."""
    stop_after = call.intent.stop_after or (prior.stop_after if prior else None)
    stop_due = stop_after and now + stop_after
    return {"not_after": _not_after(call, prior), "stop_after": stop_after, "stop_due": stop_due}


def never_sent(now: float) -> dict[str, Any]:
    """The fields of the entry that a superseded call gets."""
    return {"state": State.MOOT, "code": "SUPERSEDED", "ended_at": now}


def objection(
    state: LedgerState, call: Call, entry: Entry, at: Conditions, *, is_active: bool, connect_by: float
) -> str | None:
    """Why a committed command must not go after all, as a key of `NOT_SENT_REASONS`.

    It is asked for the last time after the connection stands, and before the first byte.
    """
    if _stop_since_first_try(state, call):
        return "SUPERSEDED"
    if not is_active:
        return "LEDGER_UNAVAILABLE"
    if _has_passed(entry.not_after, at):
        return "EXPIRED"
    if not at.caller_present or at.now >= connect_by:
        return "CALLER_LEFT"
    return None


def _stop_since_first_try(state: LedgerState, call: Call) -> Entry | None:
    """Whether that stop worked does not matter: it was meant."""
    stops = state.last_stops(call.intent.command)
    return next((stop for stop in stops if stop.created_at > call.first_try_at), None)


def _not_after(call: Call, prior: Entry | None) -> float | None:
    return prior.not_after if prior and call.intent.not_after is None else call.intent.not_after


def _has_passed(not_after: float | None, at: Conditions) -> bool:
    return not_after is not None and at.wall > not_after
