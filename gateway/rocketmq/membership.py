"""Who in a group reads.

Of the consumers made by this package, the oldest reads every queue and the rest stand by. The broker's
queue locks are not used: they outlive a killed process by 60 s, while its membership ends with its
connection. Other kinds of client ignore this rule and commit offsets of their own, so they are reported.
"""

import os
import socket
import time
from collections.abc import Collection

_PREFIX = "asyncio-pull-"


def new_client_id() -> str:
    """Ids sort by age."""
    return f"{_PREFIX}{time.time_ns():020}@{socket.gethostname()}#{os.getpid()}"


def by_kind(members: Collection[str]) -> tuple[list[str], list[str]]:
    """This package's consumers, oldest first, and all the others."""
    ours = sorted(member for member in members if member.startswith(_PREFIX))
    return ours, sorted(set(members) - set(ours))
