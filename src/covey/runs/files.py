"""What all of a run's files have in common."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from covey.errors import InputError, RunFailed
from covey.system import sync_folder


class CannotWrite(RunFailed):
    """The disk is full, or the folder is read-only or gone."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """The system's own error for a full disk names no file."""
    try:
        yield
    except OSError as error:
        raise CannotWrite(
            f"Cannot write {path}: {error.strerror}. Free some space, or make it writable."
        ) from error


def write_atomically(path: Path, content: bytes) -> None:
    """A reader, or a crash, finds the old file or the new one and never a part."""
    temporary = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        try:
            with temporary.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def require_known_format(path: Path, version: object, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this covey reads up to {newest}. "
            "Upgrade covey to open it."
        )
