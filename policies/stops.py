"""A stop: when it goes, and what it means for the commands before it."""

from policies.actions import UNMAKES
from policies.call import Answer, Call, Intent, Outcome, Send, Wait
from policies.entry import GATEWAY, Alert, Change, Entry, say
from policies.ledger import LedgerState
from policies.states import State
from policies.timing import STEP_LIFE, STOP_PATIENCE

_TIME_TO_RECORD = 0.05
"""Kept back from a stop's patience while it waits for an earlier try."""


def go_at(stop: Call) -> float:
    """When a stop goes, whatever it is waiting for."""
    return stop.arrived_at + STOP_PATIENCE


def waits_for(on_wire: Entry, now: float) -> bool:
    """Whether a stop gives this command a moment to be answered, so as not to pass it. A lost step gets none."""
    return not on_wire.command.is_stop and not (on_wire.is_step and now >= on_wire.created_at + STEP_LIFE)


def decide(stop: Call, prior: Entry | None, now: float) -> Send | Wait | Answer:
    """A stop is always sent, unless its key's stop is known to have worked. A try on its way may be enough."""
    if prior is None or misuses_key(stop, prior):
        return Send(None)
    if has_worked(prior):
        return Answer(prior, replayed=True)
    until = go_at(stop) - _TIME_TO_RECORD
    waits = prior.ended_at is None and now < until and not stop.is_owed
    return Wait(until, prior) if waits else Send(prior)


def entry_for(call: Call, prior: Entry | None, entry_id: str, now: float) -> Entry:
    """A stop's entry. One that is answered with a 202 owes itself, since nobody will retry it."""
    if prior and misuses_key(call, prior):
        call.intent, prior = (
            call.intent._replace(key=None, dropped=(*call.intent.dropped, "Idempotency-Key")),
            None,
        )
    if call.intent.repeat_of and not call.operator:
        call.intent = call.intent._replace(repeat_of=None)  # A stop needs no leave to go again.
    if not call.is_owed:
        call.first_try_at = now
    return call.open(entry_id, now, prior, stop_due=now if call.accepts_early else None)


def lacks_direction(stop: Intent) -> bool:
    """Whether it is a camera's stop that came without a valid unit or direction."""
    return stop.command.action == "camera_stop" and not {"ctrlType", "command"}.isdisjoint(stop.dropped)


def with_direction(state: LedgerState, stop: Intent) -> Intent:
    """Such a stop, matched to the camera's latest start: one for another direction is not known to work."""
    command = stop.command
    starts = [e.command for e in state.starts_on(command) if e.may_have_acted]
    starts = [start for start in starts if "ctrlType" in stop.dropped or start.same_unit(command)]
    return stop._replace(command=starts[-1].matching_stop()) if starts else stop


def ends_own_debt(stop: Entry, call: Call, outcome: Outcome) -> bool:
    """Whether a stop that could have had a 202 has failed in its caller's hearing, who then decides."""
    is_told = call.is_present() and not (isinstance(outcome, Answer) and outcome.accepted)
    return stop.stop_due is not None and is_told and not (outcome.entry and outcome.entry.acknowledged)


def has_worked(stop: Entry) -> bool:
    """Whether a stop need not go again. Equipment that stands still may only be blocked."""
    inferred = stop.state is State.APPLIED and stop.command.moves_equipment
    return stop.took_effect and not inferred


def misuses_key(stop: Call, prior: Entry) -> bool:
    """Whether its key belongs to another command. The stop then goes without it."""
    return not prior.command.is_twin_of(stop.intent.command)


def without_borrowed_key(stop: Entry, keyed: Entry) -> Entry:
    """A stop that is recorded late, and so only then is found to have another command's key."""
    return stop if keyed.command.is_twin_of(stop.command) else stop._replace(key=None)


def yields_to(entry: Entry, stop: Entry) -> bool:
    """Whether `stop` makes it moot at once: a move, a camera start or a twin, so that a joystick works again."""
    at_once = entry.command.is_joystick or entry.command.is_twin_of(stop.command)
    return at_once and stop.command.is_stop and stop.took_effect and stop.command.replaces(entry.command)


def may_follow(entry: Entry, stop: Entry) -> bool:
    """Whether an older command that `stop` halts could have acted after it, for all that the gateway knows."""
    if not stop.command.halts(entry.command) or entry.first_try_at >= stop.first_try_at:
        return False
    return entry.may_have_moved and not entry.was_over(stop.sent_at or stop.created_at)


def overtaken_by(state: LedgerState, stop: Entry) -> list[str]:
    """The ids of the entries that a stop has passed."""
    earlier = (entry for entry in state.open_on(stop.command) if entry.id < stop.id)
    # A stop that is still being sent will have an outcome of its own.
    holding = [entry for entry in earlier if not (entry.command.is_stop and entry.state is State.SENDING)]
    halted = [entry for entry in state.starts_on(stop.command) if may_follow(entry, stop)]
    return sorted({entry.id for entry in holding + halted})


def on_stop(entry: Entry, stop: Entry, *, is_first: bool = False) -> Change | None:
    """The step for an entry that `stop` has passed. The first to do so warns, but not of a joystick's step."""
    if entry.holds_scopes and yields_to(entry, stop):
        return Change(
            State.MOOT, GATEWAY, say("A later stop was acknowledged."), stop.id, updates={"held": False}
        )
    is_replaced = stop.took_effect and stop.command.replaces(entry.command)
    if is_replaced and entry.state is State.NEEDS_REVIEW and entry.is_quiet(stop.created_at):
        return on_replacement(stop)
    is_terminated = stop.acknowledged and stop.command.action in UNMAKES["issue"]
    needs_nobody = entry.command.is_joystick or stop.is_gateways_own or is_terminated or not is_first
    if may_follow(entry, stop) and not needs_nobody:
        reason = say("A later stop was sent, but this command may reach the equipment after it.")
        return Change(entry.state, GATEWAY, reason, stop.id, alert=Alert.MAY_FOLLOW_STOP)
    return None


def on_replacement(by: Entry) -> Change:
    """The step for an entry in doubt that a later command has left pointless."""
    return Change(State.MOOT, GATEWAY, say("A later command replaced it."), by.id)


def on_overtaking(stop: Entry, earlier: list[str]) -> Change:
    """The stop's own side of the same warning."""
    reason = say("An earlier command may reach the equipment after this stop. Check that it has stopped.")
    return Change(stop.state, GATEWAY, reason, ", ".join(earlier), alert=Alert.MAY_FOLLOW_STOP)
