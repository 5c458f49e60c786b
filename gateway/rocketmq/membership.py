"""Who is in a group.

A consumer of this package reads every queue, whoever else is a member: its owner decides which instance runs.
Membership cannot decide that, since a broker lists a frozen or cut-off process for up to 130 s. Other
members commit offsets of their own, so they are reported.
"""

import os
import socket
import time
from collections.abc import Collection

_PREFIX = "asyncio-pull-"


def new_client_id() -> str:
    """A consumer's name in its group. These sort by age."""
    return f"{_PREFIX}{time.time_ns():020}@{socket.gethostname()}#{os.getpid()}"


def by_kind(members: Collection[str]) -> tuple[list[str], list[str]]:
    """This package's consumers, oldest first, and all the others."""
    ours = sorted(member for member in members if member.startswith(_PREFIX))
    return ours, sorted(set(members) - set(ours))
