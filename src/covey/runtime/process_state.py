"""Borrowing the caller's signal handlers and thread settings, and giving them back."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch

from covey.system import signal_main_thread

_PATIENCE_SECONDS = 20.0


@contextmanager
def one_compute_thread() -> Iterator[None]:
    """Networks this small lose more to waking threads than the threads can win back."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class DeferredSignals:
    """Holds back the first Ctrl-C or SIGTERM until the block ends, then delivers it.

    The caller's handlers return as soon as one arrives, so a second acts at once. If the block is
    slow to end, the first is sent again.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._handlers: dict[int, Any] = {}
        self._timer: threading.Timer | None = None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                # None is a handler set outside Python, which could not be put back.
                if signal.getsignal(number) not in (None, signal.SIG_IGN):
                    self._handlers[number] = signal.signal(number, self._hold)
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._restore()
        if self._timer:
            self._timer.cancel()
        if self.received is not None and kind is None:
            signal.raise_signal(self.received)

    def _hold(self, number: int, _: object) -> None:
        self.received = number
        self._restore()
        self._timer = threading.Timer(_PATIENCE_SECONDS, signal_main_thread, [number])
        self._timer.start()

    def _restore(self) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)
