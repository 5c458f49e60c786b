"""Holding what the ledger said of a trial's command against the simulator's log."""

from collections.abc import Iterator, Sequence

from gateway.simulator import Arrival
from policies.actions import ACTIONS
from policies.entry import Entry
from policies.states import State


def wrongs(verdicts: Sequence[Entry], effects: Sequence[Arrival]) -> Iterator[str]:
    """A sentence for each verdict that is not true. `effects` are the calls that the platform carried out."""
    for entry in verdicts:
        if truth := _objection(entry, effects):
            yield f"The verdict was {entry.state} after {entry.changed_at - entry.created_at:.1f} s, but {truth}."


def _objection(entry: Entry, effects: Sequence[Arrival]) -> str | None:
    so_far = [
        effect for effect in effects if effect.acted_at is not None and effect.acted_at <= entry.changed_at
    ]
    action = ACTIONS[entry.command.action]
    if entry.state is State.NOT_APPLIED:
        acted = any(effect.request_id == entry.request_id for effect in effects)
        return "the platform carried it out" if acted else None
    if not so_far:
        return "the platform had not carried it out"
    if entry.state is State.PARTIAL or (entry.state is State.MOOT and not (action.absolute or action.stop)):
        return "the platform carried all of it out"
    if entry.result not in (None, made := so_far[0].made):
        return f"it made {made}, not {entry.result}"
    return None
