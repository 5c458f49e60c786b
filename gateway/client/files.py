"""Saving a download: inside its folder, whole or not at all, and never over another file."""

import asyncio
import fcntl
import hashlib
import itertools
import os
import re
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_BATCH = 1024 * 1024
_STEM_BYTES, _SUFFIX_BYTES = 200, 20
"""With the mark of a second file, that is within the 255 bytes that file systems allow."""


def name_for(path: str) -> str:
    """The last part of a platform's path, as a name that is not hidden, not an option, and fits on any disk."""
    last = re.split(r"[/\\]", path.strip().rstrip("/\\"))[-1]
    last = "".join(each if each.isprintable() and each not in '<>:"|?*' else "_" for each in last)
    name = Path(last.lstrip(".- ").rstrip(". ") or "file")
    suffix = name.suffix if len(name.suffix.encode()) <= _SUFFIX_BYTES else ""
    return name.name.removesuffix(suffix).encode()[:_STEM_BYTES].decode(errors="ignore") + suffix


async def save(pieces: AsyncIterator[bytes], folder: Path, name: str) -> Path:
    """Write to a hidden file, and name it once it is whole. A thread waits for the disk, so that no stop does."""
    with _hidden_file(folder) as file:
        batch, size = [], 0
        async for piece in pieces:
            batch.append(piece)
            if (size := size + len(piece)) >= _BATCH:
                await asyncio.to_thread(file.writelines, batch)
                batch, size = [], 0
        return await asyncio.to_thread(_finish, file, batch, folder / name)


@contextmanager
def _hidden_file(folder: Path) -> Iterator[BinaryIO]:
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f".{uuid.uuid4().hex}.part"
    try:
        with path.open("xb") as file:
            yield file
    finally:
        path.unlink(missing_ok=True)


def _finish(file: BinaryIO, rest: list[bytes], wanted: Path) -> Path:
    """Give it the wanted name, or if another file has that, one with a mark of its content."""
    file.writelines(rest)
    file.flush()
    os.fsync(file.fileno())
    if _take(part := Path(file.name), wanted):
        return wanted
    digest = _digest(part)
    marks = itertools.chain(["", f"-{digest[:8]}"], (f"-{digest[:8]}-{n}" for n in itertools.count(2)))
    paths = (wanted.with_stem(wanted.stem + mark) for mark in marks)
    return next(path for path in paths if _take(part, path) or _holds(path, digest))


def _take(part: Path, path: Path) -> bool:
    """Rename it unless the name is in use. The lock keeps other downloads out, and needs no hard links."""
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        if is_free := not os.path.lexists(path):
            part.rename(path)
        return is_free
    finally:
        os.close(folder)


def _holds(path: Path, digest: str) -> bool:
    return not path.is_symlink() and path.is_file() and os.access(path, os.R_OK) and _digest(path) == digest


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
