"""Compiling hot loops with Numba, which needs no compiler on the user's machine.

Keep NumPy's reductions, such as `sum`, out of kernels. Loading one that has them imports SciPy's
linear algebra, if that is installed, which takes as long as Numba's own import.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

from covey.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


# Without the check for a zero divisor, loops that divide can use vector instructions.
_OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on the first call, and keep the result on disk for later processes."""
    kernel = numba.njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no folder that Numba may cache in is writable
        kernel._cache = KernelCache(function)
    return cast(Function, kernel)


def inner(function: Function, inline: bool = False) -> Function:
    """For what only kernels call, which is quicker to compile. Called from Python, it crashes."""
    return cast(
        Function, numba.njit(function, no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)
    )


def inlined(function: Function) -> Function:
    """For a part of a loop's body. A loop that holds a call cannot use vector instructions."""
    return inner(function, inline=True)
