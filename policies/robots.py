"""Which robots a command is for. Lockouts, drives and tokens' limits all ask."""

from collections.abc import Mapping

from policies.command import Command
from policies.pasted import plain

Robots = tuple[str, ...] | None
"""Their codes. None where that cannot be told."""


def named_by(command: Command) -> Robots:
    """The robot that a command itself names. For the other commands, `confirmers.owners` asks the platform."""
    return command.codes if command.target_kind == "robot" else None


def points_of(command: Command) -> tuple[str, ...]:
    """A new template's inspection points, whose robots are its own. Other commands have none."""
    return split_codes(command.fields["pointCodes"]) if command.action == "create" else ()


def may_include(robots: Robots, robot: str) -> bool:
    """Whether `robot` may be among them. Those that cannot be told may be any, and the platform may ignore case."""
    return robots is None or robot.casefold() in map(str.casefold, robots)


def called(typed: str, names: Mapping[str, str]) -> list[str]:
    """Of these robots, those with that code or, failing that, with that whole name, in any case."""
    by_code = [typed] if typed in names else [code for code in names if plain(code) == plain(typed)]
    return by_code or [code for code, name in names.items() if plain(name) == plain(typed)]


def split_codes(codes: str | None) -> tuple[str, ...]:
    """The codes in one of the platform's comma-separated lists."""
    return tuple(filter(None, map(str.strip, (codes or "").split(","))))
