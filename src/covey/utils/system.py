"""Everything that depends on the operating system."""

import atexit
import ctypes
import faulthandler
import gc
import math
import mmap
import os
import platform
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

if sys.platform != "win32":
    import fcntl
    import resource

HANG_UPS = () if sys.platform == "win32" else (signal.SIGHUP,)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, *HANG_UPS)
_CGROUPS = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Cores that this process may use, given its affinity and any container quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = (_CGROUPS / "cpu.max").read_text().split()
        return max(1, min(cores, round(int(quota) / int(period))))
    except (OSError, ValueError):  # no cgroup, or the quota is "max"
        return cores


def free_memory() -> int:
    """Bytes that this process and its children may yet take, given any container's limit."""
    ours = psutil.Process().memory_info().rss
    left = [max(0, limit - ours) for limit in _memory_limits()]
    return min([int(psutil.virtual_memory().available), *left])


def _memory_limits() -> Iterator[int]:
    """Those of our cgroup and all above it, in either version of cgroups."""
    with suppress(OSError):  # only Linux has them
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                own = Path(group.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError, ValueError):  # out of sight, or the limit is "max"
                        yield int((_CGROUPS / controllers / folder / name).read_text())


def open_files() -> tuple[int, float]:
    """How many files this process has open, and may have."""
    if sys.platform == "win32":
        return 0, math.inf
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return psutil.Process().num_fds(), math.inf if limit == resource.RLIM_INFINITY else limit


def keep_freed_memory() -> None:
    """glibc otherwise returns each update's buffers to the kernel, and faults them in again.

    It cannot be undone, so it is only for processes that are covey's own.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
        ctypes.CDLL(None).mallopt(trim_threshold, 256 << 20)


def collect_garbage_seldom() -> None:
    """Importing PyTorch makes a million objects, which Python would scan again and again.

    Like `keep_freed_memory`, it is only for covey's own processes. One that calls `gc.freeze`
    after its imports also exits a fifth of a second sooner.
    """
    gc.set_threshold(500_000, 20, 100)
    atexit.register(_collect_for_the_last_time)


def _collect_for_the_last_time() -> None:
    gc.collect()  # or an emulator that a cycle holds is never finalised, and reports a leak
    gc.freeze()  # which spares Python's own scans


def sync_folder(path: Path) -> None:
    """Make the folder's entries outlast a power failure. Not every file system can be asked."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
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


def signal_main_thread(number: int) -> None:
    """So that it wakes from any wait, to run the signal's handler."""
    if sys.platform == "win32":
        signal.raise_signal(number)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, number)


class ProcessGroup:
    """A child on pipes, and all that it starts. They end together, and with this process.

    Signals from the terminal do not reach them, so a simulator lasts until the run is saved.
    """

    FILES = 3
    """What each keeps open in this process."""

    def __init__(self, command: Sequence[str], inherit: Sequence[int]) -> None:
        lifeline = list(os.pipe()) if sys.platform == "linux" else []
        self.leader = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_worker_environment(),
            pass_fds=(*inherit, *lifeline[:1]),
            process_group=None if sys.platform == "win32" else 0,
        )
        self._held = list(lifeline[1:])
        if sys.platform == "linux":
            # When our end closes, the kernel kills the group, even if it is stuck in native code.
            fcntl.fcntl(lifeline[0], fcntl.F_SETOWN, -self.leader.pid)
            fcntl.fcntl(lifeline[0], fcntl.F_SETSIG, signal.SIGKILL)
            fcntl.fcntl(lifeline[0], fcntl.F_SETFL, os.O_ASYNC)
            os.close(lifeline[0])

    def show_stack(self) -> None:
        """Have the leader print where it is, once it has called `lead_group`."""
        if sys.platform != "win32":
            self.leader.send_signal(signal.SIGUSR1)

    def kill(self) -> None:
        if sys.platform == "win32":
            self.leader.kill()
        else:
            with suppress(ProcessLookupError, PermissionError):  # macOS, if only zombies are left
                os.killpg(self.leader.pid, signal.SIGKILL)

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())
        assert self.leader.stdin is not None
        with suppress(OSError):
            self.leader.stdin.close()


def lead_group(on_terminate: Callable[[], None]) -> None:
    """What the leader of a `ProcessGroup` calls first. `on_terminate` answers SIGTERM."""
    faulthandler.enable()
    for number in (signal.SIGINT, *HANG_UPS):  # which are for the parent to answer
        signal.signal(number, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: on_terminate())
    if sys.platform != "win32":
        faulthandler.register(signal.SIGUSR1, all_threads=False)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def end_own_group() -> None:
    if sys.platform != "win32":
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)


@dataclass(frozen=True)
class SharedBlock:
    """Zeroed memory that child processes can map. It pickles.

    It has no name in any file system, so it goes when the last process that holds it goes,
    however that process ends, and a container's small /dev/shm does not limit it.
    """

    size: int
    descriptor: int = -1
    windows_tag: str = ""

    @classmethod
    def create(cls, size: int) -> "SharedBlock":
        if sys.platform == "win32":
            return cls(size, windows_tag=f"covey-{secrets.token_hex(16)}")
        if hasattr(os, "memfd_create"):
            descriptor = os.memfd_create("covey")
        else:
            with tempfile.TemporaryFile() as file:
                descriptor = os.dup(file.fileno())
        os.ftruncate(descriptor, size)
        return cls(size, descriptor)

    @property
    def descriptors(self) -> tuple[int, ...]:
        """What a child must inherit (`Popen`'s `pass_fds`) to map the block."""
        return () if self.windows_tag else (self.descriptor,)

    def map(self) -> mmap.mmap:
        if sys.platform == "win32":
            return mmap.mmap(-1, self.size, tagname=self.windows_tag)
        return mmap.mmap(self.descriptor, self.size)

    def close(self) -> None:
        """Give up the handle. Existing maps stay valid."""
        for descriptor in self.descriptors:
            os.close(descriptor)


def _worker_environment() -> dict[str, str]:
    """Environment variables for a worker process."""
    return {
        **os.environ,
        # Read when the libraries load, which is too early for anything but the environment.
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "VECLIB_MAXIMUM_THREADS": "1",
        # Workers import what their parent could, the user's own modules included.
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
