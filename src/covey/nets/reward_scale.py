"""The size of a task's rewards, which one stray reward does not change."""

import math
from typing import ClassVar

import torch
from torch import Tensor, nn

from covey.nets.moments import Gather, RunningMoments
from covey.ops import merges

SMALLEST_UNIT = 1e-15
"""The unit until the first reward."""
STRAY = 10
"""A reward this many times the peak is a stray, until its like has come again."""
ERROR_LIMIT = 3.0
"""In units. Replay draws a stray again and again, so no error may pull harder than this."""

_RECURRENCES = 3
_SHORTEST_EPOCH = 64
_LONGEST_HORIZON = 1000
_MEMORY = 100_000


class RewardPeak(nn.Module):
    """The largest size that rewards have reached in three rollouts, lately.

    Epochs double in length, counted in rewards other than zero, and the last two are remembered.
    So whatever keeps recurring, however seldom, comes to count, and a burst that is over does not.
    """

    count: Tensor
    this_epoch: Tensor
    last_epoch: Tensor
    merges: ClassVar = {
        "count": merges.added,
        "this_epoch": merges.largest,
        "last_epoch": merges.largest,
    }

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.int64))
        self.register_buffer("this_epoch", torch.zeros(_RECURRENCES))
        self.register_buffer("last_epoch", torch.zeros(_RECURRENCES))

    @property
    def size(self) -> float:
        sizes = sorted(filter(None, self.this_epoch.tolist() + self.last_epoch.tolist()))
        return min(sizes[-_RECURRENCES:], default=0.0)

    def update(self, rewards: Tensor, gather: Gather) -> bool:
        """Returns whether these hold a stray."""
        ours = torch.stack([rewards.abs().max(), rewards.count_nonzero()])
        sizes, counts = torch.stack(gather(ours)).T.tolist()
        before = int(self.count)
        self.count.fill_(after := before + int(sum(counts)))
        kept = self.this_epoch.tolist()
        if (after // _SHORTEST_EPOCH).bit_length() > (before // _SHORTEST_EPOCH).bit_length():
            self.last_epoch.copy_(self.this_epoch)
            kept = [0.0] * _RECURRENCES
        self.this_epoch.copy_(torch.tensor(sorted([*kept, max(sizes)])[1:]))
        return bool(max(sizes) > STRAY * self.size)


class RewardScale(nn.Module):
    """A unit in which a task's returns are of modest size, for off-policy methods' errors.

    It rests on rewards alone. One that followed the values would feed on their errors. The values
    themselves stay in reward units, so a change of unit moves none (see `Optimizer.mark_outputs`).
    """

    unit: Tensor

    def __init__(self, normalize: bool) -> None:
        super().__init__()
        self.peak = RewardPeak() if normalize else None
        self.rewards = RunningMoments((), _MEMORY) if normalize else None
        """As shares of the peak."""
        self.error_limit = ERROR_LIMIT if normalize else math.inf
        self.first_unit = SMALLEST_UNIT if normalize else 1.0
        self.register_buffer("unit", torch.full((), self.first_unit))

    def observe(self, rewards: Tensor, gamma: float, gather: Gather) -> None:
        if self.peak is None or self.rewards is None:
            return
        self.peak.update(rewards, gather)
        peak = max(self.peak.size, SMALLEST_UNIT)
        self.rewards.update(rewards.flatten().clamp(-peak, peak) / peak, rewards.numel(), gather)
        # The deviation of a discounted sum of such rewards, were their signs random.
        mean_square = self.rewards.variance.item() + self.rewards.mean.item() ** 2
        spread = math.sqrt(mean_square / max(1 - gamma**2, 1 / _LONGEST_HORIZON))
        self.unit.fill_(peak * max(spread, 1))

    def tame(self, rewards: Tensor) -> Tensor:
        """Cut any stray down to the size of the other rewards."""
        if self.peak is None:
            return rewards
        peak = self.peak.size
        return rewards.where(rewards.abs() <= STRAY * peak, rewards.sign() * peak)
