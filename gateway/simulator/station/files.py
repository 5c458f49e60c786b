"""Downloadable files of any size, generated from their path as they are read."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MAP_FILE, RESULT_FILE = 1, 2
_BLOCK_BYTES = 64 * 1024
_PICTURE = Path(__file__).with_name("picture.jpg").read_bytes()
"""What a `.jpg` begins with, so that it can be opened. A viewer ignores what follows a picture's end."""


@dataclass(frozen=True, slots=True)
class File:
    path: str
    size: int  # bytes
    version: int = 0

    def chunks(self) -> Iterator[bytes]:
        """Each block ends in its own offset, so a block that is repeated or lost changes the content."""
        noise = hashlib.shake_128(f"{self.version}:{self.path}".encode()).digest(_BLOCK_BYTES - 8)
        if self.path.endswith(".jpg") and self.size > len(_PICTURE):
            noise = _PICTURE + noise[len(_PICTURE) :]
        for offset in range(0, self.size, _BLOCK_BYTES):
            yield (noise + offset.to_bytes(8))[: self.size - offset]

    def read(self) -> bytes:
        return b"".join(self.chunks())

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for chunk in self.chunks():
            digest.update(chunk)
        return digest.hexdigest()
