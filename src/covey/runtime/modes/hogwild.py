"""`--sync hogwild`: worker processes that update shared memory without locks."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

from covey.methods.base import Method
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
        supervise(job, specs, counters, monitor, AsynchronousCoordinator(counters, monitor))
    return True


def _make_counters(job: Job) -> Counters:
    return Counters(steps=job.workers, claimed=job.workers)


def _run_worker(
    job: Job, first_step: int, block: SharedBlock, start: Start, channel: Channel
) -> None:
    method, counters = job.build_method(AsynchronousSync(start.worker)), _make_counters(job)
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


class _CountersLink:
    def __init__(self, first_step: int, counters: Counters, outbox: Outbox) -> None:
        self._first_step, self._counters, self._outbox = first_step, counters, outbox
        self._steps, self._stop = counters["steps"], counters["stop"]

    @property
    def step(self) -> int:
        return self._first_step + int(self._steps.sum())

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        self._counters.answer(send_snapshot)
        return bool(self._stop[0])

    def report(self, report: Report) -> None:
        self._steps[report.worker] += report.steps
        self._outbox.add(report)
