"""The scale of a task's returns. Errors are divided by it, so rewards may have any size."""

import math
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.nets.moments import Gather, RunningMoments, gathered
from covey.ops import merges
from covey.ops.host import read, write

SMALLEST_SCALE = 1e-15
"""The scale until the first reward."""
STRAY = 10
"""A reward this many times the peak is a stray, until its like has come again."""
_ERROR_LIMIT = 3.0  # scales. Replay draws a stray again and again, so no error may pull harder
_RESOLUTION = 1e-4  # of the mean return: any less deviation is rounding
_RECURRENCES = 3
_SHORTEST_EPOCH = 64
_LONGEST_HORIZON = 1000
_MEMORY = 100_000
_LARGEST = float(np.finfo(np.float32).max)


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

    def update(self, rewards: NDArray[Any], gather: Gather) -> bool:
        """Returns whether these hold a stray."""
        ours = np.array([abs(rewards).max(), np.count_nonzero(rewards)], np.float64)
        sizes, counts = zip(*(theirs.tolist() for theirs in gathered(ours, gather)), strict=True)
        before, kept = self.count.item(), self.this_epoch.tolist()
        write(self.count, after := int(before + sum(counts)))
        if (after // _SHORTEST_EPOCH).bit_length() > int(before // _SHORTEST_EPOCH).bit_length():
            write(self.last_epoch, kept)
            kept = [0.0] * _RECURRENCES
        write(self.this_epoch, sorted([*kept, max(sizes)])[1:])
        return bool(max(sizes) > STRAY * self.size)


class ReturnScale(nn.Module):
    """Follows the rewards, but not one stray among them. Unless it is to `normalize`, it is 1."""

    def __init__(self, normalize: bool) -> None:
        super().__init__()
        self.peak = RewardPeak() if normalize else None
        self.error_limit = _ERROR_LIMIT if normalize else math.inf
        self._has_stray = False

    def size(self) -> float:
        raise NotImplementedError

    def observe_rewards(self, rewards: Tensor, gamma: float, gather: Gather) -> None:
        if self.peak is not None:
            values = read(rewards).ravel()
            self._has_stray = self.peak.update(values, gather)
            self._follow(values, self.peak.size, gamma, gather)

    def _follow(self, rewards: NDArray[Any], peak: float, gamma: float, gather: Gather) -> None:
        raise NotImplementedError

    def clip_strays(self, rewards: Tensor) -> Tensor:
        """Cut any stray down to the size of the other rewards."""
        if self.peak is None:
            return rewards
        peak = self.peak.size
        return rewards.where(rewards.abs() <= STRAY * peak, rewards.sign() * peak)


class ReturnDeviation(ReturnScale):
    """For a critic of fresh rollouts: the running deviation of its targets."""

    value_range: Tensor
    largest_peak: Tensor
    """Of the rewards whose returns the statistics hold."""
    merges: ClassVar = {"value_range": merges.widest, "largest_peak": merges.largest}

    def __init__(self, normalize: bool) -> None:
        super().__init__(normalize)
        if normalize:
            self.returns = RunningMoments(())
            # So every value is exactly zero until the first reward. Standardising would blow any
            # other start up into advantages, and the policy would stop exploring to follow them.
            self.returns.variance.zero_()
            self.register_buffer("value_range", torch.zeros(2))
            self.register_buffer("largest_peak", torch.zeros(()))

    def size(self) -> float:
        if self.peak is None:
            return 1.0
        least = max(_RESOLUTION * abs(self.returns.mean.item()), SMALLEST_SCALE)
        return math.sqrt(self.returns.variance.item() + least**2)

    def units(self) -> tuple[float, float]:
        """The deviation and the mean by which a standardised value comes to reward units."""
        if self.peak is None:
            return 1.0, 0.0
        return math.sqrt(self.returns.variance.item()), self.returns.mean.item()

    def in_reward_units(self, standardized: Tensor) -> Tensor:
        deviation, mean = self.units()
        return standardized if self.peak is None else standardized * deviation + mean

    def bounds(self) -> tuple[float, float]:
        """What the rewards so far could add up to."""
        low, high = (0, 0) if self.peak is None else self.value_range.tolist()
        return (low, high) if low or high else (-math.inf, math.inf)

    def limit(self, values: Tensor) -> Tensor:
        """Keep values within `bounds`. Gradients pass unchanged.

        Targets are made of values, and values are in multiples of the targets' deviation.
        Unbounded, an error could feed on itself until it overflowed.
        """
        return values.detach().clamp(*self.bounds()) + (values - values.detach())

    def observe_returns(self, returns: Tensor, gather: Gather) -> float:
        """Returns the new `size`."""
        if self.peak is not None and not self._has_stray:
            self.returns.update(read(returns).ravel(), returns.numel(), gather)
        return self.size()

    def _follow(self, rewards: NDArray[Any], peak: float, gamma: float, gather: Gather) -> None:
        largest = self.largest_peak.item()
        is_outdated = largest > STRAY * peak  # rewards of that size have stopped coming
        write(self.largest_peak, peak if is_outdated else max(peak, largest))
        if is_outdated:
            self.returns.count.zero_()
            self.value_range.zero_()
        if gamma == 1:  # they could add up to anything
            self.value_range.zero_()
        else:
            sums = np.array([rewards.min(), rewards.max()], np.float64) / (1 - gamma)
            seen = np.concatenate([read(self.value_range), *gathered(sums, gather)])
            write(self.value_range, np.clip([seen.min(), seen.max()], -_LARGEST, _LARGEST))


class RewardSpread(ReturnScale):
    """For action values: what the deviation of returns would be, were the rewards' signs random.

    It rests on rewards alone, since these targets hold the values' own errors. The values stay in
    reward units, so a change of scale moves none (see `Optimizer.mark_outputs`).
    """

    unit: Tensor

    def __init__(self, normalize: bool) -> None:
        super().__init__(normalize)
        if normalize:
            self.rewards = RunningMoments((), _MEMORY)  # as shares of the peak
        self.first_size = SMALLEST_SCALE if normalize else 1.0
        self.register_buffer("unit", torch.full((), self.first_size))

    def size(self) -> float:
        return self.unit.item()

    def _follow(self, rewards: NDArray[Any], peak: float, gamma: float, gather: Gather) -> None:
        peak = max(peak, SMALLEST_SCALE)
        self.rewards.update(
            np.minimum(np.maximum(rewards, -peak), peak) / peak, len(rewards), gather
        )
        mean_square = self.rewards.variance.item() + self.rewards.mean.item() ** 2
        spread = math.sqrt(mean_square / max(1 - gamma**2, 1 / _LONGEST_HORIZON))
        write(self.unit, min(peak * max(spread, 1), _LARGEST))
