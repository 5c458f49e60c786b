"""What a command gives its caller."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Outcome:
    """A command that took effect."""

    data: str | None
    """The execution or template code that it made, if any."""
    state: str
    """`succeeded`, or `applied` if the reply was lost and the effect found."""
    ledger_id: str
    key: str
    replayed: bool
