"""What all of a run's files have in common."""

import itertools
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from covey.errors import InputError, RunFailed
from covey.storage.folder import RunFolder
from covey.utils.disk import patiently, sync_file, sync_folder
from covey.utils.terminal import printable

LARGEST_TEXT = 4_000_000
"""The characters of a config."""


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


def partial_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A reader, or a crash, finds the old file or the new one and never a part."""
    temporary = partial_of(path)
    with writing(path):
        path.parent.mkdir(exist_ok=True)
        try:
            with temporary.open("wb") as file:
                yield file
                file.flush()
                sync_file(file.fileno())
            patiently(lambda: temporary.replace(path))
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
        raise InputError(f"{path} is part of a run.", f"Give {flag} another name.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.", f"Change {flag}.") from None


def unused_name(path: Path, is_ours: Callable[[Path], bool] = lambda _: False) -> Path:
    """For an output that the user did not name: `path`, or else the same with a number."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    names = itertools.chain([path], numbered)
    return next(name for name in names if not os.path.lexists(name) or is_ours(name))


def read_text(path: Path) -> str:
    """Of a file that a user wrote."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(LARGEST_TEXT + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.", "Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    if len(text) > LARGEST_TEXT:
        raise InputError(
            f"{path} is too long for a config: the most is {LARGEST_TEXT:,} characters."
        )
    return text


def as_cell(value: float | str | None) -> float | str | None:
    """The user's text on one line, and never a formula to a spreadsheet."""
    if not isinstance(value, str):
        return value
    text = printable(" ".join(value.split()))
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text


def require_known_format(path: Path, version: object, newest: int) -> None:
    if version not in range(1, newest + 1):
        raise InputError(
            f"{path} has format_version {version!r}, and this covey reads up to {newest}.",
            "Upgrade covey to open it.",
        )
