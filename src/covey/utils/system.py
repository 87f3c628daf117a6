"""The cores, memory and files that this process may use."""

import atexit
import ctypes
import gc
import math
import os
import platform
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

if sys.platform != "win32":
    import resource

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Cores that this process may use, given its affinity and any container quota."""
    if sys.platform == "darwin":  # which has neither
        return os.cpu_count() or 1
    quotas = _limits("cpu", v2=["cpu.max"], v1=["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    shares = [round(quota / period) for quota, period in quotas if quota > 0]
    return max(1, min([len(psutil.Process().cpu_affinity()), *shares]))


def free_memory() -> int:
    """Bytes that this process and its children may yet take, given any container's limit."""
    ours, memory = psutil.Process().memory_info().rss, psutil.virtual_memory()
    # macOS keeps little free, and compresses or swaps all but what is wired as room is needed.
    room = memory.total - memory.wired if sys.platform == "darwin" else memory.available
    limits = _limits("memory", v2=["memory.max"], v1=["memory.limit_in_bytes"])
    return min([int(room), *(max(0, limit - ours) for [limit] in limits)])


def _limits(controller: str, v2: Sequence[str], v1: Sequence[str]) -> Iterator[list[int]]:
    """The numbers in those files of our cgroup and of each above it, in either version."""
    with suppress(OSError):  # only Linux has them
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            own, names = Path(group.lstrip("/")), v1 if controllers else v2
            for folder in (own, *own.parents):
                files = [_CGROUPS / controllers / folder / name for name in names]
                with suppress(OSError, ValueError):  # out of sight, or the limit is "max"
                    yield [int(word) for file in files for word in file.read_text().split()]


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
