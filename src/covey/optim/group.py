"""Optimisers for separate networks, used as one."""

from collections.abc import Mapping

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

    def minimize(self, loss: Tensor, lr_scale: float = 1.0) -> dict[str, float]:
        """Take one step down `loss`, and return metrics. The networks change on the next `pull`."""
        return {
            prefix + name: value
            for prefix, member in self.members.items()
            for name, value in member.minimize(loss, lr_scale).items()
        }
