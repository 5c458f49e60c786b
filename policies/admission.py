"""Whether a command that is no stop is answered from the ledger, refused, kept waiting or sent.

Each rule is a row of a table under "Retries" in docs/commands.md. The first that gives a decision wins.
"""

from typing import Any, NamedTuple

from policies import access, refusals, repeats
from policies.actions import JOURNEYS
from policies.call import (
    AskPermit,
    AskPlatform,
    Call,
    Decision,
    FindRobots,
    Send,
    Wait,
    Withhold,
    outcome_of,
)
from policies.command import Command
from policies.delivery import state_of_unsent
from policies.entry import Entry
from policies.ledger import LedgerState
from policies.problems import platform_refuses
from policies.states import UNRESOLVED, State
from policies.timing import BASELINE_SHARE, JOYSTICK_BASELINE, JOYSTICK_TURN, MIN_TIME_TO_SEND, STEP_LIFE


class Conditions(NamedTuple):
    """What a decision depends on besides the ledger, read at one moment."""

    now: float
    wall: float
    """The system's time, which `Not-After` is in."""
    caller_present: bool = True
    restored: bool = False
    """A restore awaits an operator's acknowledgement."""
    is_active: bool = True
    """No other instance can have taken over."""


class Situation(NamedTuple):
    """What every rule is given."""

    state: LedgerState
    call: Call
    prior: Entry | None
    """For a retry, the newest entry of its chain."""
    at: Conditions


def decide(state: LedgerState, call: Call, prior: Entry | None, at: Conditions) -> Decision:
    if call.intent.repeat_of and not repeats.is_named_twin(state, call):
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
    """Wait while the entry may yet fail to be committed, or its verdict is about to change."""
    if prior.id not in s.state.uncommitted or (prior.version > 1 and prior.state in UNRESOLVED):
        return None
    if s.at.now < s.call.send_by:
        return Wait(s.call.send_by, prior)
    return refusals.ledger_unavailable("the database does not answer")


def await_outcome(s: Situation, prior: Entry) -> Decision | None:
    if prior.state not in UNRESOLVED:
        return None
    return Wait(s.call.deadline, prior) if s.at.now < s.call.deadline else outcome_of(s.call, prior)


def undone_since(s: Situation, prior: Entry) -> Decision | None:
    """Refuse a twin without a key if its effect was undone: it may be no retry, and "success" would be false."""
    if s.call.intent.key or not prior.took_effect or not repeats.is_undone(s.state, prior):
        return None
    return refusals.undone_since(prior)


def step_spent(s: Situation, prior: Entry) -> Decision | None:
    return refusals.step_not_repeated(prior) if prior.is_step and repeats.may_go_again(prior) else None


def replay(s: Situation, prior: Entry) -> Decision | None:
    insists = (prior.is_refused or prior.is_forbidden) and s.call.intent.repeat_of == prior.id
    return None if insists or repeats.may_go_again(prior) else outcome_of(s.call, prior, replayed=True)


def key_expired(s: Situation) -> Decision | None:
    return refusals.key_expired() if s.call.key_expired else None


def outside_limits(s: Situation) -> Decision | None:
    """Apply a token's limits. It follows the rules for retries, so that a refusal never hides an earlier try."""
    return AskPermit(s.prior) if s.call.permit else s.call.unpermitted


def locked_out(s: Situation) -> Decision | None:
    """Apply lockouts. A call with no time to ask for its robots is retried: a failed read would end it for good."""
    decision = access.locked_out(s.state, s.call, s.prior)
    has_no_time = s.at.now > s.call.send_by - MIN_TIME_TO_SEND / 2
    return refusals.out_of_time() if has_no_time and isinstance(decision, FindRobots) else decision


def driven(s: Situation) -> Decision | None:
    state, call, now = s.state, s.call, s.at.now
    if call.intent.drive and not s.at.is_active:  # Its drive may go on at the other.
        return refusals.ledger_unavailable("another instance may have taken over")
    if refusal := access.in_use(state, call, now) or access.outside_drive(state, call, now):
        return refusal
    return Withhold(s.prior, "SUPERSEDED") if access.overtaken(state, call) else None


def stopped(s: Situation) -> Decision | None:
    stop = _newer_stop(s.state, s.call)
    return stop and Withhold(s.prior, "SUPERSEDED", by=stop)


def expired(s: Situation) -> Decision | None:
    return refusals.expired() if _has_passed(_not_after(s.call, s.prior), s.at) else None


def all_refused(s: Situation) -> Decision | None:
    """Refuse it while the platform refuses every call: an expired credential must burn no key and fill no queue.

    A drive's step cannot wait for a mere suspicion to be checked.
    """
    platform = s.state.platform
    is_doubtful = platform.refuses_all if s.call.intent.is_step else platform.is_suspect
    if is_doubtful and not s.call.asked_platform:
        return AskPlatform()
    return platform_refuses() if platform.refuses_all else None


def blocked(s: Situation) -> Decision | None:
    command = s.call.intent.command
    holder = next(
        (entry for entry in _in_the_way(s.state, command) if entry.state is not State.SENDING), None
    )
    return holder and refusals.blocked(command, holder)


def await_turn(s: Situation) -> Decision | None:
    """Wait for the commands that arrived before it. A joystick's waits only briefly: late is worse than never."""
    call, command = s.call, s.call.intent.command
    if call.intent.is_step and (drive := s.state.drives.own(call.intent)):
        return access.step_turn(s.state, call, drive, s.at.now)
    holders = _in_the_way(s.state, command)
    if not holders and s.state.queues.is_first(call, command.scopes):
        return None
    until = min(call.send_by, call.arrived_at + JOYSTICK_TURN) if command.is_joystick else call.send_by
    if s.at.now < until:
        return Wait(until)
    return refusals.blocked(command, holders[0]) if holders else refusals.out_of_time()


def _in_the_way(state: LedgerState, command: Command) -> list[Entry]:
    """Its scopes' holders, a journey that could still begin, and a stop of the gateway's that could halt it."""
    return state.holders(command) + [
        entry
        for entry in state.open_on(command)
        if (command.action in JOURNEYS and entry.command.action in JOURNEYS and entry.is_pending)
        or _could_halt(entry, command)
    ]


def _could_halt(stop: Entry, command: Command) -> bool:
    return stop.is_gateways_own and stop.state is State.SENDING and stop.command.halts(command)


def replaced(s: Situation) -> Decision | None:
    newer = _newer_rival(s.state, s.call)
    return newer and Withhold(s.prior, "SUPERSEDED", by=newer)


def refused_twin(s: Situation) -> Decision | None:
    """Wait while a refused issue or create may have made something that does not show yet."""
    command = s.call.intent.command
    for twin in s.state.twins(command) if command.makes else ():
        if twin.state is State.REJECTED and twin.watch_until is not None and s.at.now < twin.watch_until:
            soon = twin.watch_until < s.call.send_by - MIN_TIME_TO_SEND
            return Wait(twin.watch_until) if soon else refusals.blocked(command, twin)
    return None


def unheard_twin(s: Situation) -> Decision | None:
    """Refuse it if a caller never learned what a twin made, and is probably asking again under a new key."""
    intent = s.call.intent
    twins = repeats.recent_effects(s.state, intent, s.at.now) if intent.command.makes else []
    unheard = [twin for twin in twins if not twin.answered]
    return refusals.already_applied(unheard[-1], intent.caller) if unheard else None


def already_made(s: Situation) -> Decision | None:
    """Refuse a recent twin without a key, since the answer may have been lost on its way unnoticed."""
    intent = s.call.intent
    if intent.key or not intent.command.makes:
        return None
    twins = reversed(repeats.recent_effects(s.state, intent, s.at.now))
    made = next((twin for twin in twins if not repeats.is_unmade(s.state, twin)), None)
    return made and refusals.already_applied(made, intent.caller)


def redone(s: Situation) -> Decision | None:
    """Refuse an operator's repeat that would double what the entry's caller has since made anew."""
    prior = s.prior
    if not (s.call.operator and prior and prior.command.makes):
        return None
    own = (entry for entry in repeats.later_entries(s.state, prior) if entry.caller == prior.caller)
    twins = [entry for entry in own if entry.took_effect and entry.command.is_twin_of(prior.command)]
    return refusals.already_applied(twins[-1], prior.caller) if twins else None


def held_after_restore(s: Situation) -> Decision | None:
    return refusals.held_after_restore() if s.at.restored else None


def too_late(s: Situation) -> Decision | None:
    return refusals.out_of_time() if s.at.now >= s.call.send_by or not s.at.caller_present else None


RETRY_RULES = (key_reused, await_commit, await_outcome, undone_since, step_spent, replay)
SENDING_RULES = (
    *(key_expired, outside_limits, locked_out, driven, stopped, expired, all_refused, blocked, await_turn),
    *(replaced, refused_twin, unheard_twin, already_made, redone, held_after_restore, too_late),
)


def baseline_time(call: Call, now: float) -> float:
    """The seconds that a command's baseline gets."""
    command = call.intent.command
    steered = command.is_joystick or command.target_kind == "camera"
    share = BASELINE_SHARE * (2 if command.makes else 1)
    return min(JOYSTICK_BASELINE if steered else share * (call.send_by - call.arrived_at), call.send_by - now)


def inherited(call: Call, prior: Entry | None, now: float) -> dict[str, Any]:
    """The fields that a new entry takes from its call, or else from the entry that it repeats."""
    stop_after = call.intent.stop_after or (prior.stop_after if prior else None)
    stop_after = STEP_LIFE if call.intent.is_step else stop_after
    stop_due = stop_after and now + stop_after
    errors = prior.client_errors + prior.met_client_error if prior else 0
    return {
        "not_after": _not_after(call, prior),
        "stop_after": stop_after,
        "stop_due": stop_due,
        "client_errors": errors,
    }


def never_sent(code: str, now: float) -> dict[str, Any]:
    """The fields of the entry that a superseded or withheld call gets."""
    return {"state": state_of_unsent(code), "code": code, "ended_at": now, "over_at": now}


def objection(
    state: LedgerState, call: Call, entry: Entry, at: Conditions, *, is_active: bool, connect_by: float
) -> str | None:
    """Why a committed command must not go after all, as a key of `NOT_SENT_REASONS`.

    It is asked for the last time after the connection stands, and before the first byte.
    """
    if reason := access.objection(state, call, at.now):
        return reason
    if _newer_stop(state, call) or _newer_rival(state, call):
        return "SUPERSEDED"
    stops = () if entry.is_step else state.open_on(entry.command)
    if not is_active or any(_could_halt(stop, entry.command) for stop in stops):
        return "LEDGER_UNAVAILABLE"
    if _has_passed(entry.not_after, at):
        return "EXPIRED"
    if not at.caller_present or at.now >= connect_by:
        return "CALLER_LEFT"
    return None


def _newer_stop(state: LedgerState, call: Call) -> Entry | None:
    """A stop for its target since its first try. Whether that stop worked does not matter: it was meant."""
    stops = state.last_stops(call.intent.command)
    return next((stop for stop in stops if stop.first_try_at > call.first_try_at), None)


def _newer_rival(state: LedgerState, call: Call) -> Entry | None:
    """A command that was first tried later, has been sent, and would be undone by this one."""
    command = call.intent.command
    for entry in state.tried_after(command, call.first_try_at):
        is_sent = entry.state is not State.SENDING or entry.id in state.has_left
        if is_sent and entry.may_have_acted and entry.command.supersedes(command):
            return entry
    is_retry = call.first_try_at < call.arrived_at
    return repeats.patrol_since(state, command, call.first_try_at) if is_retry else None


def _not_after(call: Call, prior: Entry | None) -> float | None:
    return prior.not_after if prior and call.intent.not_after is None else call.intent.not_after


def _has_passed(not_after: float | None, at: Conditions) -> bool:
    return not_after is not None and at.wall > not_after
