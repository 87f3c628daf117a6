"""Compiled kernels on disk.

Numba's own files are an index and numbered data, which a crash can leave empty and two processes
can mix up, and they outlive an edit to any file but the kernel's own. Here each version of a kernel
is one file, which is used only if it is whole and was made from the present source.
"""

import hashlib
import inspect
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

from covey.utils.heartbeat import heartbeat


class KernelCache(FunctionCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stem = Path(self._cache_path, self._impl.filename_base)
        self._cache_file = _Files(stem, Path(inspect.getfile(function)))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba readies its whole compiler before it loads anything, which doubles the start-up."""
        rtsys.initialize(context)
        if (kernel := self._load_overload(signature, context)) is None:
            heartbeat.begin_compiling()
        return kernel


class _Files:
    def __init__(self, stem: Path, source: Path) -> None:
        self._stem, self._source = stem, source

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[:32] == self._seal(content[32:]):
                return pickle.loads(content[32:])
        return None

    def save(self, key: Any, data: Any) -> None:
        path, content = self._path(key), dumps(data)
        temporary = path.with_suffix(f".{os.getpid()}")
        with suppress(OSError):  # the next process will compile it again
            try:
                temporary.write_bytes(self._seal(content) + content)
                temporary.replace(path)
            finally:
                temporary.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        signature, machine, _ = key
        digest = hashlib.sha256(repr((signature, machine)).encode()).hexdigest()
        return Path(f"{self._stem}.{digest[:16]}.nbc")

    def _seal(self, content: bytes) -> bytes:
        return hashlib.sha256(_stamp(self._source.parent) + content).digest()


@cache
def _stamp(folder: Path) -> bytes:
    """A kernel holds copies of the kernels and constants that it uses, which all lie beside it."""
    contents = sorted(file.read_bytes() for file in folder.glob("*.py"))
    return hashlib.sha256(b"".join([numba.__version__.encode(), *contents])).digest()
