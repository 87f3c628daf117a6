"""The one worker loop. Every method runs through it, in every sync mode."""

from contextlib import closing
from typing import Protocol

from covey.methods.interfaces import Method
from covey.runtime.collector import Collector
from covey.runtime.job import Job, Report


class Link(Protocol):
    """A worker's line to the rest of the run."""

    @property
    def step(self) -> int:
        """Steps reported so far, by all workers."""

    def should_stop(self) -> bool: ...

    def report(self, report: Report) -> None: ...


def work(job: Job, worker: int, method: Method, link: Link) -> None:
    """Act, learn and report, until the steps run out or the run is stopped."""
    with closing(job.build_envs(worker)) as envs:
        collector = Collector(envs, job.seed, worker)
        while not link.should_stop() and (job.step_limit is None or link.step < job.step_limit):
            rollout, episodes = collector.collect(method.actor(link.step), method.rollout_steps)
            metrics = method.learn(rollout, link.step + rollout.steps)
            link.report(Report(worker, rollout.steps, episodes, metrics))
