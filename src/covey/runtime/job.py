"""What passes between the owner of a run and its workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch

from covey.envs.interfaces import Envs, Episode
from covey.errors import InputError
from covey.methods.interfaces import Metrics, Sync
from covey.methods.method import Method
from covey.methods.rollout import Rollout
from covey.runtime.packing import pack
from covey.runtime.settings import CentralSettings
from covey.seeding import Stream, derive_seed


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It travels by cloudpickle."""

    make_envs: Callable[[range, int], Envs]
    make_method: Callable[[Sync], Method]
    seed: int
    workers: int
    envs_per_worker: int
    step_limit: int | None
    central: CentralSettings

    def require_portable(self) -> None:
        try:
            pack(self)
        except Exception as error:  # pickling runs the user's code, which may raise anything
            raise InputError(
                f"The environment's factory, or a plug-in, cannot be sent to another process "
                f"({error}). Create such objects inside the factory, or use --sync local."
            ) from error

    def is_done_at(self, step: int) -> bool:
        return self.step_limit is not None and step >= self.step_limit

    def build_envs(self, worker: int) -> Envs:
        first = worker * self.envs_per_worker
        return self.make_envs(range(first, first + self.envs_per_worker), self.seed)

    def build_method(self, sync: Sync) -> Method:
        """Every process gets the same first weights, and keeps its own global generator."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, Stream.WEIGHTS))
            return self.make_method(sync)


class Experience(NamedTuple):
    rollout: Rollout
    episodes: list[tuple[int, Episode]]
    """Each with the number of this rollout's steps that had been taken when it ended."""


class Report(NamedTuple):
    """One rollout and the update that followed."""

    worker: int
    steps: int
    episodes: list[tuple[int, Episode]]
    metrics: Metrics


class Monitor(Protocol):
    """The owner of a run, as a sync mode sees it."""

    def record(self, report: Report) -> None: ...

    def poll(self) -> bool:
        """Do whatever is due, such as saving. True means that the run should stop."""
