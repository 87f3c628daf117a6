"""One child process: a fresh interpreter, whose standard input and output are its own pipe."""

import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, Any, NamedTuple, Protocol, TypeAlias

from covey.runtime.process import child
from covey.runtime.process.channel import Channel
from covey.runtime.process.packing import pack
from covey.utils.processes import ProcessGroup

_STARTING_SECONDS = 30.0  # the least timeout while libraries load and kernels compile


class Ended(NamedTuple):
    """A process's last message."""

    problem: str | None
    """What went wrong, if anything, in words that follow the process's name."""


class AskedToEnd:
    """The process got SIGTERM, which it leaves to its owner to act on."""


class NoRoom:
    """A cluster has no core for the process. It goes on waiting for one."""


class Placed:
    """A cluster has found the process a core."""


Event: TypeAlias = list[Any] | AskedToEnd | NoRoom | Placed | Ended
Task: TypeAlias = Callable[[Channel], None]


class Process(Protocol):
    """On this machine or another."""

    def tell(self, content: object) -> None:
        """For its `Channel.receive`. This never waits."""

    def end(self, problem: str) -> None: ...

    def wait(self, seconds: float) -> None: ...

    def close(self) -> None: ...


Launch: TypeAlias = Callable[[Task, Callable[[Event], None], float], Process]
"""Takes what `ChildProcess` does."""


class ChildProcess:
    """Runs `task(channel)`. What it sends reaches `deliver` on another thread.

    If it shows no sign of life for `timeout` seconds, it is ended.
    """

    def __init__(
        self,
        task: Task,
        deliver: Callable[[Event], None],
        timeout: float,
        inherit: Sequence[int] = (),
    ) -> None:
        payload, self._deliver, self._timeout = pack(task), deliver, timeout
        self._patience = max(timeout, _STARTING_SECONDS)
        self._problem: str | None = None
        self._group = ProcessGroup([sys.executable, "-P", "-m", child.__name__], inherit)
        self._unsaid: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self.tell(payload)
        self._attendant = threading.Thread(target=self._attend, daemon=True)
        self._attendant.start()

    def tell(self, content: object) -> None:
        self._unsaid.put(pickle.dumps(content))

    def end(self, problem: str) -> None:
        self._problem = self._problem or problem
        if self._group.leader.returncode is None:
            self._group.kill()

    def wait(self, seconds: float) -> None:
        self._attendant.join(max(0, seconds))

    def close(self) -> None:
        self.end("was closed.")
        self._attendant.join()
        self._group.close()

    def _attend(self) -> None:
        process = self._group.leader
        listener, speaker = (
            threading.Thread(target=target, daemon=True) for target in (self._listen, self._speak)
        )
        listener.start()
        speaker.start()
        while process.poll() is None:
            before = time.monotonic()
            listener.join(child.TICK_SECONDS)
            if not listener.is_alive():
                with suppress(subprocess.TimeoutExpired):
                    process.wait(child.TICK_SECONDS)
            # A tick that took far longer means that we were suspended, which does not count.
            self._patience -= min(time.monotonic() - before, 2 * child.TICK_SECONDS)
            if self._patience < 0 and process.poll() is None:
                self._group.show_stack()
                time.sleep(child.TICK_SECONDS)
                self.end(
                    f"was silent for {self._timeout:g} s, so it was ended. Its traceback is above. "
                    "If it was only slow, raise worker_timeout."
                )
        self._group.kill()  # whatever it started, which may also hold the pipe open
        self._unsaid.put(b"")
        listener.join(timeout=1)
        speaker.join(timeout=1)
        status = process.returncode
        self._deliver(Ended(None if status == child.FINISHED else self._problem or _blame(status)))

    def _speak(self) -> None:
        pipe = self._group.leader.stdin
        assert pipe is not None
        with suppress(OSError, ValueError):  # it has ended
            while data := self._unsaid.get():
                pipe.write(data)
                pipe.flush()

    def _listen(self) -> None:
        pipe: IO[bytes] | None = self._group.leader.stdout
        assert pipe is not None
        with pipe, suppress(EOFError, OSError, pickle.UnpicklingError):  # it has ended
            while True:
                self._hear(*pickle.load(pipe))

    def _hear(self, kind: str, content: Any) -> None:
        if kind == "beat":
            self._patience = max(self._timeout, _STARTING_SECONDS * content)
        elif kind == "traceback":
            self._problem = f"failed:\n{content}"
        else:
            self._deliver(AskedToEnd() if kind == "sigterm" else content)


def _blame(status: int) -> str:
    if status >= 0:
        return f"exited with status {status} before its work was done."
    return (
        f"was ended by signal {-status} ({signal.strsignal(-status)}). If it "
        "crashed, its traceback is above. If memory ran out, use fewer --workers."
    )
