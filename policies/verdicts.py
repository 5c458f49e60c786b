"""A person's verdict on an entry, and when one may be given."""

from policies.entry import Change, Entry, say
from policies.states import IN_DOUBT, State
from policies.timing import Timing

VERDICTS = (State.APPLIED, State.NOT_APPLIED, State.MOOT)


class VerdictRefused(Exception):
    def __init__(self, reason: str, entry: Entry) -> None:
        super().__init__(reason)
        self.reason = reason
        self.entry = entry


def why_not(entry: Entry, verdict: State, now: float, timing: Timing) -> str | None:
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
    if not entry.is_quiet(now, timing.settle):
        return say("The command could still take effect: its settling time has not passed.")
    return None


def why_not_again(entry: Entry) -> str | None:
    """The reason that an operator cannot send it again, if there is one."""
    if entry.state not in (State.NOT_APPLIED, State.NOT_SENT):
        return say("Only a command that is known to have had no effect can be sent again.")
    return None


def on_verdict(
    entry: Entry, verdict: State, *, operator: str, note: str, result: str | None, now: float, timing: Timing
) -> Change:
    if reason := why_not(entry, verdict, now, timing):
        raise VerdictRefused(reason, entry)
    if result and not (entry.command.makes and verdict is State.APPLIED):
        raise VerdictRefused(say("Only an issue or create that was applied has a code."), entry)
    watch_until = now + timing.watch_for if verdict is State.NOT_APPLIED else None
    updates = {"result": result, "watch_until": watch_until}
    return Change(verdict, f"operator:{operator}", say("An operator gave a verdict."), note, updates=updates)
