"""The two kinds of `Sync`."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn

from covey.nets.moments import Gather
from covey.optim import Optimizer, OptimizerSettings


class GatheringSync:
    """Workers that update in step, joined by a function that gathers a tensor from each."""

    def __init__(self, gather: Gather, worker: int) -> None:
        self._gather, self.worker = gather, worker

    def optimizer(
        self,
        parameters: Iterable[nn.Parameter],
        settings: OptimizerSettings,
        hidden_matrices: Sequence[nn.Parameter] = (),
    ) -> Optimizer:
        return Optimizer(parameters, settings, hidden_matrices, combine=self.mean)

    def mean(self, tensor: Tensor) -> Tensor:
        first, *others = self.gather(tensor)
        return sum(others, first) / (1 + len(others)) if others else first

    def gather(self, tensor: Tensor) -> list[Tensor]:
        return self._gather(tensor)


class AsynchronousSync(GatheringSync):
    """Each worker updates alone. Under `hogwild`, what it updates is shared memory."""

    def __init__(self, worker: int = 0) -> None:
        super().__init__(lambda tensor: [tensor], worker)
