"""Heads turn features into a distribution over actions, or a value."""

import math
from typing import Any

import gymnasium as gym
import torch
from gymnasium.spaces import Discrete
from torch import Tensor, nn

from covey.nets.layers import orthogonal
from covey.nets.moments import Gather, RunningMoments
from covey.nets.settings import NetworkSettings
from covey.ops import Categorical, Gaussian

_POLICY_GAIN = 0.01  # so that the first policy is near uniform, whatever it sees


class CategoricalHead(nn.Module):
    def __init__(self, features_dim: int, actions: int) -> None:
        super().__init__()
        self.logits = orthogonal(nn.Linear(features_dim, actions), _POLICY_GAIN)

    def forward(self, features: Tensor) -> Categorical:
        return Categorical(self.logits(features))


class GaussianHead(nn.Module):
    """The noise is learned but does not depend on the observation, unlike in the A3C paper."""

    def __init__(self, features_dim: int, size: int, initial_std: float) -> None:
        super().__init__()
        self.mean = orthogonal(nn.Linear(features_dim, size), _POLICY_GAIN)
        self.log_std = nn.Parameter(torch.full((size,), math.log(initial_std)))

    def forward(self, features: Tensor) -> Gaussian:
        return Gaussian(self.mean(features), self.log_std)


def build_action_head(
    features_dim: int, space: gym.Space[Any], settings: NetworkSettings
) -> CategoricalHead | GaussianHead:
    if isinstance(space, Discrete):
        return CategoricalHead(features_dim, int(space.n))
    return GaussianHead(features_dim, math.prod(space.shape or ()), settings.initial_std)


class ValueHead(nn.Module):
    """Predicts values in reward units, from a layer that works in standardised ones."""

    largest_reward: Tensor

    def __init__(self, features_dim: int, normalize: bool) -> None:
        super().__init__()
        self.linear = orthogonal(nn.Linear(features_dim, 1), gain=1.0)
        self.returns = RunningMoments(()) if normalize else None
        self.register_buffer("largest_reward", torch.zeros(()), persistent=False)

    @property
    def unit(self) -> float:
        """The deviation of the returns so far. Errors divided by it have no reward scale."""
        return 1.0 if self.returns is None else math.sqrt(self.returns.variance.item() + 1e-8)

    def forward(self, features: Tensor) -> Tensor:
        values: Tensor = self.linear(features).squeeze(-1)
        return values if self.returns is None else values * self.unit + self.returns.mean.item()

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
