"""Starting worker processes, watching them, and making sure that they end."""

import math
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import IO, TypeAlias

import cloudpickle

from covey.errors import RunFailed
from covey.runtime import child
from covey.runtime.job import Monitor, Report
from covey.system import worker_environment

Task: TypeAlias = Callable[[Callable[[list[Report]], None]], None]
"""What a worker process runs. It is called with a function that sends reports."""

Message: TypeAlias = list[Report] | str | int
"""Reports, a traceback or, last of all, an exit status."""

_POLL_SECONDS = 0.1
_STOP_SECONDS = 15.0  # for workers to finish a rollout and close their environments
_FAILURE_SECONDS = 2.0  # the same, when the user is waiting to hear of a failure


class Supervisor:
    """Runs each task in a fresh interpreter, whose standard input and output are its own pipe.

    The processes share no lock and no queue, so the death of one cannot block another.
    """

    def __init__(self, inherit: Sequence[int]) -> None:
        self._inherit = inherit
        self._processes: list[subprocess.Popen[bytes]] = []
        self._inbox: queue.SimpleQueue[tuple[int, Message]] = queue.SimpleQueue()

    def start(self, task: Task) -> None:
        payload = cloudpickle.dumps(task)
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", child.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=worker_environment(),
            pass_fds=self._inherit,
        )
        self._processes.append(process)
        worker = len(self._processes) - 1
        threading.Thread(target=self._attend, args=(worker, payload), daemon=True).start()

    def watch(self, monitor: Monitor, request_stop: Callable[[], object]) -> None:
        """Pass reports on until every worker has ended. The first failure ends the run."""
        running, has_reports = len(self._processes), False
        give_up_at, failure = math.inf, None
        while running and time.monotonic() < give_up_at:
            try:
                worker, message = self._inbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                worker, message = -1, []
            if isinstance(message, list):
                has_reports |= bool(message)
                for report in message:
                    monitor.record(report)
            running -= isinstance(message, int)

            stopping = monitor.poll()
            # A signal that stops the run often ends the whole process group. That is no failure.
            if not (stopping and isinstance(message, int)):
                failure = failure or _describe_failure(worker, message)
            if stopping or failure:
                request_stop()
                grace = _FAILURE_SECONDS if failure else _STOP_SECONDS if has_reports else 0
                give_up_at = min(give_up_at, time.monotonic() + grace)
        if failure:
            raise RunFailed(failure)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            process.wait()
            assert process.stdin is not None
            with suppress(OSError):
                process.stdin.close()

    def _attend(self, worker: int, payload: bytes) -> None:
        process = self._processes[worker]
        assert process.stdin is not None
        listener = threading.Thread(target=self._listen, args=(worker, process.stdout), daemon=True)
        listener.start()
        with suppress(OSError, ValueError):  # it has ended already, which `wait` will tell
            pickle.dump(payload, process.stdin)
            process.stdin.flush()
        status = process.wait()
        listener.join(timeout=1)  # a process that the environment forked may hold the pipe open
        self._inbox.put((worker, status))

    def _listen(self, worker: int, pipe: IO[bytes]) -> None:
        with pipe, suppress(EOFError, pickle.UnpicklingError):
            while True:
                self._inbox.put((worker, pickle.load(pipe)))


def _describe_failure(worker: int, message: Message) -> str | None:
    if isinstance(message, str):
        return f"Worker {worker} failed:\n{message}"
    if isinstance(message, list) or message == child.FINISHED:
        return None
    if message >= 0:
        return f"Worker {worker} exited with status {message} before its work was done."
    return (
        f"Worker {worker} was ended by signal {-message} ({signal.strsignal(-message)}). If it "
        "crashed, its traceback is above. If memory ran out, use fewer --workers."
    )
