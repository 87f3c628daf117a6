"""Compiling hot loops with Numba, which needs no compiler on the user's machine."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on the first call, and keep the result on disk for later processes."""
    # Without the check for a zero divisor, loops that divide can use vector instructions.
    options = {"error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder that Numba may cache in is writable
        return cast(Function, numba.njit(**options)(function))
