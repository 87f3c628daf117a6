"""The numbers that a method gives for the log."""

import statistics
from collections.abc import Sequence
from typing import TypeAlias

from torch import Tensor

Metrics: TypeAlias = dict[str, float]


def mean_metrics(history: Sequence[Metrics]) -> Metrics:
    """Each metric's mean, over the updates that gave it."""
    names = dict.fromkeys(name for metrics in history for name in metrics)
    return {name: statistics.fmean(row[name] for row in history if name in row) for name in names}


def explained_variance(values: Tensor, returns: Tensor) -> Metrics:
    """1 for a perfect critic, and 0 for a constant one. Nothing, if the returns are all alike."""
    if returns.numel() < 2 or not (variance := returns.var().item()) > 0:
        return {}
    return {"explained_variance": 1 - (returns - values.detach()).var().item() / variance}
