"""Everything that depends on the operating system."""

import mmap
import os
import secrets
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path


def usable_cores() -> int:
    """Cores that this process may use, given its affinity and any container quota."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return max(1, min(cores, round(int(quota) / int(period))))
    except (OSError, ValueError):  # no cgroup, or the quota is "max"
        return cores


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


def worker_environment() -> dict[str, str]:
    """Environment variables for a worker process."""
    return {
        # glibc otherwise returns each update's buffers to the kernel and faults them in again.
        "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
        "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
        **os.environ,
        # Read when the libraries load, which is too early for anything but the environment.
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "VECLIB_MAXIMUM_THREADS": "1",
        # Workers import what their parent could, the user's own modules included.
        "PYTHONPATH": os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path),
    }
