"""`--sync hogwild`: worker processes that update shared memory without locks."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

import torch
from torch import Tensor

from covey.methods.interfaces import Method
from covey.runtime.job import Job, Monitor, Report
from covey.runtime.shared import block_size, move_to_block
from covey.runtime.supervisor import Supervisor
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import work
from covey.system import SharedBlock

_REPORT_SECONDS = 0.05  # each message wakes the supervisor, which takes a core from a worker


class _Board:
    """Shared counters. Each has one writer, so none is ever lost."""

    def __init__(self, workers: int) -> None:
        self.steps = torch.zeros(workers, dtype=torch.int64)  # each worker writes its own
        self.stop = torch.zeros((), dtype=torch.bool)  # the supervisor writes this

    def with_state_of(self, method: Method) -> dict[str, Tensor]:
        """All that is shared. Every worker writes the method's part, and those races are meant."""
        return method.state().common | {"board.steps": self.steps, "board.stop": self.stop}


def run_hogwild(job: Job, method: Method, monitor: Monitor) -> None:
    """Run the workers. `method` joins the shared memory, so its policy follows theirs."""
    board = _Board(job.workers)
    shared = board.with_state_of(method)
    with closing(SharedBlock.create(block_size(shared))) as block:
        move_to_block(shared, block, fill=True)
        with closing(Supervisor(inherit=block.descriptors)) as supervisor:
            for worker in range(job.workers):
                supervisor.start(partial(_run_worker, job, worker, block))
            supervisor.watch(monitor, request_stop=lambda: board.stop.fill_(True))


def _run_worker(
    job: Job, worker: int, block: SharedBlock, send: Callable[[list[Report]], None]
) -> None:
    method = job.build_method(AsynchronousSync())
    board = _Board(job.workers)
    move_to_block(board.with_state_of(method), block, fill=False)
    with closing(_BoardLink(board, send)) as link:
        work(job, worker, method, link)


class _BoardLink:
    def __init__(self, board: _Board, send: Callable[[list[Report]], None]) -> None:
        self._steps, self._stop = board.steps.numpy(), board.stop.numpy()
        self._send = send
        self._unsent: list[Report] = []
        self._send_at = 0.0

    @property
    def step(self) -> int:
        return int(self._steps.sum())

    def should_stop(self) -> bool:
        return bool(self._stop)

    def report(self, report: Report) -> None:
        self._steps[report.worker] += report.steps
        self._unsent.append(report)
        if time.monotonic() >= self._send_at:
            self._send(self._unsent)
            self._unsent, self._send_at = [], time.monotonic() + _REPORT_SECONDS

    def close(self) -> None:
        self._send(self._unsent)
