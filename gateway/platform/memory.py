"""Refusing a large reply that does not fit under the process's cap on memory.

Use is measured, not added up, so that it covers all else that the process holds.
"""

import contextlib
import ctypes
import functools
import resource
from pathlib import Path
from typing import NamedTuple

from gateway.platform.errors import NoMemory

SMALL = 64 * 1024
"""A reply up to this many bytes is never refused. Those of commands and stops are far smaller."""
_SPARE = 40 * 1024 * 1024
"""What large replies leave free for all other work, and for the first bytes of a whole pool's replies."""
_TIGHT = 6 * _SPARE
_PARSED_BYTE, _PARSED_VALUE = 6, 100
"""The bytes that parsing takes for each byte of JSON, and for each name or value in it."""
_REUSED = 6 * 1024 * 1024
_M_MMAP_THRESHOLD = -3
_SIZE, _RESIDENT, _SHARED, _DATA = 0, 1, 2, 5
_STATM = Path("/proc/self/statm")

children: set[int] = set()
"""The ids of the processes that this one has started, which share its control group's cap."""


class Cap(NamedTuple):
    most: int
    column: int
    """Where `/proc/self/statm` has the pages that count against it."""


def cgroup_caps(membership: str, root: Path) -> list[Cap]:
    """The caps of a process's control groups and their parents, as Docker, Kubernetes and systemd set them."""
    found = []
    for line in membership.splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers in ("", "memory"):
            name, path = "memory.limit_in_bytes" if controllers else "memory.max", Path(group.lstrip("/"))
            files = (root / controllers / folder / name for folder in (path, *path.parents))
            found += [file.read_text().strip() for file in files if file.exists()]
    return [Cap(int(text), _RESIDENT) for text in found if text != "max"]


@functools.cache
def _cgroup_caps() -> list[Cap]:
    return cgroup_caps(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))


def _caps() -> list[Cap]:
    limits = ((resource.RLIMIT_AS, _SIZE), (resource.RLIMIT_DATA, _DATA))
    own = (Cap(resource.getrlimit(limit)[0], column) for limit, column in limits)
    return [cap for cap in (*own, *_cgroup_caps()) if 0 <= cap.most < 2**60]


@functools.cache
def _return_large_blocks() -> None:
    """Have glibc hand large blocks back when they are freed. Keeping them is faster, but counts as use."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 * 1024)


@functools.cache
def reuse_freed_blocks() -> None:
    """Have glibc keep a few freed megabytes, so that each piece of a download needs no new pages from the kernel.

    It keeps twice the largest block that has been freed (mallopt(3)), unless memory has been tight.
    """
    bytes(_REUSED // 2)


def room() -> float:
    """The bytes that large replies may still take."""
    if not (caps := _caps()):
        return float("inf")
    pages = [*map(int, _STATM.read_bytes().split())]
    for child in tuple(children):
        with contextlib.suppress(OSError):  # It has just ended.
            its = Path(f"/proc/{child}/statm").read_bytes().split()
            pages[_RESIDENT] += int(its[_RESIDENT]) - int(its[_SHARED])
    free = min(cap.most - pages[cap.column] * resource.getpagesize() for cap in caps)
    if free < _TIGHT:
        _return_large_blocks()
    return free - _SPARE


def require(size: int) -> None:
    if size > room():
        raise NoMemory("The gateway has too little memory for this reply just now. Ask for less, or later.")


def require_for_parsing(body: bytes) -> None:
    """Refuse a body that may not fit as Python's objects, which can take thirty times its size."""
    if len(body) > SMALL and room() < len(body) * (_PARSED_BYTE + _PARSED_VALUE):
        values = sum(map(body.count, b",:[{"))
        require(len(body) * _PARSED_BYTE + values * _PARSED_VALUE)
