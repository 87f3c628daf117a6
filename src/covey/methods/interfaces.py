"""What a method keeps, and how workers share it."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from torch import Tensor, nn

from covey.memory.ring import Ring
from covey.ops.merges import Merge
from covey.optim import Optimizer, OptimizerSettings

Metrics: TypeAlias = dict[str, float]


def mean_metrics(history: Sequence[Metrics]) -> Metrics:
    """Each metric's mean, over the updates that gave it."""
    names = dict.fromkeys(name for metrics in history for name in metrics)
    return {n: statistics.fmean(each[n] for each in history if n in each) for n in names}


@dataclass(frozen=True)
class State:
    """Every array that a method keeps, by name, sorted by how workers share it.

    The tensors are the live ones. Writing into them restores the method, and a sync mode may
    move their storage, so a method keeps no views of them.
    """

    replicated: dict[str, Tensor] = field(default_factory=dict)
    """One copy for the whole run, such as the weights."""
    summed: dict[str, Tensor] = field(default_factory=dict)
    """One copy that takes in every worker's experience, such as a normaliser."""
    private: dict[str, Tensor] = field(default_factory=dict)
    """A copy for each worker."""
    appended: dict[str, Ring] = field(default_factory=dict)
    """Each worker's own too, but large and only ever added to, such as a replay."""
    merges: dict[str, Merge] = field(default_factory=dict)
    """How changes made apart are joined, for the arrays that are not means or weights."""

    def __or__(self, other: "State") -> "State":
        return State(
            self.replicated | other.replicated,
            self.summed | other.summed,
            self.private | other.private,
            self.appended | other.appended,
            self.merges | other.merges,
        )

    @property
    def common(self) -> dict[str, Tensor]:
        """The arrays that exist once in a run."""
        return self.replicated | self.summed


def optimizer_state(optimizer: Optimizer, prefix: str = "") -> State:
    weights = {f"{prefix}weights": optimizer.weights}
    statistics = {prefix + name: each for name, each in optimizer.statistics.items()}
    if optimizer.settings.shared_optimizer:
        return State(replicated=weights | statistics)
    return State(replicated=weights, private=statistics)


class Sync(Protocol):
    """How workers share what they learn.

    `mean` and `gather` span the workers that update in step with this one, and all of those must
    call them alike, with the same shapes. Where workers do not wait for each other, that is this
    worker alone.
    """

    worker: int
    """This one's number in the run."""
    is_asynchronous: bool
    """Workers do not wait for each other."""

    def optimizer(
        self,
        parameters: Iterable[nn.Parameter],
        settings: OptimizerSettings,
        hidden_matrices: Sequence[nn.Parameter] = (),
    ) -> Optimizer: ...

    def mean(self, tensor: Tensor) -> Tensor: ...

    def gather(self, tensor: Tensor) -> list[Tensor]: ...
