"""A memory that needs no learning: what has lately changed, and averages of the episode so far.

The averages are memory traces (Eberhard et al. 2025). Since it is part of what a policy sees, it
serves every method, those that replay single steps too, and no gradient has to travel through time.
"""

import math
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from covey.errors import SettingError
from covey.spaces.masks import MASK
from covey.spaces.observations import Field, ObservationReader, Observations

Rows = TypeVar("Rows", bound=Any)

CHANGES = 4
HORIZONS = (8, 64, 512)
"""In steps. Each trace starts as the first observation, so the slowest holds that for long."""
MOST_FEATURES = 1024


def _recurrence() -> tuple[NDArray[np.float32], ...]:
    """What a memory starts with, takes from the last, and takes from a new observation."""
    rates = [1 / horizon for horizon in HORIZONS]
    start = [1, *[0] * CHANGES, *[1] * len(rates)]
    kept = np.diag([0] * (1 + CHANGES) + [1 - rate for rate in rates])
    kept[range(1, 1 + CHANGES), range(CHANGES)] = [-1, *[1] * (CHANGES - 1)]
    new = [1, 1, *[0] * (CHANGES - 1), *rates]
    return tuple(np.array(part, np.float32).reshape(len(kept), -1) for part in (start, kept, new))


RECURRENCE = _recurrence()
PARTS = len(RECURRENCE[0])


class Features:
    """Observations as [B, size] floats, in which each category is one-hot."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self.fields = ObservationReader(space).fields
        self.size = sum(map(_size_of, self.fields))

    def __call__(self, observations: Observations) -> NDArray[np.float32]:
        parts = []
        for field in self.fields:
            rows = observations[field.name].reshape(-1, math.prod(field.shape))
            if field.is_categorical:
                columns, values = categories(field)
                rows = rows[:, columns] == values
            parts.append(rows)
        return np.concatenate(parts, axis=1, dtype=np.float32)


class Traces:
    """A memory is [B, PARTS * size]: the features, their last changes, and then their traces."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self.features = Features(space)
        if self.features.size > MOST_FEATURES:
            raise SettingError(
                "memory_traces",
                f"memory_traces takes up to {MOST_FEATURES:,} features, and an observation has "
                f"{self.features.size:,}.",
                "Use --set recurrent=true, which remembers with an LSTM.",
            )
        self.space = Box(-np.inf, np.inf, (PARTS * self.features.size,), np.float32)

    def __call__(
        self, observations: Observations, before: NDArray[np.float32] | None
    ) -> Observations:
        """What a policy sees. Its `obs` is the next `before`, which is None at the start."""
        features = self.features(observations)
        memory = begin(features) if before is None else follow(before, features)
        return {"obs": memory} | {name: observations[name] for name in observations.keys() & {MASK}}


def begin(features: Rows, recurrence: Any = RECURRENCE) -> Rows:
    """For arrays or, with the recurrence as tensors, for tensors."""
    memory: Rows = (recurrence[0] * features[:, None]).reshape(-1, PARTS * features.shape[1])
    return memory


def follow(before: Rows, features: Rows, recurrence: Any = RECURRENCE) -> Rows:
    size = features.shape[1]
    kept = recurrence[1] @ before.reshape(-1, PARTS, size)
    memory: Rows = (kept + recurrence[2] * features[:, None]).reshape(-1, PARTS * size)
    return memory


def categories(field: Field) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For each place in a field's one-hot vectors, the column that it reads and its value there."""
    counts, starts = _counts(field), np.ravel(getattr(field.space, "start", 0))
    firsts = counts.cumsum() - counts
    values = np.arange(counts.sum()) - (firsts - starts).repeat(counts)
    return np.arange(len(counts)).repeat(counts), values


def _counts(field: Field) -> NDArray[np.int64]:
    space: Any = field.space
    return np.ravel(space.n if isinstance(space, Discrete) else space.nvec).astype(np.int64)


def _size_of(field: Field) -> int:
    return sum(_counts(field).tolist()) if field.is_categorical else math.prod(field.shape)
