"""The head that turns features into a value."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from covey.nets.layers import orthogonal
from covey.nets.moments import Gather, RunningMoments
from covey.nets.reward_scale import ERROR_LIMIT, SMALLEST_UNIT, STRAY, RewardPeak
from covey.nets.settings import NetworkSettings
from covey.ops import merges

_RESOLUTION = 1e-4  # of the mean return: any less deviation is rounding


class ValueHead(nn.Module):
    """Predicts values in reward units, from a layer that works in standardised ones."""

    value_range: Tensor
    largest_peak: Tensor
    """Of the rewards whose returns the statistics hold."""
    merges: ClassVar = {"value_range": merges.widest, "largest_peak": merges.largest}

    def __init__(self, features_dim: int, settings: NetworkSettings) -> None:
        super().__init__()
        # Normalised features cannot shrink to undo large first values.
        gain = 0.01 if settings.normalize_features else 1.0
        self.linear = orthogonal(nn.Linear(features_dim, 1), gain)
        self.returns = RunningMoments(()) if settings.normalize_returns else None
        if self.returns is not None:
            # So every value is exactly zero until the first reward. Standardising would blow any
            # other start up into advantages, and the policy would stop exploring to follow them.
            self.returns.variance.zero_()
            self.register_buffer("value_range", torch.zeros(2))
            self.register_buffer("largest_peak", torch.zeros(()))
            self.peak = RewardPeak()
        self.error_limit = ERROR_LIMIT if settings.normalize_returns else math.inf
        self._has_stray = False

    @property
    def unit(self) -> float:
        """The deviation of the returns so far. Errors divided by it have no reward scale."""
        if self.returns is None:
            return 1.0
        least = max(_RESOLUTION * abs(self.returns.mean.item()), SMALLEST_UNIT)
        return math.sqrt(self.returns.variance.item() + least**2)

    def forward(self, features: Tensor) -> Tensor:
        values: Tensor = self.linear(features).squeeze(-1)
        if self.returns is None:
            return values
        return values * math.sqrt(self.returns.variance.item()) + self.returns.mean.item()

    def limit(self, values: Tensor) -> Tensor:
        """Keep values within what the rewards so far could add up to. Gradients pass unchanged.

        Targets are made of values, and values are in units of the targets' deviation. Unbounded,
        an error could feed on itself until it overflowed.
        """
        if self.returns is None or not self.value_range.any():
            return values
        return values.detach().clamp(*self.value_range.tolist()) + (values - values.detach())

    def observe_rewards(self, rewards: Tensor, gamma: float, gather: Gather) -> None:
        if self.returns is None:
            return
        self._has_stray = self.peak.update(rewards, gather)
        peak, largest = self.peak.size, self.largest_peak.item()
        is_outdated = largest > STRAY * peak  # rewards of that size have stopped coming
        self.largest_peak.fill_(peak if is_outdated else max(peak, largest))
        if is_outdated:
            self.returns.count.zero_()
            self.value_range.zero_()
        if gamma == 1:  # they could add up to anything
            self.value_range.zero_()
        else:
            sums = torch.stack(rewards.aminmax()) / (1 - gamma)
            seen = torch.cat([self.value_range, *gather(sums)])
            self.value_range.copy_(torch.stack(seen.aminmax()))

    def observe(self, returns: Tensor, gather: Gather) -> None:
        if self.returns is not None and not self._has_stray:
            self.returns.update(returns.flatten(), returns.numel(), gather)
