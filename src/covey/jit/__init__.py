"""Compiling hot loops with Numba, which needs no compiler on the user's machine.

A cached kernel holds copies of those that it calls, and Numba notices edits only to a kernel's own
file. So after editing this package, delete every `__pycache__`.

Keep NumPy's reductions, such as `sum`, out of kernels. Loading one that has them imports SciPy's
linear algebra, if that is installed, which takes as long as Numba's own import.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, inline: bool = False) -> Function:
    """Compile on the first call, and keep the result on disk for later processes."""
    # Without the check for a zero divisor, loops that divide can use vector instructions.
    kernel = numba.njit(function, error_model="numpy", fastmath={"contract"}, forceinline=inline)
    with suppress(RuntimeError):  # no folder that Numba may cache in is writable
        kernel._cache = _QuickCache(function)
    return cast(Function, kernel)


def inlined(function: Function) -> Function:
    """For a part of a loop's body. A loop that holds a call cannot use vector instructions."""
    return compiled(function, inline=True)


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Numba readies its whole compiler before it loads anything, which doubles the start-up."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
