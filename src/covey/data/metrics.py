"""The numbers that a method gives for the log."""

import math
from collections.abc import Sequence
from typing import TypeAlias

from covey.spaces.combinations import Array

Metrics: TypeAlias = dict[str, float]


def mean_metrics(history: Sequence[Metrics]) -> Metrics:
    """Each metric's mean, over the updates that gave it."""
    names = dict.fromkeys(name for metrics in history for name in metrics)
    columns = ([row[name] for row in history if name in row] for name in names)
    return {name: sum(column) / len(column) for name, column in zip(names, columns, strict=True)}


def explained_variance(values: Array, returns: Array) -> Metrics:
    """1 for a perfect critic, and 0 for a constant one. Nothing, if the returns are all alike."""
    if math.prod(returns.shape) < 2 or not (variance := returns.var().item()) > 0:
        return {}
    return {"explained_variance": 1 - (returns - values).var().item() / variance}
