"""A new token's limits as people type them, and whether they fit its role."""

import re
from collections.abc import Iterable

from policies.catalogue import SPELLINGS
from policies.classification import COMMANDS
from policies.fields import MAX_CODE
from policies.pasted import pasted, plain, unquoted
from policies.rights import DRIVES, HARMLESS_PATHS, LOCKOUTS, Limits, Role

_ALLOWABLE = {LOCKOUTS: LOCKOUTS, "lockout": LOCKOUTS, DRIVES: DRIVES, "drive": DRIVES} | SPELLINGS


def require_fitting(role: Role, limits: Limits) -> None:
    """Raise `ValueError` for limits that would promise what they do not give."""
    if not role.acts and limits != Limits():
        raise ValueError(f"{role} only reads, and reads are never limited; leave out --robot and --allow")
    commands = [name for name in limits.operations if name in COMMANDS or name == DRIVES]
    if role is Role.GUARD and (beyond := [name for name in commands if name not in HARMLESS_PATHS]):
        raise ValueError(f"guard cannot be allowed {beyond[0]}")


def read_robots(typed: Iterable[str]) -> tuple[str, ...]:
    """Robots' codes as people list them. Raises `ValueError` with the cause."""
    codes = _items(typed)
    if any(len(code) > MAX_CODE or "*" in code for code in codes):
        raise ValueError(f"must be a robot's code, of at most {MAX_CODE} characters and with no wildcard")
    return tuple(dict.fromkeys(codes))


def read_operations(typed: Iterable[str]) -> tuple[str, ...]:
    """The same for operations, each by its path or its `operationId`."""
    names = [
        re.sub("^.*remoteapi/", "", word).strip("/") for item in _items(typed) for word in plain(item).split()
    ]
    if unknown := [name for name in names if name not in _ALLOWABLE]:
        commands = ", ".join(COMMANDS)
        raise ValueError(f"{unknown[0]} is no operation; choose from {commands}, {LOCKOUTS} and {DRIVES}")
    return tuple(dict.fromkeys(_ALLOWABLE[name] for name in names))


def _items(typed: Iterable[str]) -> list[str]:
    """A blank one is refused: it is most likely an unset variable, and would leave the token without a limit."""
    lists = [[*filter(None, map(unquoted, re.split("[,;，；、]", text)))] or [""] for text in typed]
    return [pasted(item) for items in lists for item in items]
