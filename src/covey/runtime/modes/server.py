"""`--sync server`: workers push gradients to the supervisor, which alone applies them.

A worker fetches what has changed before it learns from a rollout, and gets the new weights back
for each gradient. With its report it hands in whatever else it changed, such as the normalisers.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from covey.data.metrics import Metrics
from covey.methods.base import Method
from covey.ops.merges import Merge, added
from covey.optim import Optimizer
from covey.runtime.collector import Experience
from covey.runtime.job import Job, Monitor, Report, Start
from covey.runtime.modes.claims import Claims
from covey.runtime.modes.copies import Copies, copy_in, copy_out, optimizers_of, without_statistics
from covey.runtime.process.channel import Channel
from covey.runtime.process.counters import Counters
from covey.runtime.process.launch import ChildProcess, Launch
from covey.runtime.process.rpc import Request, RpcClient
from covey.runtime.process.supervisor import AsynchronousCoordinator, ProcessSpec, supervise
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import started_worker, work
from covey.utils.heartbeat import heartbeat

_STALENESS_PER_WORKER = 2


def run_server(job: Job, method: Method, monitor: Monitor, launch: Launch = ChildProcess) -> bool:
    counters = Counters()
    bound = job.server.max_staleness
    bound = _STALENESS_PER_WORKER * job.workers if bound is None else bound
    run = partial(_run_worker, job)
    claimed = np.zeros(job.workers, np.int64)

    def forget_unreported(worker: int, reported: int, _: bool) -> None:
        claimed[worker] = reported

    specs = [ProcessSpec(f"Worker {n}", run, launch, forget_unreported) for n in range(job.workers)]
    claims = Claims(job, monitor.first_step, method.settings.rollout_steps, claimed)
    server = Server(method, monitor.first_step, bound, claims.claim)
    supervise(job, specs, counters, monitor, AsynchronousCoordinator(counters, monitor), server)
    return True


class Server:
    """Each array has a version: the number of times that it has changed here."""

    def __init__(
        self, method: Method, step: int, max_staleness: int, claim: Callable[[int, int], int]
    ) -> None:
        self._step, self._max_staleness, self._claim = step, max_staleness, claim
        self._arrays, self._summed = without_statistics(method), method.state().summed
        self._optimizers = _by_name_of_weights(method)
        self._merges, self._versions = _merges_of(method), Counter[str]()

    def fetch(
        self, worker: int, has: dict[str, int], idle_rows: int
    ) -> tuple[int, int, dict[str, int], Copies]:
        """The run's step, the length of the worker's next rollout, and the arrays that it lacks."""
        versions = {name: self._versions[name] for name in self._arrays}
        newer = {
            name: tensor for name, tensor in self._arrays.items() if has.get(name) != versions[name]
        }
        return self._step, self._claim(worker, idle_rows), versions, copy_out(newer)

    def push(
        self,
        _: int,
        name: str,
        version: int,
        gradient: NDArray[Any],
        lr_scale: float,
        output_scale: float,
    ) -> tuple[Metrics, int, NDArray[Any]]:
        """Apply a gradient that was taken at that version of the weights, unless it is too old."""
        optimizer, staleness = self._optimizers[name], self._versions[name] - version
        is_stale = staleness > self._max_staleness
        metrics = {"lr": optimizer.settings.lr * lr_scale, "dropped_updates": 1.0}
        if not is_stale:
            metrics = optimizer.step(torch.from_numpy(gradient), lr_scale, output_scale)
            self._versions[name] += 1
        metrics |= {"staleness": staleness, "stale_updates": float(is_stale)}
        return metrics, self._versions[name], optimizer.weights.numpy().copy()

    def hand_in(
        self, _: int, steps: int, changed: Copies, before: Copies, versions: dict[str, int]
    ) -> None:
        """An array with a rule of its own comes with what it was `before`. Other sums are averaged
        with any changes that came meanwhile, since adding them up could make a variance negative.
        """
        for name, array in changed.items():
            ours, theirs = self._arrays[name], torch.from_numpy(array)
            if name in self._merges:
                theirs = self._merges[name](ours, torch.from_numpy(before[name]), theirs)
            elif name in self._summed and ours.is_floating_point():
                theirs = ours.lerp(theirs, 1 / (1 + self._versions[name] - versions[name]))
            ours.copy_(theirs)
            self._versions[name] += 1
        self._step += steps


def _merges_of(method: Method) -> dict[str, Merge]:
    """Whole numbers are counts, unless they have another rule."""
    state = method.state()
    counts = [n for n, tensor in state.summed.items() if tensor.dtype in (torch.int32, torch.int64)]
    return dict.fromkeys(counts, added) | state.merges


def _by_name_of_weights(method: Method) -> dict[str, Optimizer]:
    names = {tensor: name for name, tensor in method.state().replicated.items()}
    return {names[optimizer.weights]: optimizer for optimizer in optimizers_of(method)}


def _run_worker(job: Job, start: Start, channel: Channel) -> None:
    link = _ServerLink(job, start.worker, channel)

    def collect(step: int) -> Experience | None:
        if experience := worker.collect(step, link.next_length):
            link.fetch(worker.idle_rows)
        return experience

    with started_worker(job, start, link.method, channel.send) as worker:
        work(worker, collect, link)


class _ServerLink:
    def __init__(self, job: Job, worker: int, channel: Channel) -> None:
        self._channel, self._counters = channel, RpcClient(channel)
        self._versions, self.step = dict[str, int](), 0
        self._names: dict[Optimizer, str] = {}
        self.method = job.build_method(_PushingSync(worker, self))
        self._names = {
            optimizer: name for name, optimizer in _by_name_of_weights(self.method).items()
        }
        self._arrays, self._merges = without_statistics(self.method), _merges_of(self.method)
        self._others = {
            n: tensor for n, tensor in self._arrays.items() if n not in self._names.values()
        }
        self.fetch(0)

    def fetch(self, idle_rows: int) -> None:
        self.step, self.next_length, self._versions, newer = self._counters.ask(
            "fetch", self._versions, idle_rows
        )
        copy_in(self._arrays, newer)
        self._as_fetched = copy_out(self._others)

    def version_of(self, optimizer: Optimizer) -> int:
        return self._versions.get(self._names.get(optimizer, ""), 0)

    def push(self, optimizer: Optimizer, version: int, gradient: Tensor, *scales: float) -> Metrics:
        name = self._names[optimizer]
        metrics, self._versions[name], weights = self._counters.ask(
            "push", name, version, gradient.numpy(), *scales
        )
        copy_in(self._arrays, {name: weights})
        return dict(metrics)

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        self._counters.answer(send_snapshot)
        return bool(self._counters["stop"][0])

    def report(self, report: Report) -> None:
        now = copy_out(self._others).items()
        changed = {n: array for n, array in now if not np.array_equal(array, self._as_fetched[n])}
        before = {name: self._as_fetched[name] for name in self._merges.keys() & changed.keys()}
        arguments = report.steps, changed, before, self._versions
        hand_in = Request("hand_in", arguments, wants_reply=False)
        self._channel.send([hand_in, report])  # as one, so that the logs and the step count agree
        self.step += report.steps


class _PushingSync(AsynchronousSync):
    def __init__(self, worker: int, link: _ServerLink) -> None:
        super().__init__(worker)
        self._link = link

    def _make_optimizer(self, *arguments: Any) -> Optimizer:
        return _PushingOptimizer(self._link, *arguments)


class _PushingOptimizer(Optimizer):
    def __init__(self, link: _ServerLink, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._link, self._pulled_version = link, 0

    def pull(self) -> None:
        super().pull()
        self._pulled_version = self._link.version_of(self)

    def step(self, gradient: Tensor, lr_scale: float = 1.0, output_scale: float = 1.0) -> Metrics:
        heartbeat.beat()
        return self._link.push(self, self._pulled_version, gradient, lr_scale, output_scale)
