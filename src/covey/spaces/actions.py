"""From a policy's choices to members of the environment's action space."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from covey.errors import InputError


class ActionDecoder:
    """Policies count discrete actions from 0, and span each bounded continuous one with [-1, 1]."""

    def __init__(self, space: gym.Space[Any]) -> None:
        if not isinstance(space, Box | Discrete):
            raise InputError(
                f"covey takes Discrete or Box actions, but this environment has {space}. "
                "Wrap it with gymnasium.wrappers.TransformAction to offer one of those."
            )
        self._space = space
        if isinstance(space, Box):
            # Bounds such as the largest float32 are a way of writing "none".
            low, high = space.low.astype(np.float64), space.high.astype(np.float64)
            bounded = (low > -1e30) & (high < 1e30)
            low, high = np.where(bounded, low, -1.0), np.where(bounded, high, 1.0)
            self._centre, self._radius = (high + low) / 2, (high - low) / 2

    def __call__(self, actions: NDArray[Any]) -> NDArray[Any]:
        """Decode a batch: `[B]` indices, or `[B, size]` numbers."""
        space = self._space
        if isinstance(space, Discrete):
            return (actions + space.start).astype(space.dtype)  # type: ignore[no-any-return]
        values = self._centre + self._radius * actions.reshape(-1, *space.shape)
        if not np.issubdtype(space.dtype, np.floating):
            values = values.round()
        return values.clip(space.low, space.high).astype(space.dtype)  # type: ignore[no-any-return]
