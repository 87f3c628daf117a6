"""One child process: a fresh interpreter, whose standard input and output are its own pipe."""

import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, TypeAlias

from covey.runtime import child
from covey.runtime.packing import pack
from covey.system import worker_environment

Message: TypeAlias = list[Any] | str | int
"""What the task sent, a traceback or, last of all, an exit status."""


class ChildProcess:
    """Runs `task(send)`. Its messages reach `deliver` on another thread."""

    def __init__(
        self,
        task: Callable[[Callable[[list[Any]], None]], None],
        deliver: Callable[[Message], None],
        inherit: Sequence[int] = (),
    ) -> None:
        payload, self._deliver = pack(task), deliver
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=worker_environment(),
            pass_fds=inherit,
        )
        threading.Thread(target=self._attend, args=(payload,), daemon=True).start()

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()

    def _attend(self, payload: bytes) -> None:
        process = self._process
        assert process.stdin is not None
        listener = threading.Thread(target=self._listen, args=(process.stdout,), daemon=True)
        listener.start()
        with suppress(OSError, ValueError):  # it has ended already, which `wait` will tell
            pickle.dump(payload, process.stdin)
            process.stdin.flush()
        status = process.wait()
        listener.join(timeout=1)  # a process that the environment forked may hold the pipe open
        self._deliver(status)

    def _listen(self, pipe: IO[bytes]) -> None:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._deliver(pickle.load(pipe))


def describe_failure(name: str, message: Message) -> str | None:
    if isinstance(message, str):
        return f"{name} failed:\n{message}"
    if isinstance(message, list) or message == child.FINISHED:
        return None
    if message >= 0:
        return f"{name} exited with status {message} before its work was done."
    return (
        f"{name} was ended by signal {-message} ({signal.strsignal(-message)}). If it "
        "crashed, its traceback is above. If memory ran out, use fewer --workers."
    )
