"""`--sync lockstep`: every worker makes the same update, from the mean of their gradients.

Each keeps its own copy of the method, and the copies stay equal because sums are taken in the
workers' order. After each update the workers wait for the supervisor, which takes their reports
in order too. So what is logged, saved or stopped at a step is the same for the same seed.
"""

from functools import partial

import torch
from torch import Tensor

from covey.methods.method import Method
from covey.runtime.board import Board, fence
from covey.runtime.job import Job, Monitor, Report
from covey.runtime.shared import copy_from_block, move_to_block, shared_block
from covey.runtime.supervisor import Send, supervise
from covey.runtime.sync import GatheringSync
from covey.runtime.worker import own_envs, work
from covey.system import SharedBlock

_SLOT_BYTES = 1 << 20  # a larger tensor goes through in pieces


def run_lockstep(job: Job, method: Method, monitor: Monitor) -> None:
    """Run the workers. `method` shares the first one's memory, so its policy follows theirs."""
    collective = _Collective(job.workers, worker=0)
    with shared_block(method.state().common) as state, shared_block(collective.tensors) as slots:
        tasks = {
            f"Worker {n}": partial(_run_worker, job, n, state, slots) for n in range(job.workers)
        }
        rounds = _Rounds(job.workers, collective.board, monitor)
        supervise(tasks, [state, slots], rounds, collective.board.request_stop)


def _run_worker(job: Job, worker: int, state: SharedBlock, slots: SharedBlock, send: Send) -> None:
    collective = _Collective(job.workers, worker)
    move_to_block(collective.tensors, slots)
    method = job.build_method(GatheringSync(collective.gather))
    (copy_from_block if worker else move_to_block)(method.state().common, state)
    collective.gather(torch.zeros(1))  # the first worker must not write until all have copied
    with own_envs(job, worker, method) as source:
        work(job, worker, method, source, _RoundLink(job.workers, collective.board, send))


class _Collective:
    """Each worker writes its own slot, and reads them all once all are written.

    There are two sets of slots, used in turn. A worker can be at most one exchange ahead of the
    slowest, so it never overwrites what another has yet to read.
    """

    def __init__(self, workers: int, worker: int) -> None:
        self.board = Board(exchanges=workers, released=1, last_round=1)
        self._slots = torch.zeros(2, workers, _SLOT_BYTES, dtype=torch.uint8)
        self._worker = worker
        self.tensors = self.board.tensors | {"slots": self._slots}

    def gather(self, tensor: Tensor) -> list[Tensor]:
        data = tensor.detach().contiguous().view(-1).view(torch.uint8)
        pieces = [self._exchange(piece) for piece in data.split(_SLOT_BYTES)]
        return [
            torch.cat(theirs).view(tensor.dtype).view(tensor.shape)
            for theirs in zip(*pieces, strict=True)
        ]

    def _exchange(self, piece: Tensor) -> Tensor:
        exchanges = self.board["exchanges"]
        count = exchanges[self._worker] + 1
        slots = self._slots[count % 2, :, : len(piece)]
        slots[self._worker] = piece
        fence()
        exchanges[self._worker] = count
        self.board.wait_until(lambda: exchanges.min() >= count, eagerly=True)
        return slots.clone()


class _Rounds:
    """A `Monitor` that passes on whole rounds of reports, and then lets the workers go on."""

    def __init__(self, workers: int, board: Board, monitor: Monitor) -> None:
        self._workers, self._board, self._monitor = workers, board, monitor
        self._reports: dict[int, Report] = {}

    def record(self, report: Report) -> None:
        self._reports[report.worker] = report

    def poll(self) -> bool:
        if len(self._reports) < self._workers:
            return self._monitor.poll()
        for worker in range(self._workers):
            self._monitor.record(self._reports.pop(worker))
        stopping = self._monitor.poll()
        self._board["last_round"][0] = stopping  # written only while all wait, so all agree
        fence()
        self._board["released"][0] += 1
        return stopping


class _RoundLink:
    def __init__(self, workers: int, board: Board, send: Send) -> None:
        self._workers, self._board, self._send = workers, board, send
        self._rounds = self.step = 0

    def should_stop(self) -> bool:
        released = self._board["released"]
        self._board.wait_until(lambda: released[0] == self._rounds, eagerly=True)
        return bool(self._board["last_round"][0])

    def report(self, report: Report) -> None:
        self._rounds += 1
        self.step += report.steps * self._workers
        self._send([report])
