"""Files, where operating systems differ."""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from covey.utils.heartbeat import heartbeat

if sys.platform != "win32":
    import fcntl

_HELD_SECONDS = 30.0 if sys.platform == "win32" else 0.0


def patiently(change: Callable[[], object]) -> None:
    """Windows lets no file be replaced or removed while a reader or a virus scanner has it open."""
    deadline = time.monotonic() + _HELD_SECONDS
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            change()
            return
        heartbeat.beat()
        time.sleep(0.05)
    change()


def sync_file(descriptor: int) -> None:
    """Make it outlast a power failure. On macOS, `fsync` leaves it in the drive's own cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # which a network's file system may not know
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(path: Path) -> None:
    """Make the folder's entries outlast a power failure. Not every file system can be asked."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def path_of(descriptor: int) -> Path:
    """Where an open folder is now. Windows lets none be moved while it holds an open file."""
    if sys.platform == "darwin":
        return Path(
            os.fsdecode(fcntl.fcntl(descriptor, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
        )
    return Path(f"/proc/self/fd/{descriptor}").readlink()


def short_lived_folder() -> tempfile.TemporaryDirectory[str]:
    """With a short path, since that of a socket inside it may have only about 100 bytes."""
    parent = "/tmp" if sys.platform != "win32" and os.access("/tmp", os.W_OK) else None
    return tempfile.TemporaryDirectory(prefix="covey", dir=parent, ignore_cleanup_errors=True)
