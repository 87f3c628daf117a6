"""`--sync lockstep`: every worker makes the same update, from the mean of their gradients.

Each keeps its own copy of the method, and the copies stay equal because sums are taken in the
workers' order. After each update the workers wait for the supervisor, which takes their reports
in order too. So what is logged, saved or stopped at a step is the same for the same seed.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from covey.methods.method import Method
from covey.runtime.board import Board, fence
from covey.runtime.job import Job, Message, Monitor, Report, Send, Snapshot, Start
from covey.runtime.line import Line
from covey.runtime.shared import copy_from_block, move_to_block, shared_block
from covey.runtime.supervisor import Role, sharing, supervise
from covey.runtime.sync import GatheringSync
from covey.runtime.worker import started_worker, work
from covey.system import SharedBlock

ROUND_FLAGS = {"released": 1, "last_round": 1}
_SLOT_BYTES = 1 << 20  # a larger tensor goes through in pieces


def run_lockstep(job: Job, method: Method, monitor: Monitor) -> bool:
    """Run the workers. `method` shares the first one's memory, so its policy follows theirs."""
    collective = _Collective(job.workers, worker=0)
    with shared_block(method.state().common) as state, shared_block(collective.tensors) as slots:
        run = partial(_run_worker, job, monitor.first_step, state, slots)
        roles = [Role(f"Worker {n}", run, sharing(state, slots)) for n in range(job.workers)]
        rounds = Rounds(job.workers, collective.board, monitor)
        supervise(job, roles, collective.board, monitor, rounds)
        return bool(collective.board["last_round"][0])


def _run_worker(
    job: Job, step: int, state: SharedBlock, slots: SharedBlock, start: Start, line: Line
) -> None:
    collective = _Collective(job.workers, start.worker)
    move_to_block(collective.tensors, slots)
    method = job.build_method(GatheringSync(collective.gather, start.worker))
    (copy_from_block if start.worker else move_to_block)(method.state().common, state)
    collective.gather(torch.zeros(1))  # the first worker must not write until all have copied
    with started_worker(job, start, method, line.send) as worker:
        link = RoundLink(step, job.workers, collective.board, line.send)
        work(worker, worker.in_step_with(job.workers), link)


class _Collective:
    """Each worker writes its own slot, and reads them all once all are written.

    There are two sets of slots, used in turn. A worker can be at most one exchange ahead of the
    slowest, so it never overwrites what another has yet to read.
    """

    def __init__(self, workers: int, worker: int) -> None:
        self.board = Board(exchanges=workers, **ROUND_FLAGS)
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


class Rounds:
    """A `Pacer` that passes on whole rounds of reports, and then lets the workers go on.

    Until it does, nothing changes. That is when it gathers snapshots and takes a checkpoint.
    """

    def __init__(self, workers: int, board: Board, monitor: Monitor) -> None:
        self._workers, self._board, self._monitor = workers, board, monitor
        self._reports: dict[int, Report] = {}
        self._awaited_snapshots: int | None = None

    def record(self, message: Message) -> None:
        if isinstance(message, Report):
            self._reports[message.worker] = message
            return
        self._monitor.record(message)
        if isinstance(message, Snapshot) and self._awaited_snapshots:
            self._awaited_snapshots -= 1

    def poll(self) -> bool:
        is_round_over = len(self._reports) == self._workers
        for worker in range(self._workers * is_round_over):
            self._monitor.record(self._reports.pop(worker))
        stopping = self._monitor.poll()
        if is_round_over and (stopping or self._monitor.seconds_to_checkpoint() <= 0):
            self._awaited_snapshots = self._workers
            self._board.ask_for_snapshots()
        elif is_round_over:
            self._release(is_last=False)
        elif self._awaited_snapshots == 0:
            self._awaited_snapshots = None
            if not stopping:
                self._monitor.checkpoint()
            self._release(is_last=stopping)
        return stopping

    def _release(self, is_last: bool) -> None:
        self._board["last_round"][0] = is_last  # written only while all wait, so all agree
        fence()
        self._board["released"][0] += 1


class RoundLink:
    def __init__(self, step: int, workers: int, board: Board, send: Send) -> None:
        self.step, self._workers, self._board, self._send = step, workers, board, send
        self._rounds = 0

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        released = self._board["released"]

        def is_released() -> bool:
            self._board.answer(send_snapshot)
            return bool(released[0] == self._rounds)

        self._board.wait_until(is_released, eagerly=True)
        return bool(self._board["last_round"][0])

    def report(self, report: Report) -> None:
        self._rounds += 1
        self.step += report.steps * self._workers
        self._send([report])
