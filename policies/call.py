"""One call for a command, and what can be decided about it."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from policies.command import Command
from policies.entry import GATEWAY, Entry
from policies.problems import Problem, problem_of
from policies.robots import Robots
from policies.states import UNRESOLVED
from policies.timing import MIN_TIME_TO_SEND
from policies.tries import FirstTries, Identity, Try


class Intent(NamedTuple):
    """A command as one call asks for it."""

    command: Command
    caller: str
    key: str | None = None
    repeat_of: str | None = None
    """An entry that the caller knows of and wants done again."""
    not_after: float | None = None
    stop_after: float | None = None
    dropped: tuple[str, ...] = ()
    """For a stop: the names of the fields and headers that were not valid, and that it goes without."""
    drive: str | None = None
    sequence: int = 0
    """Its place in that drive."""

    @property
    def is_step(self) -> bool:
        return self.drive is not None and not self.command.is_stop


@dataclass(slots=True, kw_only=True, eq=False)
class Call:
    """One try of an intent, from its arrival to its answer."""

    intent: Intent
    request_id: str
    arrived_at: float
    wait: float
    """Seconds that the caller waits for an outcome."""
    accepts_early: bool = False
    """`Prefer: respond-async`: when `wait` is over, "accepted" will do."""
    is_present: Callable[[], bool] = lambda: True
    operator: str | None = None
    """Set when an operator repeats another caller's entry."""
    reads_all: bool = False
    """Its token may read every caller's entries, and so name them in `Repeat-Of`."""
    is_owed: bool = False
    """It is a stop that the gateway sends by itself."""
    permit: "Permit | None" = None
    """For a limited token, until it has been asked."""
    unpermitted: "Outcome | None" = None
    """What `permit` has answered."""
    traceparent: str | None = None
    asked_platform: bool = False
    """It has asked whether the platform refuses every call."""
    robots: Robots = None
    """Those of its camera, template or run. The platform is asked only where a lockout or drive needs them."""
    platform_answered: bool | None = None
    """Whether that question was answered; None until it is asked."""
    key_expired: bool = False
    """Its key belongs to an entry that retention has removed."""
    first_try_at: float = field(init=False)
    send_by: float = field(init=False)
    retries: str | None = None
    """The entry that it has been found to retry. It stays a retry, even if that entry is then answered."""
    opened: str | None = None
    """The entry that it made."""
    own_entry: str | None = None
    """The entry whose caller is this one, and which a definite answer therefore closes."""

    def __post_init__(self) -> None:
        self.first_try_at = self.arrived_at
        self.allow(self.wait)

    def allow(self, wait: float) -> None:
        self.wait = wait
        self.send_by = self.arrived_at + max(wait, MIN_TIME_TO_SEND)

    def begin_again(self, now: float) -> None:
        """Give a stop that has waited for its permit its whole patience. Its caller waits no longer for that."""
        self.arrived_at, self.wait = now, max(0, self.deadline - now)

    @property
    def deadline(self) -> float:
        return self.arrived_at + self.wait

    @property
    def identity(self) -> Identity:
        key = self.intent.key
        return Identity(
            self.intent.caller, f"key:{key}" if key else f"twin:{self.intent.command.fingerprint}"
        )

    @property
    def tried(self) -> Try:
        return Try(self.identity, self.first_try_at, self.arrived_at)

    def join(self, chain: Sequence[Entry]) -> None:
        """Become a retry of this chain of repeats, and so as old as its first try."""
        if not chain or not chain[-1].command.is_twin_of(self.intent.command):
            return
        self.retries = chain[0].id
        self.first_try_at = min(self.first_try_at, chain[-1].first_try_at)
        if not self.operator:
            self.own_entry = next((e.id for e in reversed(chain) if e.caller == self.intent.caller), None)

    def join_tries(self, tries: FirstTries) -> None:
        """Become as old as any try of its key that another instance has told of since it arrived."""
        if self.intent.key and (tried := tries.get(self.identity)):
            self.first_try_at = min(self.first_try_at, tried.first_at)

    def open(self, entry_id: str, now: float, prior: Entry | None, **more: Any) -> Entry:
        """Make this call's entry. A repeat inherits its key."""
        intent = self.intent
        inherited = prior.key if prior and prior.caller == intent.caller else None
        self.opened, self.own_entry = entry_id, None if self.operator else entry_id
        by = f"operator:{self.operator}" if self.operator else f"caller:{intent.caller}"
        return Entry(
            id=entry_id,
            command=intent.command,
            caller=intent.caller,
            key=intent.key or inherited,
            request_id=self.request_id,
            created_at=now,
            first_try_at=self.first_try_at,
            tried_at=now,
            changed_at=now,
            changed_by=GATEWAY if self.is_owed else by,
            repeat_of=prior.id if prior else intent.repeat_of,
            traceparent=self.traceparent,
            drive=intent.drive,
            **more,
        )


@dataclass(frozen=True, slots=True)
class Answer:
    """A platform envelope, or 202. Every other answer is a `Problem`."""

    entry: Entry
    body: bytes | None = None
    """The platform's own bytes, if this call was there to hear them."""
    replayed: bool = False
    accepted: bool = False


Outcome = Answer | Problem
Permit = Callable[[Call, Entry | None], Awaitable[Outcome | None]]
"""Given a call and the entry that it would repeat: its answer, if its token's limits keep it from being sent."""


class Send(NamedTuple):
    """The decision that a command goes, as a repeat of `prior` if there is one."""

    prior: Entry | None


class Wait(NamedTuple):
    """The decision to decide again when `entry` changes (without one, its targets), or at `until`."""

    until: float
    entry: Entry | None = None


class Withhold(NamedTuple):
    """The decision that a command never goes, and gets an entry that says so."""

    prior: Entry | None
    code: str
    """A key of `NOT_SENT_REASONS`."""
    detail: str | None = None
    by: Entry | None = None
    """The stop or newer command that supersedes it."""


class FindRobots:
    """The decision to find out first which robots a command is for."""


class AskPlatform:
    """The decision to find out first whether the platform refuses every call."""


class AskPermit(NamedTuple):
    """The decision to ask the call's `permit` first."""

    prior: Entry | None


Preview = Send | Wait | Withhold | AskPlatform | Outcome
Decision = Preview | FindRobots | AskPermit


def outcome_of(call: Call, entry: Entry, *, replayed: bool = False) -> Outcome:
    """What a call is told of an entry as it stands."""
    if call.accepts_early and entry.state in UNRESOLVED:
        return Answer(entry, accepted=True)
    return problem_of(entry) or Answer(entry, replayed=replayed)
