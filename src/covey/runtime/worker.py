"""The one worker loop. Every method runs through it, in every sync mode."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Protocol, TypeAlias

import torch

from covey.methods.method import Method
from covey.runtime.collector import Collector
from covey.runtime.job import Experience, Job, Report
from covey.seeding import Stream, derive_seed

Source: TypeAlias = Callable[[int], Experience | None]
"""Gives the next experience, at a step of the run. None means that there is no more."""


class Link(Protocol):
    """A worker's line to the rest of the run."""

    @property
    def step(self) -> int:
        """Steps reported so far, by all workers."""

    def should_stop(self) -> bool: ...

    def report(self, report: Report) -> None: ...


def work(job: Job, worker: int, method: Method, source: Source, link: Link) -> None:
    """Take experience, learn and report, until either runs out or the run is stopped."""
    with torch.random.fork_rng(devices=[]):  # a plug-in may draw from the global generator
        torch.default_generator.manual_seed(derive_seed(job.seed, Stream.PLUG_INS, worker))
        while not link.should_stop() and (experience := source(link.step)):
            rollout, episodes = experience
            metrics = method.update(rollout, link.step + rollout.steps)
            metrics = {name: float(value) for name, value in metrics.items()}
            link.report(Report(worker, rollout.steps, episodes, metrics))


@contextmanager
def own_envs(job: Job, worker: int, method: Method) -> Iterator[Source]:
    """Experience from a worker's own environments, until the run's steps are spent."""
    with closing(job.build_envs(worker)) as envs:
        collect = Collector(envs, method.actor, method.settings.rollout_steps, job.seed, worker)
        yield lambda step: None if job.is_done_at(step) else collect(step)
