"""Running statistics, for standardising observations and returns."""

from collections.abc import Callable
from typing import ClassVar, TypeAlias

import torch
from torch import Tensor, nn

from covey.ops import merges

Gather: TypeAlias = Callable[[Tensor], list[Tensor]]
"""Collects a tensor from every worker that updates in step with this one."""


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

    @torch.no_grad()
    def update(self, samples: Tensor, count: int, gather: Gather) -> None:
        """Take in `samples`, shaped [N, ...], which stand for `count` steps."""
        if samples.ndim < 4:  # the squares of features may not fit a float, as those of pixels do
            samples = samples.double()
        mean = samples.mean(0)
        variance = (samples - mean).square_().mean(0)
        ours = torch.stack([mean, variance, torch.full_like(mean, count)]).double()
        for batch_mean, batch_variance, counts in gather(ours):
            count = int(counts.flatten()[0])
            if count == 0:
                continue
            total = min(self.count.item() + count, max(self.memory, count))
            share = count / total
            gap = batch_mean - self.mean
            self.variance.lerp_(batch_variance + (1 - share) * gap.square(), share)
            self.mean.lerp_(batch_mean, share)
            self.count.fill_(total)
