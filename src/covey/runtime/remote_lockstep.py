"""`--sync lockstep` on a cluster. The supervisor joins the workers' tensors, in their order."""

from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.methods.method import Method
from covey.runtime.board import Board
from covey.runtime.copies import Copies, copy_in, copy_out
from covey.runtime.desk import Later, RemoteBoard
from covey.runtime.job import Job, Message, Monitor, Start
from covey.runtime.line import Line
from covey.runtime.lockstep import ROUND_FLAGS, RoundLink, Rounds
from covey.runtime.process import Launch
from covey.runtime.supervisor import Role, supervise
from covey.runtime.sync import GatheringSync, ordered_mean
from covey.runtime.worker import started_worker, work


def run_remote_lockstep(job: Job, method: Method, monitor: Monitor, launch: Launch) -> bool:
    """The first worker sends its state with each report, so that `method` follows it."""
    board, run = Board(**ROUND_FLAGS), partial(_run_worker, job, monitor.first_step)
    roles = [Role(f"Worker {n}", run, launch) for n in range(job.workers)]
    hub = _Hub(job.workers, method.state().common)
    supervise(job, roles, board, monitor, Rounds(job.workers, board, monitor), hub)
    return bool(board["last_round"][0])


class _Hub:
    def __init__(self, workers: int, common: dict[str, Tensor]) -> None:
        self._workers, self._common = workers, common
        self._parts: dict[int, NDArray[Any]] = {}
        self._joined: list[Any] = []

    def state(self, _: int) -> Copies:
        return copy_out(self._common)

    def publish(self, _: int, copies: Copies) -> None:
        copy_in(self._common, copies)

    def join(self, worker: int, part: NDArray[Any], as_mean: bool) -> Later:
        """Every worker's part, or, so that far fewer bytes go back, only their mean."""
        self._parts[worker], joined = part, self._joined
        if len(self._parts) == self._workers:
            parts = [self._parts.pop(each) for each in range(self._workers)]
            joined += [ordered_mean([*map(torch.from_numpy, parts)]).numpy()] if as_mean else parts
            self._joined = []
        return Later(lambda: joined, lambda: joined)


class _HubSync(GatheringSync):
    def __init__(self, board: RemoteBoard, worker: int) -> None:
        super().__init__(partial(self._join, as_mean=False), worker)
        self._board = board

    def mean(self, tensor: Tensor) -> Tensor:
        return self._join(tensor, as_mean=True)[0]

    def _join(self, tensor: Tensor, as_mean: bool) -> list[Tensor]:
        return [*map(torch.from_numpy, self._board.ask("join", tensor.detach().numpy(), as_mean))]


def _run_worker(job: Job, step: int, start: Start, line: Line) -> None:
    board = RemoteBoard(line, **ROUND_FLAGS)
    method = job.build_method(_HubSync(board, start.worker))
    common = method.state().common
    copy_in(common, board.ask("state"))

    def send_report(messages: list[Message]) -> None:
        if start.worker == 0:
            board.post("publish", copy_out(common))
        line.send(messages)

    with started_worker(job, start, method, line.send) as worker:
        link = RoundLink(step, job.workers, board, send_report)
        work(worker, worker.in_step_with(job.workers), link)
