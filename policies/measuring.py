"""How long the platform takes to answer and to show an effect, as far as a ledger can tell."""

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from policies.actions import ACTIONS
from policies.confirmation import ABSENCES
from policies.delivery import LOST_REASONS
from policies.elapsed import DAY
from policies.entry import Alert
from policies.history import Line, Sent, with_moves
from policies.states import IN_DOUBT, State
from policies.timing import Timing

_CLASS_WIDTH, _SHORTEST = 1.02, 1e-3


@dataclass(slots=True)
class Spread:
    """Any number of durations in a fixed space. A percentile is at most 2% too long, and never too short."""

    count: int = 0
    longest: float = 0
    beyond: int = 0
    """Further ones, of which it is only known that they were longer than all of these."""
    _classes: Counter[int] = field(default_factory=Counter)

    def add(self, seconds: float) -> None:
        self.count += 1
        self.longest = max(self.longest, seconds)
        self._classes[math.ceil(math.log(max(seconds, _SHORTEST), _CLASS_WIDTH))] += 1

    def percentile(self, percent: int) -> float | None:
        """None if it falls among those `beyond`, or there are none at all."""
        left = math.ceil((self.count + self.beyond) * percent / 100)
        for power, count in sorted(self._classes.items()):
            if (left := left - count) <= 0:
                return min(_CLASS_WIDTH**power, self.longest)
        return None


class Contact(NamedTuple):
    """The platform or the ledger was reached, or lost."""

    at: float
    is_connected: bool
    last_event_at: float
    """When the gateway last showed that it was running."""


class Outages:
    """The times in which the gateway could not look: the platform or the ledger was away, or it was itself."""

    def __init__(self, changes: Iterable[Contact] = ()) -> None:
        """`changes` are oldest first. A crash records nothing, so it is taken to follow the last event."""
        self._spans: list[tuple[float, float]] = []
        since = None
        for change in changes:
            if change.is_connected:
                self._spans.append((change.last_event_at if since is None else since, change.at))
                since = None
            elif since is None:
                since = change.at
        if since is not None:
            self._spans.append((since, math.inf))

    def within(self, start: float, end: float) -> float:
        """Seconds of outage between two times."""
        first = bisect(self._spans, start, key=lambda span: span[1])
        last = bisect(self._spans, end, key=lambda span: span[0])
        return sum(min(until, end) - max(since, start) for since, until in self._spans[first:last])


class Effect(NamedTuple):
    """How long a command's effect took to show: from its reply, or from its sending if no reply came first."""

    seen_at: float
    at_most: float | None
    """Until the look that saw it. None if that time says nothing of the platform, as after an outage."""
    calls_for: float
    """What `settle` must allow for: `at_most` if looks were missing it until then, or else the last that did."""
    after_reply: bool
    is_late: bool
    """It came after the entry was cleared, refused or called moot, or was still missing at quiet."""


def effect_of(sent: Sent, history: Sequence[Line], outages: Outages, timing: Timing) -> Effect | None:
    """None if the history shows no effect."""
    signs = (place for place, step in enumerate(with_moves(history)) if _is_sign(*step))
    if (place := next(signs, None)) is None:
        return None
    seen, before = history[place], history[:place]
    replied_at = sent.ended_at if sent.replied and sent.ended_at and sent.ended_at <= seen.at else None
    start, is_missing = replied_at or sent.sent_at, seen.alert == Alert.CLEARING_SUSPENDED
    absences = [line for line in before if _is_absence(line) and line.at > start] + [seen] * is_missing
    is_late = is_missing or seen.alert == Alert.LATE_EFFECT or any(map(_is_clearing, before))

    at_least = absences[-1].at - start - outages.within(start, absences[-1].at) if absences else 0
    if is_late and sent.quiet_at and sent.quiet_at <= seen.at:  # Whatever the outages, it outlasted `settle`.
        at_least = max(at_least, min(sent.quiet_at - start, timing.settle))
    was_awaited = bool(absences) or is_late
    is_timed = (
        seen.is_look
        and not is_missing
        and (ACTIONS[sent.action].makes or was_awaited)  # A state that matches at once may have held before.
        and _was_watched(sent, before, seen.at, timing)
        and not outages.within(start, seen.at)
    )
    at_most = seen.at - start if is_timed else None
    calls_for = at_most if at_most and was_awaited else at_least
    return Effect(seen.at, at_most, calls_for, replied_at is not None, is_late)


def _is_sign(line: Line, is_move: bool) -> bool:
    """Whether a step says that the command took effect. A reply does not: queries may lag behind it."""
    is_run_found = line.state == State.SUCCEEDED and line.is_look and line.has_evidence
    is_late = line.alert in (Alert.LATE_EFFECT, Alert.CLEARING_SUSPENDED)
    return is_run_found or is_late or (is_move and line.state == State.APPLIED)


def _is_clearing(line: Line) -> bool:
    return line.state == State.NOT_APPLIED


def _is_absence(line: Line) -> bool:
    return line.reason in ABSENCES or (_is_clearing(line) and line.is_look and not line.alert)


def _was_watched(sent: Sent, before: Sequence[Line], seen_at: float, timing: Timing) -> bool:
    """Whether the gateway was still looking by itself, and its last finding, if any, was a plain "no effect"."""
    moves = [line for line, is_move in with_moves(before) if is_move]
    if moves and moves[-1].state not in IN_DOUBT:
        return seen_at <= moves[-1].at + timing.watch_for
    looks = [line for line in before if line.is_look]
    return seen_at <= sent.created_at + timing.look_for and (not looks or _is_absence(looks[-1]))


class Case(NamedTuple):
    """A duration, and the entry that shows it."""

    seconds: float = 0
    entry_id: str = ""


@dataclass(slots=True)
class Times:
    """The platform's times over many entries."""

    replies: defaultdict[str, Spread] = field(default_factory=lambda: defaultdict(Spread))
    """By operation. One that did not come within `reply_timeout`, with no outage, is `beyond`."""
    broken: Counter[str] = field(default_factory=Counter)
    """By operation, the replies that were lost in any other way."""
    slowest_reply: Case = field(default_factory=Case)
    longest_timeout: Case = field(default_factory=Case)
    longest_unanswered: float = 0
    """The longest that the gateway listened in vain, whatever ended that."""
    effects_after_reply: Spread = field(default_factory=Spread)
    effects_without_reply: Spread = field(default_factory=Spread)
    untimed_effects: int = 0
    late_effects: int = 0
    slowest_effect: Case = field(default_factory=Case)
    """The most that one `calls_for`."""
    reply_days: set[float] = field(default_factory=set)
    effect_days: set[float] = field(default_factory=set)

    def add_reply(self, sent: Sent, outages: Outages) -> None:
        """A refused credential is answered before any work is done, and so is no sample."""
        if sent.ended_at is None or sent.code == "ALL_REFUSED":
            return
        seconds = sent.ended_at - sent.sent_at
        if sent.replied:
            self.replies[sent.operation].add(seconds)
            self.reply_days.add(sent.created_at // DAY)
            if seconds > self.slowest_reply.seconds:
                self.slowest_reply = Case(seconds, sent.id)
        elif sent.code == "GATEWAY_RESTARTED":  # Its end is a presumption.
            self.broken[sent.operation] += 1
        elif sent.code in LOST_REASONS:
            self.longest_unanswered = max(self.longest_unanswered, seconds)
            if sent.code == "REPLY_TIMEOUT" and not outages.within(sent.sent_at, sent.ended_at):
                self.replies[sent.operation].beyond += 1
                self.longest_timeout = max(self.longest_timeout, Case(seconds, sent.id))
            else:
                self.broken[sent.operation] += 1

    def add_effect(self, sent: Sent, effect: Effect) -> None:
        self.late_effects += effect.is_late
        self.slowest_effect = max(self.slowest_effect, Case(effect.calls_for, sent.id))
        if effect.at_most is None:
            self.untimed_effects += 1
        else:
            spread = self.effects_after_reply if effect.after_reply else self.effects_without_reply
            spread.add(effect.at_most)
            self.effect_days.add(sent.created_at // DAY)
