"""Writing a command's output file."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(target: Path) -> Iterator[BinaryIO]:
    """A file to write, which takes the place of `target` only if the block ends without an error."""
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as folder:
        with (partial := Path(folder, target.name)).open("wb") as file:
            yield file
        partial.replace(target)
