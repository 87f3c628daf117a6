"""The two kinds of `Sync`."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor

from covey.nets.moments import Gather
from covey.optim import Optimizer


def ordered_mean(tensors: Sequence[Tensor]) -> Tensor:
    """Summed in their order, so that every process gets the same bits."""
    first, *others = tensors
    return sum(others, first) / len(tensors) if others else first


class GatheringSync:
    """Workers that update in step, joined by a function that gathers a tensor from each."""

    is_asynchronous = False

    def __init__(self, gather: Gather, worker: int) -> None:
        self._gather, self.worker = gather, worker
        self.optimizers: list[Optimizer] = []

    def optimizer(self, *arguments: Any) -> Optimizer:
        self.optimizers.append(self._make_optimizer(*arguments))
        return self.optimizers[-1]

    def mean(self, tensor: Tensor) -> Tensor:
        return ordered_mean(self.gather(tensor))

    def gather(self, tensor: Tensor) -> list[Tensor]:
        return self._gather(tensor)

    def _make_optimizer(self, *arguments: Any) -> Optimizer:
        return Optimizer(*arguments, combine=self.mean)


class AsynchronousSync(GatheringSync):
    """Each worker updates alone. Under `hogwild`, what it updates is shared memory."""

    is_asynchronous = True

    def __init__(self, worker: int = 0) -> None:
        super().__init__(lambda tensor: [tensor], worker)
