"""What all of a run's files have in common."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from covey.errors import InputError, RunFailed
from covey.runs.folder import RunFolder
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


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A reader, or a crash, finds the old file or the new one and never a part."""
    temporary = path.with_name(f".{path.name}.partial")
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)
    sync_folder(path.parent)


def write_atomically(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def prepare_output(path: Path, flag: str, suffixes: Sequence[str]) -> None:
    """Before the work, make sure that its result has a place, and that no run's file is hurt."""
    if path.suffix.lower() not in suffixes or path.is_dir():
        raise InputError(f"{flag} takes a file that ends in {' or '.join(suffixes)}, not {path}.")
    folder = RunFolder(path.parent)
    if path in (folder.episodes, folder.evaluations) and folder.config.exists():
        raise InputError(f"{path} is part of a run. Give {flag} another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Change {flag}.") from None


def read_text(path: Path) -> str:
    """Of a file that a user wrote."""
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def as_cell(value: float | str | None) -> float | str | None:
    """The user's text on one line, and never a formula to a spreadsheet."""
    if not isinstance(value, str):
        return value
    text = " ".join(value.split()).encode(errors="replace").decode()
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def require_known_format(path: Path, version: object, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this covey reads up to {newest}. "
            "Upgrade covey to open it."
        )
