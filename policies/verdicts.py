"""A person's verdict on an entry, and when one may be given."""

from policies.entry import Change, Entry, say
from policies.ledger import LedgerState
from policies.quiet import listened_until
from policies.states import IN_DOUBT, State
from policies.timing import Timing

VERDICTS = (State.APPLIED, State.NOT_APPLIED, State.MOOT)


class VerdictRefused(Exception):
    def __init__(self, reason: str, entry: Entry) -> None:
        super().__init__(reason)
        self.reason = reason
        self.entry = entry


def why_not(entry: Entry, verdict: State, now: float) -> str | None:
    """The reason that `verdict` cannot be given now, if there is one."""
    if verdict not in VERDICTS:
        raise ValueError(f"{verdict} is not a person's verdict")
    if entry.state is State.SENDING:
        return say("The command is still being sent.")
    if entry.state not in IN_DOUBT:
        return say("The entry is already settled.")
    if verdict is not State.NOT_APPLIED:
        return None
    if entry.acknowledged:
        return say("The platform said that it accepted this command.")
    if entry.ended_at is None:
        return say("The gateway is still listening for the platform's reply.")
    if not entry.is_quiet(now):
        return say("The command could still take effect: its settling time has not passed.")
    return None


def clearable_at(state: LedgerState, entry: Entry, now: float) -> float | None:
    """The earliest time at which a `not_applied` that must wait can be given, if the platform keeps answering."""
    if entry.state not in IN_DOUBT or entry.acknowledged or entry.is_quiet(now):
        return None
    if entry.quiet_at is not None:
        return entry.quiet_at
    listened = (
        listened_until(state, entry) or (entry.sent_at or entry.created_at) + state.timing.reply_timeout
    )
    counted = state.platform.answering.get(entry.id, 0)
    return max(listened, now) + max(state.timing.settle - counted, 0)


def why_not_again(state: State) -> str | None:
    """The reason that an operator cannot send an entry in that state again, if there is one."""
    if state not in (State.NOT_APPLIED, State.NOT_SENT):
        return say("Only a command that is known to have had no effect can be sent again.")
    return None


def on_verdict(
    entry: Entry, verdict: State, *, operator: str, note: str, result: str | None, now: float, timing: Timing
) -> Change:
    if reason := why_not(entry, verdict, now):
        raise VerdictRefused(reason, entry)
    if result and not (entry.command.makes and verdict is State.APPLIED):
        raise VerdictRefused(say("Only an issue or create that was applied has a code."), entry)
    watched = verdict is State.NOT_APPLIED or (
        verdict is State.MOOT and entry.command.makes and not entry.reply
    )
    updates = {
        "result": result,
        "watch_until": now + timing.watch_for if watched else None,
        "watch_over": False,
    }
    if verdict is State.MOOT:
        updates["held"] = entry.is_pending
    return Change(verdict, f"operator:{operator}", say("An operator gave a verdict."), note, updates=updates)


def on_resumed_clearing(entry: Entry, operator: str) -> Change | None:
    """The step that lets a confirmer say `not_applied` again, on the entry whose effect it missed."""
    reason = say("An operator turned automatic clearing on again.")
    updates = {"suspends_clearing": False}
    return (
        Change(entry.state, f"operator:{operator}", reason, updates=updates)
        if entry.suspends_clearing
        else None
    )
