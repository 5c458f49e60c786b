"""What a chat is told, and when. Times are seconds since the epoch.

Entries that wait for a person, and outages, are told by how they stand and not by their events. So a chat that
has been out of reach hears what is so now, and nothing of what came and went meanwhile.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies.entry import Entry, say
from policies.events import types_of
from policies.messages import POINT_ALARM


class Sentence(NamedTuple):
    text: str
    """Its placeholders are fields of the event's `data`. `{robot}` gives the robot's name, and `{...At}` a time.

    `{reading}` is a result's value with its unit.
    """
    by_default: bool = False
    """A chat gets it without asking for it."""
    is_urgent: bool = False
    """Someone must check. It comes first in a message, and the others last."""
    alarms: str | None = None
    """For alarms of the platform's, which the console does not list: their heading."""


SENTENCES = {
    "ledger.alert": Sentence(say("Alert: {alert}. {reason}"), by_default=True, is_urgent=True),
    "lockout.breached": Sentence(
        say("The run {run} has begun in spite of a lockout. {placedBy} has locked out {robot}: {reason}"),
        by_default=True,
        is_urgent=True,
    ),
    "ledger.alert_acknowledged": Sentence(say("{by} has acknowledged the alert: {note}"), by_default=True),
    "token.expiring": Sentence(say("The token of {caller} expires at {expiresAt}."), by_default=True),
    "lockout.placed": Sentence(say("{placedBy} has locked out {robot}: {reason}")),
    "lockout.released": Sentence(say("{releasedBy} has released the lockout of {placedBy} on {robot}.")),
    "ledger.unknown": Sentence(say("A command's result is unknown. The gateway is looking into it.")),
    "ledger.rejected": Sentence(say("A command was rejected.")),
    POINT_ALARM: Sentence(
        say("{alarmLevel} at {devicePointName}: {reading}. Found by {robot} on the run {taskExecuteCode}."),
        is_urgent=True,
        alarms=say("Alarms at inspection points: {count}"),
    ),
    "robot.alarm": Sentence(
        say("Alarm from {robot}: {alarmContent}"), is_urgent=True, alarms=say("Alarms of robots: {count}")
    ),
}
"""The events that a chat can be told of. A ledger event's entry is described beneath."""

REVIEWS, OUTAGES = "ledger.needs_review", "status.changed"
CHAT_TYPES = (REVIEWS, OUTAGES, *SENTENCES)
_BY_DEFAULT = frozenset({REVIEWS, OUTAGES, *(name for name, row in SENTENCES.items() if row.by_default)})

STEADY = 30.0
"""Seconds for which a link must be up again before its outage is over."""


def chat_types(patterns: Sequence[str]) -> frozenset[str]:
    """No pattern means what needs a person."""
    return types_of(patterns).intersection(CHAT_TYPES) if patterns else _BY_DEFAULT


class Uptime:
    """Since when one link has been up or down. A link that keeps failing is in one long outage."""

    def __init__(self, now: float) -> None:
        self._status = "connecting"
        self._up_since = self.down_since = now

    def note(self, status: str, now: float) -> None:
        if status == "connected":
            self._up_since = now
        elif self.is_back(now) or self._status == "disconnected":  # A standby's broker is not down.
            self.down_since = now
        self._status = status

    def is_down(self, now: float, for_at_least: float) -> bool:
        return self._status != "connected" and now >= self.down_since + for_at_least

    def is_back(self, now: float) -> bool:
        return self._status == "connected" and now >= self._up_since + STEADY


class Standing(NamedTuple):
    """What needs a person, by name: the ids of entries, and the names of links."""

    entries: frozenset[str] = frozenset()
    links: frozenset[str] = frozenset()

    def without(self, other: "Standing") -> "Standing":
        return Standing(self.entries - other.entries, self.links - other.links)


def links_down(
    uptimes: Mapping[str, Uptime], told: frozenset[str], now: float, after: float
) -> frozenset[str]:
    """Those that have been down for `after` seconds, and those that a chat knows of and that are not yet back."""
    return frozenset(
        name
        for name, uptime in uptimes.items()
        if (not uptime.is_back(now) if name in told else uptime.is_down(now, after))
    )


def is_reminder_due(reminded_at: float | None, now: float, every: float) -> bool:
    return reminded_at is not None and every > 0 and now >= reminded_at + every


class Item(NamedTuple):
    """An entry or an event in a notice."""

    at: float
    entry: Entry | None = None
    waiting: Sequence[str] = ()
    """The callers that the entry keeps waiting."""
    data: Mapping[str, Any] = {}


class Group(NamedTuple):
    """Things of one kind: how many there are, and the first few."""

    total: int = 0
    items: Sequence[Item] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """All that one message tells."""

    at: float
    is_sample: bool = False
    events: Mapping[str, Group] = field(default_factory=dict)
    """By type."""
    waiting: Group = field(default_factory=Group)
    still_waiting: Group = field(default_factory=Group)
    settled: Group = field(default_factory=Group)
    down: Mapping[str, float] = field(default_factory=dict)
    """Since when each of these links has been down."""
    back: Sequence[str] = ()
