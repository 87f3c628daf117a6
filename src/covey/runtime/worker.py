"""The one worker loop. Every method runs through it, in every sync mode."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import torch

from covey.methods.method import Method
from covey.runtime.collector import Collector
from covey.runtime.job import Experience, Failure, Job, Notice, Report, Send, Snapshot, Start
from covey.runtime.streaming import RingStream
from covey.seeding import Stream, derive_seed

Source: TypeAlias = Callable[[int], Experience | None]
"""Gives the next experience, at a step of the run. None means that there is no more."""


class Link(Protocol):
    """A worker's line to the rest of the run."""

    @property
    def step(self) -> int:
        """Steps reported so far, by all workers."""

    def should_stop(self, send_snapshot: Callable[[], None]) -> bool:
        """Called between updates, which is when a checkpoint may need a snapshot."""

    def report(self, report: Report) -> None: ...


@dataclass(frozen=True)
class Worker:
    job: Job
    index: int
    method: Method
    collector: Collector | None
    streams: dict[str, RingStream]
    send: Send

    def collect(self, step: int) -> Experience | None:
        """A `Source` from its own environments, until the run's steps are spent."""
        assert self.collector is not None
        return None if self.job.is_done_at(step) else self.collector(step)

    def send_snapshot(self) -> None:
        private = self.method.state().private
        content = {
            "private": {name: each.to("cpu", copy=True) for name, each in private.items()},
            "appended": {name: each.snapshot() for name, each in self.streams.items()},
            "generator": torch.get_rng_state(),
            "collector": self.collector and self.collector.snapshot(),
        }
        self.send([Snapshot(self.index, content)])


def work(worker: Worker, source: Source, link: Link) -> None:
    """Take experience, learn and report, until either runs out or the run is stopped."""
    while not link.should_stop(worker.send_snapshot) and (experience := source(link.step)):
        rollout, episodes = experience
        metrics = worker.method.update(rollout, link.step + rollout.steps)
        metrics = {name: float(value) for name, value in metrics.items()}
        for stream in worker.streams.values():
            stream.send_segments()
        link.report(Report(worker.index, rollout.steps, episodes, metrics))


@contextmanager
def started_worker(
    job: Job, start: Start, method: Method, send: Send, has_envs: bool = True
) -> Iterator[Worker]:
    """A worker as `start` has it. If the block ends well, it sends a last snapshot."""
    index, seed, saved, read_segment = start

    def report_failure(env: int, traceback: str) -> None:
        send([Failure(f"Environment {env}", f"Environment {env} failed:\n{traceback}")])

    with ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices=[]))
        collector = None
        if has_envs:
            envs = stack.enter_context(closing(job.build_envs(index, seed, report_failure)))
            collector = Collector(envs, method.actor, method.settings.rollout_steps, seed, index)
        if collector and saved.get("collector"):
            reasons = collector.restore(saved["collector"], job.recovery.replay_timeout)
            if reasons:
                text = f"Worker {index} starts fresh episodes in {len(reasons)} of its environments"
                send([Notice(f"{text}: {reasons[0]}. The run will differ from an unbroken one.")])

        state = method.state()
        for name, tensor in saved.get("private", {}).items():
            state.private[name].copy_(tensor)
        streams = {name: RingStream(ring, index, send) for name, ring in state.appended.items()}
        for name, rows in saved.get("appended", {}).items():
            streams[name].restore(rows, read_segment)
        # A plug-in may draw from the global generator.
        torch.default_generator.manual_seed(derive_seed(seed, Stream.PLUG_INS, index))
        if "generator" in saved:
            torch.set_rng_state(saved["generator"])

        worker = Worker(job, index, method, collector, streams, send)
        yield worker
        worker.send_snapshot()
