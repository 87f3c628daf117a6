"""Optimisers for separate networks, used as one."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from covey.optim.optimizer import Optimizer


class OptimizerGroup:
    """Each member has its own weights, statistics, rate and clipping. Keys prefix its metrics."""

    def __init__(self, members: Mapping[str, Optimizer]) -> None:
        self.members = dict(members)

    def pull(self) -> None:
        """Bring the networks up to date with every update so far."""
        for member in self.members.values():
            member.pull()

    def gradients(self, loss: Tensor) -> list[Tensor]:
        """A flat one for each member."""
        return [member.gradient(loss) for member in self.members.values()]

    def step(self, gradients: Sequence[Tensor], lr_scale: float) -> dict[str, float]:
        """Returns metrics. The networks change on the next `pull`."""
        return {
            prefix + name: value
            for (prefix, member), gradient in zip(self.members.items(), gradients, strict=True)
            for name, value in member.step(gradient, lr_scale, member.output_scale()).items()
        }

    def minimize(self, loss: Tensor, lr_scale: float = 1.0) -> dict[str, float]:
        return self.step(self.gradients(loss), lr_scale)
