"""The head that turns features into a value."""

import math

import torch
from torch import Tensor, nn

from covey.nets.layers import orthogonal
from covey.nets.moments import Gather, RunningMoments


class ValueHead(nn.Module):
    """Predicts values in reward units, from a layer that works in standardised ones."""

    largest_reward: Tensor

    def __init__(self, features_dim: int, normalize: bool) -> None:
        super().__init__()
        self.linear = orthogonal(nn.Linear(features_dim, 1), gain=1.0)
        self.returns = RunningMoments(()) if normalize else None
        if self.returns is not None:
            # So every value is exactly zero until the first reward. Standardising would blow any
            # other start up into advantages, and the policy would stop exploring to follow them.
            self.returns.variance.zero_()
        self.register_buffer("largest_reward", torch.zeros(()), persistent=False)

    @property
    def unit(self) -> float:
        """The deviation of the returns so far. Errors divided by it have no reward scale."""
        return 1.0 if self.returns is None else math.sqrt(self.returns.variance.item() + 1e-8)

    def forward(self, features: Tensor) -> Tensor:
        values: Tensor = self.linear(features).squeeze(-1)
        if self.returns is None:
            return values
        return values * math.sqrt(self.returns.variance.item()) + self.returns.mean.item()

    def limit(self, values: Tensor, rewards: Tensor, gamma: float, gather: Gather) -> Tensor:
        """Keep values within twice what the largest reward so far could add up to.

        A critic that bootstraps from states it never trains on, such as the last count of a
        clock, can feed on its own error. In units that grow with it, it would soon overflow.
        """
        if self.returns is None or gamma == 1:
            return values
        for largest in gather(rewards.abs().max()):
            self.largest_reward.clamp_(min=largest)
        bound = 2 * self.largest_reward.item() / (1 - gamma)
        return values.clamp(-bound, bound)

    def observe(self, returns: Tensor, gather: Gather) -> None:
        if self.returns is not None:
            self.returns.update(returns.flatten(), returns.numel(), gather)
