"""One call for a command, and its answer."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from policies.entry import Entry
from policies.problems import Problem
from policies.repeats import Intent
from policies.timing import MIN_TIME_TO_SEND


@dataclass(slots=True, kw_only=True)
class Call:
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
    traceparent: str | None = None
    first_try_at: float = field(init=False)
    send_by: float = field(init=False)
    own_entry: str | None = None
    """The entry whose caller is this one, and which a definite answer therefore closes."""

    def __post_init__(self) -> None:
        self.first_try_at = self.arrived_at
        self.allow(self.wait)

    def allow(self, wait: float) -> None:
        self.wait = wait
        self.send_by = self.arrived_at + max(wait, MIN_TIME_TO_SEND)

    @property
    def deadline(self) -> float:
        return self.arrived_at + self.wait

    @property
    def identity(self) -> tuple[str, str]:
        """What the tries of one intent have in common."""
        intent = self.intent
        return intent.caller, f"key:{intent.key}" if intent.key else f"twin:{intent.command.fingerprint}"

    def entry(self, entry_id: str, now: float, prior: Entry | None, **more: Any) -> Entry:
        """A new entry for this call. A repeat inherits its key, and its first try."""
        intent = self.intent
        inherited = prior.key if prior and prior.caller == intent.caller else None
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
            changed_by=f"operator:{self.operator}" if self.operator else f"caller:{intent.caller}",
            repeat_of=prior.id if prior else intent.repeat_of,
            traceparent=self.traceparent,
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
