"""Which robots a command is for. Lockouts, drives and tokens' limits all ask."""

from policies.actions import ACTIONS
from policies.command import Command

Robots = tuple[str, ...] | None
"""Their codes. None where that cannot be told."""


def named_by(command: Command) -> Robots:
    """The robot that a command itself names. For the other commands, `confirmers.owners` asks the platform."""
    return command.codes if ACTIONS[command.action].target == "robot" else None


def is_same(one: str, other: str) -> bool:
    """Whether the platform may take two codes for one robot. Its database may ignore case."""
    return one.casefold() == other.casefold()


def split_codes(codes: str | None) -> tuple[str, ...]:
    """The codes in one of the platform's comma-separated lists."""
    return tuple(filter(None, map(str.strip, (codes or "").split(","))))
