"""A look at an entry: when one is due, what its confirmer is told, and whether it counts as evidence."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from policies.entry import Entry, say
from policies.judgement import Finding, Judgement, NoLook
from policies.ledger import LedgerState, PastLooks
from policies.states import IN_DOUBT, State
from policies.timing import Timing

FIRST_PAUSE = 0.05
_LONGEST_PAUSE = 60.0
NEGATIVE = (Finding.NOT_APPLIED, Finding.PARTIAL)
NO_CONFIRMER = Judgement(
    finding=Finding.ASK_PERSON,
    summary=say("Nothing that the gateway can read shows this. Check the equipment."),
)
_DISTURBED = NoLook(say("Another command changed things during the look, so it does not count."))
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
    quiet: bool
    """The entry was quiet when the look began."""
    neighbours: Sequence[Entry] = ()
    previous: Judgement | None = None
    """The negative finding of the quiet look before this one, if that is what it found."""
    before_repeat: bool = False
    said_before: Collection[str] = ()
    """For a cleared issue or create: what looks said before the verdict was given."""


def can_be_looked_at(entry: Entry) -> bool:
    """Whether a look that an operator asks for could change its state."""
    return entry.state in IN_DOUBT or entry.state is State.NOT_APPLIED


def is_watched(entry: Entry, now: float, timing: Timing, *, has_confirmer: bool) -> bool:
    """Whether the gateway goes on looking at it by itself."""
    if entry.state in IN_DOUBT:
        return entry.state is State.UNKNOWN or now - entry.created_at < timing.look_for
    return has_confirmer and (entry.watch_until or 0) > now


def pause_after(
    entry: Entry, past: PastLooks, looks: int, now: float, jitter: float, timing: Timing
) -> float:
    """Seconds until the next look: backoff, cut short for the moments at which the verdict can change."""
    longest = min(max(FIRST_PAUSE, 2 * timing.settle), _LONGEST_PAUSE)
    pause = min(FIRST_PAUSE * 2.0 ** min(looks, 16), longest) * (0.75 + jitter / 2)
    if entry.state not in IN_DOUBT:
        return pause
    moments = [entry.created_at + timing.review_after]
    if entry.ended_at is not None:
        moments += [entry.ended_at + timing.settle, entry.ended_at + 1.1 * timing.settle]
    if past.negative and entry.state is State.UNKNOWN:
        pause = min(pause, timing.settle / 10)
    return min([pause, *(moment - now + 0.002 for moment in moments if moment > now)])


def neighbours_since(entry: Entry, timing: Timing) -> float:
    """From when on an earlier command could still have been acting when `entry` was sent."""
    return entry.created_at - timing.settle - timing.reply_timeout


def neighbours(state: LedgerState, entry: Entry) -> list[Entry]:
    """The other entries that may have changed what a confirmer of `entry` sees."""
    since = neighbours_since(entry, state.timing)
    near = [e for e in state.on_targets(entry.command.targets) if e.created_at >= since or e.is_unresolved]
    unmakers = [e for e in _later_unmakers(state, entry) if _unowned(state, e, entry)]
    return [e for e in {e.id: e for e in near + unmakers}.values() if e.id != entry.id and e.may_have_acted]


def unowned_targets(state: LedgerState, maker: Entry) -> list[str]:
    """What was stopped or deleted since `maker`, and is not known to have been made by another entry."""
    return [target for other in _later_unmakers(state, maker) for target in _unowned(state, other, maker)]


def _later_unmakers(state: LedgerState, maker: Entry) -> list[Entry]:
    return [other for other in state.unmakers(maker.command) if other.id > maker.id]


def _unowned(state: LedgerState, unmaker: Entry, maker: Entry) -> list[str]:
    """On a busy site some run is always being stopped. One that another entry made does not matter."""
    own = maker.result and maker.command.made(maker.result)
    return [target for target in unmaker.command.targets if target == own or not state.makers_of(target)]


def is_overtaken(entry: Entry, neighbours: Sequence[Entry]) -> bool:
    """Whether later commands leave nothing to learn about a cleared one: a state does not say who set it."""
    cleared = entry.state is State.NOT_APPLIED and not entry.command.makes
    return cleared and any(other.id > entry.id for other in neighbours)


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


def earlier_negative(past: PastLooks, started_at: float) -> Judgement | None:
    """The negative finding that a look can be the second read of: one that was known before it began."""
    return past.negative if past.negative_at < started_at else None


def remember(past: PastLooks, look: Look, now: float) -> None:
    last, seen = past.negative, look.seen
    if look.quiet and isinstance(seen, Judgement):
        past.negative = seen if seen.finding in NEGATIVE else None
        # From the first look that said so, or overlapping looks would each put off the other's verdict.
        if not seen.agrees_with(last):
            past.negative_at = now
