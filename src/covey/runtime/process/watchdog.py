"""Finding a hung environment in a process that no supervisor watches."""

import faulthandler
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FrameType

from covey.runtime.process import sentinel
from covey.runtime.process.sentinel import TICK_SECONDS
from covey.utils.heartbeat import Hung, heartbeat
from covey.utils.processes import signal_main_thread

_SPARE_SECONDS = 5.0


@contextmanager
def watched(timeout: float, last_words: str = "") -> Iterator[None]:
    """Raise `Hung` inside an environment that has not returned for `timeout` seconds.

    Native code may never let Python raise it. Given `last_words`, covey's own process then ends.
    """
    if sys.platform == "win32" or threading.current_thread() is not threading.main_thread():
        yield
        return
    watchdog = _Watchdog(timeout, signal.getsignal(signal.SIGUSR2))
    with ExitStack() as stack:
        before = signal.signal(signal.SIGUSR2, watchdog.interrupt)
        stack.callback(signal.signal, signal.SIGUSR2, before or signal.SIG_DFL)
        show_life = (
            stack.enter_context(_sentinel(timeout + _SPARE_SECONDS, last_words))
            if heartbeat.is_own_process and last_words
            else lambda: None
        )
        thread = threading.Thread(target=watchdog.watch, args=[show_life], daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(watchdog.is_over.set)
        yield


class _Watchdog:
    def __init__(self, timeout: float, callers_handler: object) -> None:
        self._callers_handler = callers_handler
        self._timeout, self.is_over = timeout, threading.Event()
        self._stuck_at: int | None = None
        """The beats at which a signal was sent, until it is answered."""

    def watch(self, show_life: Callable[[], None]) -> None:
        beats, silence, last = heartbeat.beats, 0.0, time.monotonic()
        while not self.is_over.wait(TICK_SECONDS):
            # A tick that took far longer means that we were suspended, which does not count.
            silence += min(-last + (last := time.monotonic()), 2 * TICK_SECONDS)
            frame = sys._current_frames().get(threading.main_thread().ident or 0)
            if heartbeat.beats != beats or not _is_in_environment(frame):
                beats, silence, self._stuck_at = heartbeat.beats, 0.0, None
            elif silence > self._timeout:
                self._stuck_at, silence = beats, 0.0
                signal_main_thread(signal.SIGUSR2)
            if self._stuck_at is None:
                show_life()

    def interrupt(self, number: int, frame: FrameType | None) -> None:
        stuck_at, self._stuck_at = self._stuck_at, None
        if stuck_at is None and callable(self._callers_handler):  # someone else sent it
            self._callers_handler(number, frame)
        if stuck_at == heartbeat.beats and _is_in_environment(frame):
            raise Hung(
                f"It was silent for {self._timeout:g} s. If it was only slow, raise worker_timeout."
            )


def _is_in_environment(frame: FrameType | None) -> bool:
    """And not at a debugger's prompt."""
    frames = [caller for caller, _ in traceback.walk_stack(frame)] if frame else []
    modules = [str(frame.f_globals.get("__name__")) for frame in frames]
    is_debugged = any(name == "bdb" or "pydevd" in name for name in modules)
    return not is_debugged and any(frame.f_code in heartbeat.interruptibles for frame in frames)


@contextmanager
def _sentinel(patience: float, last_words: str) -> Iterator[Callable[[], None]]:
    assert sys.platform != "win32"
    faulthandler.register(signal.SIGUSR1, file=2, all_threads=True)
    command = [sys.executable, "-I", "-S", sentinel.__file__, str(patience), last_words]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:

        def show_life() -> None:
            assert process.stdin is not None
            with suppress(OSError):
                process.stdin.write(b".")

        try:
            yield show_life
        finally:
            process.kill()
