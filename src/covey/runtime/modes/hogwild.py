"""`--sync hogwild`: worker processes that update shared memory without locks."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

from torch import Tensor

from covey.data.metrics import Metrics
from covey.methods.base import Method
from covey.optim import Optimizer
from covey.runtime.job import Job, Monitor, Report, Start
from covey.runtime.modes.claims import Claims
from covey.runtime.process.channel import Channel
from covey.runtime.process.counters import Counters, Outbox
from covey.runtime.process.shared_memory import move_to_block, shared_block
from covey.runtime.process.supervisor import (
    AsynchronousCoordinator,
    ProcessSpec,
    sharing,
    supervise,
)
from covey.runtime.sync import AsynchronousSync
from covey.runtime.worker import started_worker, work
from covey.utils.shared_block import SharedBlock


def run_hogwild(job: Job, method: Method, monitor: Monitor) -> bool:
    """Run the workers. `method` joins the shared memory, so its policy follows theirs.

    Every worker writes the method's part of that memory, and those races are meant.
    """
    counters = _make_counters(job)

    def forget_unreported(worker: int, reported: int, _: bool) -> None:
        # Or the logs would end short of the budget.
        counters["steps"][worker] = counters["claimed"][worker] = reported

    with shared_block(method.state().common | counters.tensors) as block:
        run = partial(_run_worker, job, monitor.first_step, block)
        specs = [
            ProcessSpec(f"Worker {n}", run, sharing(block), forget_unreported)
            for n in range(job.workers)
        ]
        supervise(job, specs, counters, monitor, _HoldingCoordinator(counters, monitor))
    return True


def _make_counters(job: Job) -> Counters:
    return Counters(steps=job.workers, claimed=job.workers, updates=job.workers, hold=1)


class _HoldingCoordinator(AsynchronousCoordinator):
    """Workers leave the cores to an evaluation that will probably end the run."""

    def poll(self) -> bool:
        is_stopping = super().poll()
        if is_stopping:  # before they are let go, or each would take one more rollout
            self._counters.request_stop(failed=False)
        self._counters["hold"][0] = self._monitor.expects_to_stop and not is_stopping
        return is_stopping


def _run_worker(
    job: Job, first_step: int, block: SharedBlock, start: Start, channel: Channel
) -> None:
    counters = _make_counters(job)
    sync = RacingSync(start.worker, counters) if job.workers > 1 else AsynchronousSync()
    method = job.build_method(sync)
    move_to_block(method.state().common | counters.tensors, block)
    claims = Claims(job, first_step, method.settings.rollout_steps, counters["claimed"])
    with (
        started_worker(job, start, method, channel.send) as worker,
        closing(Outbox(channel.send)) as outbox,
    ):
        link = _CountersLink(first_step, counters, outbox)
        work(
            worker,
            lambda step: worker.collect(step, claims.claim(start.worker, worker.idle_rows)),
            link,
        )


class RacingSync(AsynchronousSync):
    def __init__(self, worker: int, counters: Counters) -> None:
        super().__init__(worker)
        self._counters = counters

    def _make_optimizer(self, *arguments: Any) -> Optimizer:
        if self.optimizers:  # a method's first speaks for its others
            return super()._make_optimizer(*arguments)
        return _CountingOptimizer(self._counters, self.worker, *arguments)


class _CountingOptimizer(Optimizer):
    """Counts the updates that land between a gradient's weights and its step."""

    def __init__(self, counters: Counters, worker: int, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._counters, self._worker, self._pulled_at = counters, worker, 0

    def pull(self) -> None:
        self._pulled_at = int(self._counters["updates"].sum())
        super().pull()

    def step(self, gradient: Tensor, lr_scale: float = 1.0, output_scale: float = 1.0) -> Metrics:
        updates = self._counters["updates"]
        staleness = int(updates.sum()) - self._pulled_at
        updates[self._worker] += 1
        return super().step(gradient, lr_scale, output_scale) | {"staleness": staleness}


class _CountersLink:
    def __init__(self, first_step: int, counters: Counters, outbox: Outbox) -> None:
        self._first_step, self._counters, self._outbox = first_step, counters, outbox
        self._steps, self._stop, self._hold = counters["steps"], counters["stop"], counters["hold"]

    @property
    def step(self) -> int:
        return self._first_step + int(self._steps.sum())

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        def may_go_on() -> bool:
            self._counters.answer(send_snapshot)
            return not self._hold[0]

        if not may_go_on():
            self._outbox.close()
            self._counters.wait_until(may_go_on)
        return bool(self._stop[0])

    def report(self, report: Report) -> None:
        self._steps[report.worker] += report.steps
        self._outbox.add(report)
