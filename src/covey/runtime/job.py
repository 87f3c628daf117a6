"""What passes between the owner of a run and its workers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias

import torch

from covey.data.metrics import Metrics
from covey.envs.interfaces import Episode, OnFailure
from covey.envs.live import LiveEnvs
from covey.errors import InputError
from covey.exploration.noise import ColoredNoise
from covey.methods.base import Method
from covey.optim import Sync
from covey.runtime.collector import Collector
from covey.runtime.games.collector import GameCollector, GameRules
from covey.runtime.process.packing import pack
from covey.runtime.settings import CentralSettings, RecoverySettings, ServerSettings
from covey.utils.seeding import Stream, derive_seed


@dataclass(frozen=True)
class Job:
    """All that a worker needs. It travels by cloudpickle."""

    make_envs: Callable[[range, int, OnFailure | None, LiveEnvs | None], Any]
    """Gives `Envs`, or for a game its tables."""
    make_method: Callable[[Sync], Method]
    seed: int
    workers: int
    envs_per_worker: int
    has_vectors: bool
    step_limit: int | None
    time_limit: float | None
    central: CentralSettings
    recovery: RecoverySettings
    server: ServerSettings
    game: GameRules | None

    def require_portable(self) -> None:
        try:
            pack(self)
        except Exception as error:  # pickling runs the user's code, which may raise anything
            raise InputError(
                "The environment's factory, or a plug-in, cannot be sent to another process "
                f"({error}).",
                "Create such objects inside the factory, or use --sync local.",
            ) from error

    def rollout_length(self, usual: int, step: int, workers: int = 1) -> int:
        """For that many workers that each take one from `step`, within the budget."""
        if self.step_limit is None:
            return usual
        return max(0, min(usual, -((step - self.step_limit) // (workers * self.envs_per_worker))))

    def expected_steps(self, step: int, seconds: float, has_patience: bool = False) -> float:
        """The step at which the run will end, at its pace so far."""
        spent = seconds / (self.time_limit or math.inf)
        # A run that the clock does not stop must not depend on it, or equal seeds would differ.
        if not spent or ((self.step_limit or has_patience) and spent < 0.5):
            return self.step_limit or math.inf
        return min(step / spent, self.step_limit or math.inf)

    def build_collector(
        self,
        method: Method,
        worker: int,
        seed: int,
        on_failure: OnFailure | None = None,
        live: LiveEnvs | None = None,
    ) -> Collector | GameCollector:
        """A worker's source of experience."""
        first, live = worker * self.envs_per_worker, live or LiveEnvs()
        envs = self.make_envs(range(first, first + self.envs_per_worker), seed, on_failure, live)
        method.compute_reward = live.compute_reward
        noise = ColoredNoise(derive_seed(seed, Stream.ACTIONS, worker), method.settings.noise_color)
        if self.game:
            return GameCollector(envs, self.game, method, noise)
        return Collector(envs, method.actor, method.settings.rollout_steps, noise)

    def build_method(self, sync: Sync) -> Method:
        """Every process gets the same first weights, and keeps its own global generator."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(self.seed, Stream.WEIGHTS))
            return self.make_method(sync)


class Report(NamedTuple):
    """One rollout and the update that followed."""

    worker: int
    steps: int
    episodes: list[tuple[int, Episode]]
    metrics: Metrics
    is_masked: bool = False
    """Whether any action was illegal."""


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


class Compiling(NamedTuple):
    """A worker has met a kernel that is not yet compiled for its machine."""


Message: TypeAlias = Report | Snapshot | Segment | Failure | Notice | Compiling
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
    seconds: float = 0.0
    """How long the run has lasted."""
    env_attrs: Callable[[], Mapping[str, Any]] = dict
    """Gives the latest that a callback has set."""


class Monitor(Protocol):
    """The owner of a run, as a sync mode sees it. Any call may raise, to end the mode."""

    @property
    def first_step(self) -> int: ...

    @property
    def env_attrs(self) -> Mapping[str, Any]:
        """What a callback has set. A value that changes is replaced, and never written to."""

    @property
    def expects_to_stop(self) -> bool:
        """Whether an evaluation is under way that will probably make further steps useless."""

    def start_of(self, worker: int, again: bool) -> Start:
        """`again` means that the worker has failed, and restarts while the others run on."""

    def record(self, message: Message) -> None: ...

    def poll(self) -> bool:
        """Do whatever is due, such as logging. True means that the run should stop."""

    def seconds_to_checkpoint(self) -> float: ...

    def checkpoint(self) -> None:
        """Save the method as it is now, with each worker's latest snapshot."""
