"""Memory traces in tensors."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import torch
from torch import Tensor

from covey.spaces.traces import PARTS, RECURRENCE, Features, begin, categories, follow


class Tracer:
    """Its state is 1 once an episode has begun, and then the memory."""

    def __init__(self, space: gym.Space[Any]) -> None:
        features = Features(space)
        self._recurrence = tuple(map(torch.from_numpy, RECURRENCE))
        self._fields = {
            field.name: tuple(
                map(torch.from_numpy, categories(field) if field.is_categorical else ())
            )
            for field in features.fields
        }
        self.state_size = 1 + PARTS * features.size

    def __call__(self, observations: Mapping[str, Tensor], state: Tensor) -> tuple[Tensor, Tensor]:
        """What the policy sees, and the next state."""
        parts = []
        for name, one_hot in self._fields.items():
            rows = observations[name].reshape(state.shape[0], -1)
            parts.append((rows[:, one_hot[0]] == one_hot[1] if one_hot else rows).float())
        features, has_begun = torch.cat(parts, dim=1), state[:, :1]
        memory = follow(state[:, 1:], features, self._recurrence)
        memory = memory.where(has_begun > 0, begin(features, self._recurrence))
        return memory, torch.cat([torch.ones_like(has_begun), memory], dim=1)
