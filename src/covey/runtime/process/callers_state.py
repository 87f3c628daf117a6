"""Borrowing the caller's signal handlers and thread settings, and giving them back."""

import signal
import threading
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, Self

import torch

from covey.utils.processes import HANG_UPS, STOP_SIGNALS, signal_main_thread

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
    """Holds back the first Ctrl-C, SIGTERM or hang-up until the block ends, then delivers it.

    The caller's handlers return as soon as one arrives, so a second acts at once. If the block is
    slow to end, the first is sent again. A closing terminal hangs up more than once, so only that
    last one counts.
    """

    def __init__(self) -> None:
        self.received: int | None = None
        self._deadline = 0.0
        self._handlers: dict[int, Any] = {}
        self._timer: threading.Timer | None = None

    def has_arrived(self) -> bool:
        return self.received is not None

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in STOP_SIGNALS:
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
        if self.received is not None:
            if time.monotonic() >= self._deadline:
                self._restore()
                signal.raise_signal(number)
            return
        self.received, self._deadline = number, time.monotonic() + _PATIENCE_SECONDS
        self._restore(but=HANG_UPS)
        self._timer = threading.Timer(_PATIENCE_SECONDS, signal_main_thread, [number])
        self._timer.start()

    def _restore(self, but: Collection[int] = ()) -> None:
        for number in self._handlers.keys() - set(but):
            signal.signal(number, self._handlers[number])
