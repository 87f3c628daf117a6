"""What all of a run's files have in common."""

import os
from pathlib import Path

from covey.errors import InputError


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one and never a part."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        with temporary.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def require_known_format(path: Path, version: object, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this covey reads up to {newest}. "
            "Upgrade covey to open it."
        )
