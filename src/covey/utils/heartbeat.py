"""Signs of life, by which a supervisor tells a slow process from a hung one."""

from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


class Hung(BaseException):
    """Raised inside an environment that does not return. Its own `except` must not catch this."""


class Heartbeat:
    """Whatever may take long, in a loop, calls `beat` on each pass."""

    def __init__(self) -> None:
        self.beats = 0
        self.is_starting = True
        self.is_own_process = False
        """Whether this process is the `covey` command, and not a user's program."""
        self.interruptibles: set[CodeType] = set()
        self.on_compiling: Callable[[], None] = lambda: None

    def beat(self, starting: bool = False) -> None:
        """Until the first beat that is not `starting`, there may be kernels to compile."""
        self.beats += 1
        self.is_starting &= starting

    def begin_compiling(self) -> None:
        self.beats, self.is_starting = self.beats + 1, True
        self.on_compiling()

    def interruptible(self, function: Function) -> Function:
        """Mark a function that calls an environment, and whose callers are ready for `Hung`."""
        self.interruptibles.add(function.__code__)
        return function


heartbeat = Heartbeat()
"""This process's own."""
