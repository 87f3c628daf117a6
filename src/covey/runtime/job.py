"""What passes between the owner of a run and its workers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import torch

from covey.envs.interfaces import Envs, Episode, OnFailure
from covey.errors import InputError
from covey.methods.interfaces import Metrics, Sync
from covey.methods.method import Method
from covey.methods.rollout import Rollout
from covey.runtime.packing import pack
from covey.runtime.settings import CentralSettings, RecoverySettings, ServerSettings
from covey.seeding import Stream, derive_seed


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It travels by cloudpickle."""

    make_envs: Callable[[range, int, OnFailure | None], Envs]
    make_method: Callable[[Sync], Method]
    seed: int
    workers: int
    envs_per_worker: int
    step_limit: int | None
    central: CentralSettings
    recovery: RecoverySettings
    server: ServerSettings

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

    def build_envs(self, worker: int, seed: int, on_failure: OnFailure | None = None) -> Envs:
        first = worker * self.envs_per_worker
        return self.make_envs(range(first, first + self.envs_per_worker), seed, on_failure)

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


class Snapshot(NamedTuple):
    """All that is one worker's own, between updates: plain data, arrays and tensors."""

    worker: int
    content: dict[str, Any]


class Segment(NamedTuple):
    """Rows of one of a worker's rings, which its later snapshots will name."""

    worker: int
    name: str
    content: bytes


class Failure(NamedTuple):
    """Something went wrong with `source`, such as "Worker 1". The description names it."""

    source: str
    description: str


class Notice(NamedTuple):
    """What the user should know, though nothing failed."""

    text: str


Message: TypeAlias = Report | Snapshot | Segment | Failure | Notice
Send: TypeAlias = Callable[[list[Message]], None]


class Rollback(Exception):
    """A failure after which the whole run must go back to its last checkpoint."""

    def __init__(self, source: str, description: str) -> None:
        super().__init__(description)
        self.failure = Failure(source, description)


class Start(NamedTuple):
    """Where a worker begins."""

    worker: int
    seed: int
    """For whatever `saved` lacks."""
    saved: Mapping[str, Any]
    """A snapshot's content, or part of it."""
    read_segment: Callable[[str], bytes]


class Monitor(Protocol):
    """The owner of a run, as a sync mode sees it. Any call may raise, to end the mode."""

    @property
    def first_step(self) -> int: ...

    def start_of(self, worker: int, again: bool) -> Start:
        """`again` means that the worker has failed, and restarts while the others run on."""

    def record(self, message: Message) -> None: ...

    def poll(self) -> bool:
        """Do whatever is due, such as logging. True means that the run should stop."""

    def seconds_to_checkpoint(self) -> float: ...

    def checkpoint(self) -> None:
        """Save the method as it is now, with each worker's latest snapshot."""
