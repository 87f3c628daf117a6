"""`Sync` for workers that never wait for each other."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn

from covey.optim import Optimizer, OptimizerSettings


class AsynchronousSync:
    """Each worker updates alone. Under `hogwild`, what it updates is shared memory."""

    def optimizer(
        self,
        parameters: Iterable[nn.Parameter],
        settings: OptimizerSettings,
        hidden_matrices: Sequence[nn.Parameter] = (),
    ) -> Optimizer:
        return Optimizer(parameters, settings, hidden_matrices, combine=self.mean)

    def mean(self, tensor: Tensor) -> Tensor:
        return tensor

    def gather(self, tensor: Tensor) -> list[Tensor]:
        return [tensor]
