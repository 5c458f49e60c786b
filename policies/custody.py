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


UNKNOWN_SITE = Binding("(not recorded)", None)
"""That of a backup which may be any site's, until a person says whose it is."""


class HighWater(NamedTuple):
    """How far a ledger has come."""

    born_at: float | None
    """When it got its first token or binding, which tells it from another ledger at the same address."""
    epoch: int
    cursor: int


def is_same_site(one: Binding, other: Binding) -> bool:
    """A name counts only where both have one."""
    names = {site.casefold() for site in (one.site, other.site) if site}
    return one.platform == other.platform and len(names) < 2


def share_a_site(backup: Sequence[Binding], replaced: Sequence[Binding], *, is_same_ledger: bool) -> bool:
    """Whether two ledgers were ever of one site, given their bindings. Format 0001 recorded none."""
    if not (backup and replaced):
        return is_same_ledger
    return any(is_same_site(one, other) for one in backup for other in replaced)


def continues(replaced: HighWater, backup: HighWater, *, is_held: bool) -> bool:
    """Whether the ledger that a restore replaces has every command since the backup."""
    return replaced.born_at == backup.born_at and replaced.cursor >= backup.cursor and not is_held


def has_gone_back(found: HighWater, known: HighWater) -> bool:
    """Whether an older copy has taken a ledger's place, so that it lacks keys."""
    return found.born_at == known.born_at and found.cursor < known.cursor


def is_successor(found: HighWater, own: HighWater) -> bool:
    """Whether the file that has replaced an open ledger is that ledger, as another instance put it back."""
    return found.born_at == own.born_at and found.epoch > own.epoch
