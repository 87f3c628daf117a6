"""`--sync lockstep`: every worker makes the same update, from the mean of their gradients.

Each keeps its own copy of the method, and the copies stay equal because sums are taken in the
workers' order. After each update the workers wait for the supervisor, which takes their reports
in order too. So what is logged, saved or stopped at a step is the same for the same seed.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from covey.methods.base import Method
from covey.runtime.job import Job, Message, Monitor, Report, Send, Snapshot, Start
from covey.runtime.process.channel import Channel
from covey.runtime.process.counters import Counters, fence
from covey.runtime.process.shared_memory import copy_from_block, move_to_block, shared_block
from covey.runtime.process.supervisor import ProcessSpec, sharing, supervise
from covey.runtime.sync import GatheringSync
from covey.runtime.worker import started_worker, work
from covey.utils.shared_block import SharedBlock

ROUND_FLAGS = {"released": 1, "last_round": 1, "steps": 1}
_SLOT_BYTES = 1 << 20  # a larger tensor goes through in pieces


def run_lockstep(job: Job, method: Method, monitor: Monitor) -> bool:
    """Run the workers. `method` shares the first one's memory, so its policy follows theirs."""
    collective = _Collective(job.workers, worker=0)
    with shared_block(method.state().common) as state, shared_block(collective.tensors) as slots:
        run = partial(_run_worker, job, monitor.first_step, state, slots)
        specs = [ProcessSpec(f"Worker {n}", run, sharing(state, slots)) for n in range(job.workers)]
        rounds = Rounds(job.workers, collective.counters, monitor)
        supervise(job, specs, collective.counters, monitor, rounds)
        return bool(collective.counters["last_round"][0])


def _run_worker(
    job: Job, step: int, state: SharedBlock, slots: SharedBlock, start: Start, channel: Channel
) -> None:
    collective = _Collective(job.workers, start.worker)
    move_to_block(collective.tensors, slots)
    method = job.build_method(GatheringSync(collective.gather, start.worker))
    (copy_from_block if start.worker else move_to_block)(method.state().common, state)
    collective.gather(torch.zeros(1))  # the first worker must not write until all have copied
    with started_worker(job, start, method, channel.send) as worker:
        link = RoundLink(step, collective.counters, channel.send)
        work(worker, worker.in_step_with(job.workers), link)


class _Collective:
    """Each worker writes its own slot, and reads them all once all are written.

    There are two sets of slots, used in turn. A worker can be at most one exchange ahead of the
    slowest, so it never overwrites what another has yet to read.
    """

    def __init__(self, workers: int, worker: int) -> None:
        self.counters = Counters(exchanges=workers, **ROUND_FLAGS)
        self._slots = torch.zeros(2, workers, _SLOT_BYTES, dtype=torch.uint8)
        self._worker = worker
        self.tensors = self.counters.tensors | {"slots": self._slots}

    def gather(self, tensor: Tensor) -> list[Tensor]:
        data = tensor.detach().contiguous().view(-1).view(torch.uint8)
        pieces = [self._exchange(piece) for piece in data.split(_SLOT_BYTES)]
        return [
            torch.cat(theirs).view(tensor.dtype).view(tensor.shape)
            for theirs in zip(*pieces, strict=True)
        ]

    def _exchange(self, piece: Tensor) -> Tensor:
        exchanges = self.counters["exchanges"]
        count = exchanges[self._worker] + 1
        slots = self._slots[count % 2, :, : len(piece)]
        slots[self._worker] = piece
        fence()
        exchanges[self._worker] = count
        self.counters.wait_until(lambda: exchanges.min() >= count, eagerly=True)
        return slots.clone()


class Rounds:
    """A `Coordinator` that passes on whole rounds of reports, and then lets the workers go on.

    Until it does, nothing changes. That is when it gathers snapshots and takes a checkpoint.
    """

    def __init__(self, workers: int, counters: Counters, monitor: Monitor) -> None:
        self._workers, self._counters, self._monitor = workers, counters, monitor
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
            self._counters["steps"][0] += self._reports[worker].steps
            self._monitor.record(self._reports.pop(worker))
        stopping = self._monitor.poll()
        if is_round_over and (stopping or self._monitor.seconds_to_checkpoint() <= 0):
            self._awaited_snapshots = self._workers
            self._counters.ask_for_snapshots()
        elif is_round_over:
            self._release(is_last=False)
        elif self._awaited_snapshots == 0:
            self._awaited_snapshots = None
            if not stopping:
                self._monitor.checkpoint()
            self._release(is_last=stopping)
        return stopping

    def _release(self, is_last: bool) -> None:
        self._counters["last_round"][0] = is_last  # written only while all wait, so all agree
        fence()
        self._counters["released"][0] += 1


class RoundLink:
    def __init__(self, step: int, counters: Counters, send: Send) -> None:
        self._first_step, self._counters, self._send = step, counters, send
        self.step, self._rounds = step, 0

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        released = self._counters["released"]

        def is_released() -> bool:
            self._counters.answer(send_snapshot)
            return bool(released[0] == self._rounds)

        self._counters.wait_until(is_released, eagerly=True)
        self.step = self._first_step + int(self._counters["steps"][0])
        return bool(self._counters["last_round"][0])

    def report(self, report: Report) -> None:
        self._rounds += 1
        self._send([report])
