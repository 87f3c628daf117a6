"""`--sync lockstep` on a cluster. The supervisor joins the workers' tensors, in their order."""

from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.methods.base import Method
from covey.runtime.job import Job, Message, Monitor, Start
from covey.runtime.modes.copies import Copies, copy_in, copy_out
from covey.runtime.modes.lockstep import ROUND_FLAGS, RoundLink, Rounds
from covey.runtime.process.channel import Channel
from covey.runtime.process.counters import Counters
from covey.runtime.process.launch import Launch
from covey.runtime.process.rpc import Deferred, RpcClient
from covey.runtime.process.supervisor import ProcessSpec, supervise
from covey.runtime.sync import GatheringSync, ordered_mean
from covey.runtime.worker import started_worker, work


def run_remote_lockstep(job: Job, method: Method, monitor: Monitor, launch: Launch) -> bool:
    """The first worker sends its state with each report, so that `method` follows it."""
    counters, run = Counters(**ROUND_FLAGS), partial(_run_worker, job, monitor.first_step)
    specs = [ProcessSpec(f"Worker {n}", run, launch) for n in range(job.workers)]
    reducer = _Reducer(job.workers, method.state().common)
    supervise(job, specs, counters, monitor, Rounds(job.workers, counters, monitor), reducer)
    return bool(counters["last_round"][0])


class _Reducer:
    def __init__(self, workers: int, common: dict[str, Tensor]) -> None:
        self._workers, self._common = workers, common
        self._parts: dict[int, NDArray[Any]] = {}
        self._joined: list[Any] = []

    def state(self, _: int) -> Copies:
        return copy_out(self._common)

    def publish(self, _: int, copies: Copies) -> None:
        copy_in(self._common, copies)

    def join(self, worker: int, part: NDArray[Any], as_mean: bool) -> Deferred:
        """Every worker's part, or, so that far fewer bytes go back, only their mean."""
        self._parts[worker], joined = part, self._joined
        if len(self._parts) == self._workers:
            parts = [self._parts.pop(number) for number in range(self._workers)]
            joined += [ordered_mean([*map(torch.from_numpy, parts)]).numpy()] if as_mean else parts
            self._joined = []
        return Deferred(lambda: joined, lambda: joined)


class _ReducerSync(GatheringSync):
    def __init__(self, counters: RpcClient, worker: int) -> None:
        super().__init__(partial(self._join, as_mean=False), worker)
        self._counters = counters

    def mean(self, tensor: Tensor) -> Tensor:
        return self._join(tensor, as_mean=True)[0]

    def _join(self, tensor: Tensor, as_mean: bool) -> list[Tensor]:
        return [
            *map(torch.from_numpy, self._counters.ask("join", tensor.detach().numpy(), as_mean))
        ]


def _run_worker(job: Job, step: int, start: Start, channel: Channel) -> None:
    counters = RpcClient(channel, **ROUND_FLAGS)
    method = job.build_method(_ReducerSync(counters, start.worker))
    common = method.state().common
    copy_in(common, counters.ask("state"))

    def send_report(messages: list[Message]) -> None:
        if start.worker == 0:
            counters.post("publish", copy_out(common))
        channel.send(messages)

    with started_worker(job, start, method, channel.send) as worker:
        link = RoundLink(step, counters, send_report)
        work(worker, worker.in_step_with(job.workers), link)
