"""The one worker loop. Every method runs through it, in every sync mode."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import torch

from covey.envs.interfaces import Episode
from covey.envs.live import LiveEnvs
from covey.methods.base import Method
from covey.runtime.collector import Collector, Experience
from covey.runtime.games.collector import GameCollector
from covey.runtime.job import Compiling, Failure, Job, Notice, Report, Send, Snapshot, Start
from covey.runtime.streaming import RingStream
from covey.spaces import MASK
from covey.utils.heartbeat import heartbeat
from covey.utils.seeding import (
    Stream,
    derive_seed,
    global_generators,
    restore_globals,
    seeded_globals,
)

Source: TypeAlias = Callable[[int], Experience | None]
"""Gives the next experience, at a step of the run. None means that there is no more."""


class Link(Protocol):
    """A worker's link to the rest of the run."""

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
    collector: Collector | GameCollector | None
    live: LiveEnvs
    streams: dict[str, RingStream]
    send: Send
    run_started: float
    """By this process's `time.monotonic`."""

    def collect(self, step: int, length: int) -> Experience | None:
        """From its own environments. A length of 0 means that the run's steps are spent."""
        assert self.collector is not None
        self.live.steer()
        return self.collector(step, length) if length else None

    @property
    def idle_rows(self) -> int:
        """Those of its last rollout that were no steps."""
        return self.collector.idle_rows if self.collector else 0

    def in_step_with(self, workers: int) -> Source:
        """A `Source` for one of that many workers, which each take a rollout at every turn."""
        usual = self.method.settings.rollout_steps
        return lambda step: self.collect(step, self.job.rollout_length(usual, step, workers))

    def update_budget(self, episodes: Iterable[Episode], step: int) -> None:
        """Schedules follow the steps that the run is now expected to take."""
        method, seconds = self.method, 0.0
        method.follow_scores([one.score for one in episodes if method.is_scored(one.env)], step)
        if self.job.time_limit:
            ours = torch.tensor(time.monotonic() - self.run_started)
            seconds = method.sync.gather(ours)[0].item()  # workers in step must agree
        expected = self.job.expected_steps(step, seconds, bool(method.budget.patience))
        method.budget.steps = min(expected, method.last_step)

    def send_snapshot(self) -> None:
        private = self.method.state().private
        content = {
            "private": {name: tensor.to("cpu", copy=True) for name, tensor in private.items()},
            "appended": {name: stream.snapshot() for name, stream in self.streams.items()},
            **global_generators(),
            "collector": self.collector and self.collector.snapshot(),
        }
        self.send([Snapshot(self.index, content)])


def work(worker: Worker, source: Source, link: Link) -> None:
    """Take experience, learn and report, until either runs out or the run is stopped."""
    while not link.should_stop(worker.send_snapshot) and (experience := source(link.step)):
        rollout, episodes = experience
        step = link.step + rollout.size  # on which workers in step agree
        worker.update_budget((episode for _, episode in episodes), step)
        metrics = worker.method.update(rollout, step)
        metrics |= worker.collector.metrics() if worker.collector else {}
        metrics = {name: float(value) for name, value in metrics.items()}
        for stream in worker.streams.values():
            stream.send_segments()
        is_masked = MASK in rollout.observations and not rollout.observations[MASK].all()
        link.report(Report(worker.index, rollout.steps, episodes, metrics, is_masked))


@contextmanager
def started_worker(
    job: Job, start: Start, method: Method, send: Send, has_envs: bool = True
) -> Iterator[Worker]:
    """A worker as `start` has it. If the block ends well, it sends a last snapshot."""
    index, seed, saved, read_segment, seconds, env_attrs = start
    run_started, live = time.monotonic() - seconds, LiveEnvs(env_attrs)

    def report_failure(env: int, traceback: str) -> None:
        send([Failure(f"Environment {env}", f"Environment {env} failed:\n{traceback}")])

    with ExitStack() as stack:
        stack.callback(setattr, heartbeat, "on_compiling", heartbeat.on_compiling)
        heartbeat.on_compiling = lambda: send([Compiling()])
        # An environment or a plug-in may draw from the global generators.
        stack.enter_context(seeded_globals(derive_seed(seed, Stream.GLOBALS, index)))
        collector = None
        if has_envs:
            collector = job.build_collector(method, index, seed, report_failure, live)
            stack.callback(collector.close)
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
        restore_globals(saved)

        worker = Worker(job, index, method, collector, live, streams, send, run_started)
        yield worker
        worker.send_snapshot()
