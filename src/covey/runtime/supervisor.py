"""Starting worker processes, watching them, restarting them, and making sure that they end."""

import math
import queue
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, Protocol

from covey.runtime.board import Board
from covey.runtime.job import Failure, Job, Message, Monitor, Notice, Report, Rollback, Send, Start
from covey.runtime.process import AskedToEnd, ChildProcess, Ended, Event
from covey.system import SharedBlock

_POLL_SECONDS = 0.1
_STOP_SECONDS = 15.0  # for workers to finish a rollout and close their environments
_FAILURE_SECONDS = 2.0  # the same, when the user is waiting to hear of a failure
_SNAPSHOT_SECONDS = 1.0


class Role(NamedTuple):
    """One process of a run. Its place in the list of roles is its number as a worker."""

    name: str
    run: Callable[[Start, Send], None]
    after_end: Callable[[int, int, bool], None] | None = None
    """Given its number, the steps that it reported, and whether it will restart. A role without
    this cannot restart alone, so its failure takes the run back to the last checkpoint."""


class Pacer(Protocol):
    """Passes messages to a `Monitor`, and chooses the moments for checkpoints."""

    def record(self, message: Message) -> None: ...

    def poll(self) -> bool: ...


class FreePacer:
    """For workers that wait for nothing. It asks for snapshots shortly before each checkpoint."""

    def __init__(self, board: Board, monitor: Monitor) -> None:
        self._board, self._monitor, self._has_asked = board, monitor, False

    def record(self, message: Message) -> None:
        self._monitor.record(message)

    def poll(self) -> bool:
        left = self._monitor.seconds_to_checkpoint()
        if left <= _SNAPSHOT_SECONDS and not self._has_asked:
            self._board.ask_for_snapshots()
            self._has_asked = True
        if left <= 0:
            self._monitor.checkpoint()
            self._has_asked = False
        return self._monitor.poll()


def supervise(
    job: Job,
    roles: Sequence[Role],
    blocks: Sequence[SharedBlock],
    board: Board,
    monitor: Monitor,
    pacer: Pacer,
) -> None:
    """Run each role in a process, and pass its messages on until all have ended.

    The processes share no lock and no queue, so the death of one cannot block another.
    """
    crew = _Crew(job, roles, blocks, board, monitor)
    try:
        for worker in range(len(roles)):
            crew.start(worker, again=False)
        crew.watch(pacer)
    except Exception:
        board.request_stop(failed=True)
        deadline = time.monotonic() + _FAILURE_SECONDS
        for process in crew.running.values():
            process.wait(deadline - time.monotonic())
        raise
    finally:
        for process in crew.running.values():
            process.end("was closed.")  # all at once, since each takes a moment to go
        for process in crew.running.values():
            process.close()


class _Crew:
    def __init__(
        self,
        job: Job,
        roles: Sequence[Role],
        blocks: Sequence[SharedBlock],
        board: Board,
        monitor: Monitor,
    ) -> None:
        self._roles, self._board, self._monitor = roles, board, monitor
        self._timeout = job.recovery.worker_timeout
        self._inherit = [descriptor for block in blocks for descriptor in block.descriptors]
        self._inbox: queue.SimpleQueue[tuple[int, Event]] = queue.SimpleQueue()
        self._reported: Counter[int] = Counter()
        self.running: dict[int, ChildProcess] = {}

    def start(self, worker: int, again: bool) -> None:
        def deliver(event: Event) -> None:
            self._inbox.put((worker, event))

        task = partial(self._roles[worker].run, self._monitor.start_of(worker, again))
        self.running[worker] = ChildProcess(task, deliver, self._timeout, self._inherit)

    def watch(self, pacer: Pacer) -> None:
        give_up_at = math.inf
        while self.running and time.monotonic() < give_up_at:
            try:
                worker, event = self._inbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                worker, event = -1, []
            for message in event if isinstance(event, list) else ():
                pacer.record(message)
                if isinstance(message, Report):
                    self._reported[worker] += message.steps

            if stopping := pacer.poll():
                self._board.request_stop(failed=False)
                grace = _STOP_SECONDS if self._reported else 0
                give_up_at = min(give_up_at, time.monotonic() + grace)
            if isinstance(event, AskedToEnd) and not stopping:
                self.running[worker].end("was ended by SIGTERM.")
            if isinstance(event, Ended):
                self._see_off(worker, event.problem, stopping)

    def _see_off(self, worker: int, problem: str | None, stopping: bool) -> None:
        self.running.pop(worker).close()
        name, _, after_end = self._roles[worker]
        if after_end:
            after_end(worker, self._reported[worker], bool(problem) and not stopping)
        if not problem or self._board["abandon"][0]:
            return
        if stopping:  # there is nothing left to restart it for
            self._monitor.record(Notice(f"As the run stopped: {name} {problem}"))
            self._board.request_stop(failed=after_end is None)
        elif after_end:
            self._monitor.record(Failure(name, f"{name} {problem}"))
            self.start(worker, again=True)
        else:
            raise Rollback(name, f"{name} {problem}")
