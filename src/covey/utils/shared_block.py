"""Shared memory, on each operating system."""

import mmap
import os
import secrets
import sys
import tempfile
from dataclasses import dataclass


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
