"""A look at an entry: when one is due, what its confirmer is told, and whether it counts as evidence."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from policies.actions import JOURNEYS
from policies.entry import Entry, say
from policies.follow_ups import may_undo_stop
from policies.judgement import Finding, Judgement, NoLook
from policies.ledger import LedgerState, PastLooks
from policies.states import IN_DOUBT, State
from policies.timing import Timing

FIRST_PAUSE = 0.05
_BACKOFF = 3.0
_LONGEST_PAUSE = 60.0
NEGATIVE = (Finding.NOT_APPLIED, Finding.PARTIAL)
NO_CONFIRMER = Judgement(
    finding=Finding.ASK_PERSON,
    summary=say("Nothing that the gateway can read shows this. Check the equipment."),
)
_DISTURBED = NoLook(
    say("Another command changed things during the look, so it does not count."), disturbed=True
)
_UNREADABLE = Judgement(
    finding=Finding.ASK_PERSON,
    summary=say("The platform's list cannot be read whole. Check that the command still had no effect."),
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Look:
    """What a confirmer found, with all that is needed to weigh it."""

    entry: Entry
    """As it was when the look began."""
    by: str
    seen: Judgement | NoLook
    started_at: float
    counts_absence: bool = False
    neighbours: Sequence[Entry] = ()
    previous: Judgement | None = None
    """The negative finding of the quiet look before this one, if that is what it found."""
    before_repeat: bool = False
    said_before: Collection[str] = ()
    """What earlier looks said while it was in doubt, where that matters."""

    @property
    def quiet(self) -> bool:
        return self.entry.is_quiet(self.started_at)

    @property
    def later(self) -> list[Entry]:
        """The neighbours that came after the entry."""
        return [other for other in self.neighbours if other.id > self.entry.id]


def can_be_looked_at(entry: Entry) -> bool:
    """Whether a look that an operator asks for could change its state."""
    return entry.state in IN_DOUBT or entry.is_presumed_idle


def is_watched(state: LedgerState, entry: Entry, now: float) -> bool:
    """Whether the gateway goes on looking at it by itself."""
    if entry.state in IN_DOUBT:
        return (
            entry.state is State.UNKNOWN or entry.is_pending or now - entry.created_at < state.timing.look_for
        )
    return entry.watch_until is not None or (
        entry.state is not State.SENDING and may_undo_stop(state, entry, now)
    )


def pause_after(
    state: LedgerState, entry: Entry, looks: int, began_at: float, now: float, jitter: float
) -> float:
    """Seconds until the next look: backoff, cut short for the moments at which the verdict can change.

    The last look `began_at` some time, and says nothing of a moment that passed while it was reading.
    """
    timing, past = state.timing, state.looks.get(entry.id) or PastLooks()
    longest = min(max(FIRST_PAUSE, 2 * timing.settle), _LONGEST_PAUSE)
    if may_undo_stop(state, entry, now):
        longest = max(FIRST_PAUSE, timing.settle / 15)
    elif entry.watch_until is not None and now > entry.watch_until + timing.look_for:
        longest = timing.look_for  # Its reads have been failing for long.
    pause = min(FIRST_PAUSE * _BACKOFF ** min(looks, 20), longest) * (0.75 + jitter / 2)
    moments = [entry.quiet_at, entry.watch_until]
    if entry.state in IN_DOUBT:
        moments += [entry.created_at + timing.review_after, past.failed_at + timing.settle]
        moments.append(past.negative_at + _reads_apart(timing) if past.negative else None)
    return min([pause, *(max(at - now, 0) + 0.002 for at in moments if at and at > began_at)])


def pauses_since(sent_at: float, now: float) -> int:
    """How often the backoff has grown for a command of that age. The end of an outage does not start it again."""
    return int(math.log(max(now - sent_at, FIRST_PAUSE) / FIRST_PAUSE, _BACKOFF))


def _reads_apart(timing: Timing) -> float:
    return timing.settle / 10


def needs_baseline(entry: Entry) -> bool:
    """Whether a baseline that overlapped the send can still be of use."""
    return not entry.acknowledged and entry.state is not State.NOT_SENT


def can_contradict(entry: Entry) -> bool:
    """Whether a look could speak against a failure envelope. An issue or create is in doubt without a baseline."""
    return entry.baseline is not None or entry.command.makes


def asks_motion(state: LedgerState, entry: Entry, now: float) -> bool:
    """Whether it matters if the equipment is moving: for a follow-up stop, or to free a joystick."""
    return may_undo_stop(state, entry, now) or refused_stop(state, entry) is not None


def refused_stop(state: LedgerState, entry: Entry) -> Entry | None:
    """A refused stop after a joystick's step in doubt. Some platforms refuse to stop what stands still."""
    if not (entry.command.is_joystick and entry.state in IN_DOUBT):
        return None
    later = state.tried_after(entry.command, entry.first_try_at)
    return next((e for e in later if e.is_refused and e.command.halts(entry.command)), None)


def affected_by(state: LedgerState, entry: Entry) -> list[Entry]:
    """The entries that are worth a look because this one has worked: it may have replaced or stopped them."""
    stopped = (
        [other for other in state.starts_on(entry.command) if other.is_pending]
        if entry.command.is_stop
        else []
    )
    return state.open_on(entry.command) + stopped


def neighbours_since(entry: Entry, timing: Timing) -> float:
    """From when on an earlier command could still have been acting when `entry` was sent."""
    walk = timing.review_after if entry.command.action in JOURNEYS else 0
    return _in_platform_since(entry, timing) - walk


def _in_platform_since(entry: Entry, timing: Timing) -> float:
    return entry.created_at - timing.settle - timing.reply_timeout


def neighbours(state: LedgerState, entry: Entry) -> list[Entry]:
    """The other entries that may have changed what a confirmer of `entry` sees."""
    twins_since, since = neighbours_since(entry, state.timing), _in_platform_since(entry, state.timing)
    near = [
        e
        for e in state.on_targets(entry.command.targets)
        if e.created_at
        >= (twins_since if e.command.is_twin_of(entry.command) or e.command.is_stop else since)
        or e.is_unresolved
        or not e.is_quiet(entry.created_at)
    ]
    unmakers = [e for e in _later_unmakers(state, entry) if _unowned(state, e, entry)]
    return [e for e in {e.id: e for e in near + unmakers}.values() if e.id != entry.id and e.may_have_acted]


def unowned_targets(state: LedgerState, maker: Entry) -> list[str]:
    """What was stopped or deleted since `maker`, and is not known to have been made by another entry."""
    return [target for other in _later_unmakers(state, maker) for target in _unowned(state, other, maker)]


def _later_unmakers(state: LedgerState, maker: Entry) -> list[Entry]:
    return [other for other in state.unmakers(maker.command) if other.id > maker.id]


def _unowned(state: LedgerState, unmaker: Entry, maker: Entry) -> list[str]:
    """The targets of a stop or delete that no other entry made. On a busy site some run is always being stopped."""
    own = maker.result and maker.command.made(maker.result)
    return [target for target in unmaker.command.targets if target == own or not state.makers_of(target)]


def found_target(entry: Entry, seen: Judgement | NoLook) -> str | None:
    """The run or template that a look takes for this entry's own, unless the entry has it already."""
    code = seen.result if isinstance(seen, Judgement) and entry.command.makes else None
    return entry.command.made(code) if code and code != entry.result else None


def untold_owners(state: LedgerState, target: str, told: Sequence[Entry]) -> list[Entry]:
    """The entries that made it and are no neighbours: one that is long quiet can have acted late."""
    known = {other.id for other in told}
    return [owner for owner in state.makers_of(target) if owner.id not in known]


def as_evidence(
    seen: Judgement | NoLook, told: Sequence[Entry], current: Sequence[Entry], *, before_repeat: bool
) -> Judgement | NoLook:
    """What a confirmer's answer is worth, given the neighbours that it was told of and those there are now."""
    known = {(other.id, other.result) for other in told}
    if any((other.id, other.result) not in known for other in current):
        return _DISTURBED
    if before_repeat and isinstance(seen, NoLook) and seen.incomplete:
        return _UNREADABLE  # It may stay so for ever, and nobody could get the command through.
    return seen


def may_be_news(entry: Entry, seen: Judgement | NoLook) -> bool:
    """Whether a look could overturn a person's `not_applied`, if no look had said the same before."""
    asks = isinstance(seen, Judgement) and seen.finding is Finding.ASK_PERSON and seen is not NO_CONFIRMER
    return asks and entry.command.makes and entry.state is State.NOT_APPLIED


def needs_history(entry: Entry, seen: Judgement | NoLook, counts_absence: bool) -> bool:
    """Whether the verdict depends on what earlier looks said, which a restart must not lose."""
    may_clear = counts_absence and isinstance(seen, Judgement) and seen.finding in NEGATIVE
    return may_be_news(entry, seen) or (may_clear and entry.state in IN_DOUBT and not entry.command.makes)


def earlier_negative(past: PastLooks, started_at: float, timing: Timing) -> Judgement | None:
    """The negative finding that a look can be the second read of: one from some seconds before it began."""
    return past.negative if started_at >= past.negative_at + _reads_apart(timing) else None


def counts_absence(entry: Entry, past: PastLooks, started_at: float, timing: Timing) -> bool:
    """Whether a look is late enough for "no effect" to mean anything.

    A platform can tell the time while its database is stuck, so its confirmer's own reads count too.
    """
    return entry.is_quiet(started_at) and started_at >= past.failed_at + timing.settle


def remember(past: PastLooks, look: Look, now: float) -> None:
    last, seen = past.negative, look.seen
    if isinstance(seen, NoLook):
        if not (seen.disturbed or seen.incomplete):
            past.failed_at, past.negative, past.saw_rest = now, None, False
        return
    past.saw_rest = seen.under_way is False
    if look.counts_absence:
        past.negative = seen if seen.finding in NEGATIVE else None
        # From the first look that said so, or overlapping looks would each put off the other's verdict.
        if not seen.agrees_with(last):
            past.negative_at = now
