"""Compiling hot loops with Numba, which needs no compiler on the user's machine."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on the first call, and keep the result on disk for later processes."""
    # A loop uses vector instructions only if it holds no call and no check for a zero divisor.
    kernel = numba.njit(function, error_model="numpy", fastmath={"contract"}, forceinline=True)
    with suppress(RuntimeError):  # no folder that Numba may cache in is writable
        kernel._cache = _QuickCache(function)
    return cast(Function, kernel)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba readies its whole compiler before it loads anything, which doubles the start-up."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
