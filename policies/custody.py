"""Whether a ledger may speak for this site, and whether it still has all that it had."""

from collections.abc import Sequence
from typing import NamedTuple


class Binding(NamedTuple):
    """The site that a ledger, or a gateway, belongs to."""

    platform: str
    site: str | None
    """Its name. Two sites' platforms can have the same private address."""

    def __str__(self) -> str:
        return f"{self.platform} ({self.site})" if self.site else self.platform


class HighWater(NamedTuple):
    """How far a ledger has come."""

    born_at: float | None
    """When it was first bound, which tells it from another ledger at the same address."""
    epoch: int
    cursor: int


def is_same_site(one: Binding, other: Binding) -> bool:
    """A name counts only where both have one."""
    names = {site.casefold() for site in (one.site, other.site) if site}
    return one.platform == other.platform and len(names) < 2


def share_a_site(one: Sequence[Binding], other: Sequence[Binding]) -> bool:
    """Whether two ledgers were ever of one site, given their bindings. One that has none may be of any."""
    return not (one and other) or any(is_same_site(a, b) for a in one for b in other)


def has_gone_back(found: HighWater, known: HighWater) -> bool:
    """Whether an older copy has taken a ledger's place, so that it lacks keys."""
    return found.born_at == known.born_at and found.cursor < known.cursor


def is_successor(found: HighWater, own: HighWater) -> bool:
    """Whether the file that has replaced an open ledger is that ledger, as another instance put it back."""
    return found.born_at == own.born_at and found.epoch > own.epoch
