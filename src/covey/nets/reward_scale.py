"""The unit in which off-policy methods measure their errors."""

import math

import torch
from torch import Tensor, nn

from covey.nets.moments import Gather, RunningMoments

_LONGEST_HORIZON = 1000


class RewardScale(nn.Module):
    """A unit in which a task's returns are of modest size.

    It rests on rewards alone. One that followed the values would feed on their errors.
    """

    unit: Tensor

    def __init__(self, normalize: bool) -> None:
        super().__init__()
        self.rewards = RunningMoments(()) if normalize else None
        self.register_buffer("largest", torch.zeros(()))
        self.register_buffer("unit", torch.full((), 1e-8 if normalize else 1.0))

    def observe(self, rewards: Tensor, gamma: float, gather: Gather) -> None:
        if self.rewards is None:
            return
        self.rewards.update(rewards.flatten(), rewards.numel(), gather)
        largest: Tensor = self.get_buffer("largest")
        largest.copy_(torch.stack([largest, *gather(rewards.abs().max())]).max())
        # The deviation of a discounted sum of such rewards, were their signs random.
        mean_square = self.rewards.variance.item() + self.rewards.mean.item() ** 2
        spread = math.sqrt(mean_square / max(1 - gamma**2, 1 / _LONGEST_HORIZON))
        self.unit.fill_(max(spread, largest.item(), 1e-8))
