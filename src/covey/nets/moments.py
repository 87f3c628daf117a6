"""Running statistics, for standardising observations and returns."""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.ops import merges
from covey.ops.host import read, write

Gather: TypeAlias = Callable[[Tensor], list[Tensor]]
"""Collects a tensor from every worker that updates in step with this one."""


def gathered(ours: NDArray[Any], gather: Gather) -> list[NDArray[Any]]:
    return [theirs.numpy() for theirs in gather(torch.from_numpy(ours))]


class RunningMoments(nn.Module):
    """A running mean and variance that forgets beyond `memory` samples.

    Under Hogwild every worker writes these buffers without a lock. They hold moments, not sums,
    so that a lost write leaves each of them slightly stale but never at odds with the others.
    """

    count: Tensor
    mean: Tensor
    variance: Tensor
    merges: ClassVar = {"count": merges.added}

    def __init__(self, shape: tuple[int, ...], memory: float = torch.inf) -> None:
        super().__init__()
        self.memory = memory
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(shape, dtype=torch.float64))
        self.register_buffer("variance", torch.ones(shape, dtype=torch.float64))

    def update(self, samples: NDArray[Any], count: int, gather: Gather) -> None:
        """Take in `samples`, shaped [N, ...], which stand for `count` steps."""
        ours = np.zeros((3, *samples.shape[1:]))
        if count:
            if samples.ndim < 4:  # the squares of features may not fit a float, as pixels' do
                samples = samples.astype(np.float64, copy=False)
            mean = samples.sum(0) / len(samples)
            ours[0], ours[1], ours[2] = mean, np.square(samples - mean).sum(0) / len(samples), count
        for batch_mean, batch_variance, counts in gathered(ours, gather):
            count = int(counts.flat[0])
            if count == 0:
                continue
            total = min(self.count.item() + count, max(self.memory, count))
            mean, variance, share = read(self.mean), read(self.variance), count / total
            gap, rest = batch_mean - mean, 1 - share
            write(self.variance, rest * variance + share * (batch_variance + rest * gap * gap))
            write(self.mean, batch_mean - rest * gap)
            write(self.count, total)
