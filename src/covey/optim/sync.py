"""How workers share their updates, as a method sees it."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from torch import Tensor, nn

from covey.optim.optimizer import Optimizer
from covey.optim.settings import OptimizerSettings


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
        /,
    ) -> Optimizer: ...

    def mean(self, tensor: Tensor) -> Tensor: ...

    def gather(self, tensor: Tensor) -> list[Tensor]: ...
