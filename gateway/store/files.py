"""Small files that must survive a crash."""

import os
import tempfile
from pathlib import Path


def replace_file(file: Path, content: bytes) -> None:
    """Replace `file` whole and durably, with mode 0600. Other processes may be doing the same."""
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.")
    try:
        with os.fdopen(descriptor, "wb") as draft:
            if os.geteuid() == 0:  # `sudo station-gateway token ...` must not lock the service out.
                owner = (file if file.exists() else file.parent).stat()
                os.fchown(descriptor, owner.st_uid, -1)
            draft.write(content)
            draft.flush()
            os.fsync(descriptor)
        Path(name).replace(file)
    finally:
        Path(name).unlink(missing_ok=True)
    sync_folder(file.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder durable."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
