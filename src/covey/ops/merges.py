"""Joining a worker's change to a statistic with the changes that others made meanwhile.

Each takes the statistic as it is `now`, and the worker's copy `before` and `after` its change.
"""

from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import Tensor, nn

Merge: TypeAlias = Callable[[Tensor, Tensor, Tensor], Tensor]


def added(now: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """For counts. One that the worker has started over stays as the worker has it."""
    return torch.where(after < before, after, now + (after - before))


def largest(now: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """For maxima. One that the worker has lowered is one that it has forgotten."""
    return torch.where(after < before, after, now.maximum(after))


def widest(now: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """For a [lowest, highest] pair."""
    signs = now.new_tensor([-1, 1])
    return signs * largest(signs * now, signs * before, signs * after)


def merges_of(module: nn.Module, prefix: str = "") -> dict[str, Merge]:
    """The rules that modules give in `merges`, by the whole names of their buffers."""
    return {
        f"{path}.{name}".lstrip("."): rule
        for path, part in module.named_modules(prefix=prefix)
        for name, rule in getattr(part, "merges", {}).items()
    }
