"""What a method keeps, and how workers share it."""

from dataclasses import dataclass, field

from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.ring import RingBuffer
from covey.ops.merges import Merge
from covey.optim import Optimizer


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
    appended: dict[str, RingBuffer] = field(default_factory=dict)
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


class Component:
    """A part of a method, such as its replay. One that the method holds as an attribute is
    checkpointed, shared and logged with it.
    """

    def state(self) -> State:
        return State()

    def metrics(self) -> Metrics:
        return {}


def optimizer_state(optimizer: Optimizer, prefix: str = "") -> State:
    weights = {f"{prefix}weights": optimizer.weights}
    statistics = {prefix + name: statistic for name, statistic in optimizer.statistics.items()}
    if optimizer.settings.shared_optimizer:
        return State(replicated=weights | statistics)
    return State(replicated=weights, private=statistics)
