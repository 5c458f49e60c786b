"""What the engine needs of the world. Production and the simulation each supply their own."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Sequence
from enum import Enum, auto
from typing import Literal, NamedTuple, Protocol

from policies.command import Command
from policies.delivery import Delivery
from policies.drives import Drive
from policies.entry import Change, Entry
from policies.lockouts import Lockout
from policies.tries import Try

MAX_RECALLED = 500
"""The most entries that one search of the store returns. It keeps the newest."""


class LedgerUnavailable(Exception):
    """The database failed, or this instance may not write to it. Its text quotes no data."""


class Conflict(Exception):
    """A constraint refused one write, or a value cannot be stored. The database is well."""


class HeldBack(Exception):
    """Raised by a command's gate, with a key of `NOT_SENT_REASONS`."""


class Clock(Protocol):
    """Time, ids and jitter: all that could differ between two runs. Waiting is the event loop's job."""

    def now(self) -> float:
        """The ledger's time, in seconds since the epoch. It is strictly increasing and never jumps."""

    def wall(self) -> float:
        """The system's time, which callers mean by `Not-After`. It may jump."""

    def catch_up(self, at: float) -> None:
        """Be no earlier than a time that is already in the ledger."""

    def new_id(self, at: float) -> str:
        """An id that sorts by `at`."""

    def jitter(self) -> float:
        """A random number from 0 to 1."""


class Step(NamedTuple):
    """An entry's next version, with its line of history if it has a reason. `old` is None for a new entry."""

    old: Entry | None
    new: Entry
    change: Change
    at: float


class Note(NamedTuple):
    """A field that tells of an entry's calls, and changes without a line of history."""

    entry_id: str
    name: str
    value: object


class Waiting(NamedTuple):
    """A try without an entry of its own, kept with the entry that blocked or overtook it."""

    entry_id: str
    tried: Try
    blocked: bool


class Spent(NamedTuple):
    """The end of a twin's tries. `tries` no longer gives what was written of them."""

    tried: Try


class LockoutStep(NamedTuple):
    """A lockout's next version. One that has been released stays so, whatever is written later."""

    lockout: Lockout
    event: Literal["placed", "released", "breached"] | None
    runs: tuple[str, ...] = ()
    """For `breached`: those that have just been seen to begin, if any."""


Record = Step | Note | Waiting | Spent | LockoutStep | Drive


class Standing(NamedTuple):
    """What an instance that takes over reads first."""

    last_change: float
    """When an entry last entered a state; 0 in an empty ledger."""
    lockouts: list[Lockout]
    """Those in force, and each robot's last to be released."""
    drives: list[Drive]
    """Those whose end is not recorded."""


class Removed:
    """Stands for an entry that retention has removed."""


class UnrecordedStop(NamedTuple):
    """A stop that went through a standby, or while the ledger was away."""

    entry: Entry
    dropped: tuple[str, ...]
    tries: list[Try]
    """The older tries that it outranks, and that the store may not know of."""
    delivery: Delivery | None = None


class Store(Protocol):
    """The durable ledger. Reads see only what is committed, and any call may raise `LedgerUnavailable`."""

    def write(self, records: Sequence[Record]) -> asyncio.Future[None]:
        """Commit all of these or none, after the writes before it. Cancelling the future undoes nothing.

        It fails with `Conflict` if a scope would have two holders, a code two entries, or a version two
        successors. After `LedgerUnavailable` it may have been committed all the same, and the epoch is over.
        """

    def end_epoch(self, why: str) -> None:
        """Refuse further writes, until this instance has taken the lease again."""

    async def get(self, entry_id: str) -> Entry | None: ...

    def by_key(self, caller: str, key: str) -> Awaitable[Entry | Removed | None]:
        """The newest entry with that key."""

    async def on_targets(self, codes: Sequence[str], since: float) -> list[Entry]:
        """The entries made since then that name one of these codes."""

    async def stops_since(self, codes: Sequence[str], since: float) -> list[Entry]:
        """The stops among those."""

    async def unmakers_after(self, maker: Entry) -> list[Entry]:
        """The later entries that may have ended what an issue or create made.

        Those that had no effect are left out, and so are those that name only what other entries made.
        """

    async def makers_of(self, targets: Collection[str]) -> list[Entry]:
        """The entries that own these executions or templates."""

    async def reasons_in_doubt(self, entry_id: str) -> list[str]:
        """The reason of each step of its history that left it in doubt."""

    async def live(self, since: float) -> list[Entry]:
        """What an instance that takes over must know, oldest first.

        That is each entry that `is_live`, and of those changed since then, each that is unanswered, an
        issue, a create or a resume.
        """

    async def standing(self) -> Standing: ...

    async def tries(self, since: float, limit: int) -> list[Try]:
        """The `limit` newest tries that were posted or written as `Waiting`, and last made since then, oldest first."""

    async def post_tries(self, tries: Sequence[Try]) -> None:
        """Keep tries that have no entry. It needs no epoch. An intent's earliest first try stands."""

    async def posted_tries(self, since: float, limit: int) -> list[Try]:
        """As `tries`, but only those that were posted."""

    async def post_stop(self, stop: UnrecordedStop) -> None:
        """Leave a stop for the active instance. It needs no epoch, and replaces one without a delivery."""

    async def posted_stops(self) -> list[UnrecordedStop]: ...

    async def drop_stop(self, entry_id: str) -> None: ...


class StopJournal(Protocol):
    """This machine's unrecorded stops. They outlive the process, and its other processes see them."""

    async def keep(self, stop: UnrecordedStop) -> None:
        """Add a stop, or its delivery. It does not fail: at worst it keeps the stop in memory."""

    def read(self) -> list[UnrecordedStop]:
        """Every stop, oldest first. It is asked before each command, so it must not wait."""

    async def drop(self, entry_id: str) -> None: ...

    async def next_poll(self) -> None:
        """Wait until it is time to look, here and in the store, for what other instances have left."""


class Transport(Protocol):
    """The way to the platform for commands."""

    async def send(
        self,
        command: Command,
        request_id: str,
        gate: Callable[[], None],
        *,
        connect_within: float,
        listen: float,
    ) -> Delivery:
        """A command's one attempt. `gate` runs just before the first byte, and may raise `HeldBack`."""


class Lease(Protocol):
    """This instance's right to send commands."""

    def is_held(self) -> bool:
        """Whether no other instance can have taken over yet. It does no I/O."""

    @property
    def is_standby(self) -> bool:
        """Whether another instance is known to be active. A database that is down does not change this."""

    @property
    def restored_at(self) -> float | None:
        """Set while a restore awaits an operator's acknowledgement."""


class Lane(Enum):
    """How urgent a confirmer's reads are."""

    BASELINE = auto()
    """Part of a caller's command: never queued."""
    AWAITED = auto()
    """Someone is waiting for the verdict."""
    BACKGROUND = auto()
