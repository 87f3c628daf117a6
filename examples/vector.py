"""A vectorised simulator: many walkers on a line, each of which must get to the middle.

covey train examples/vector.py:Walkers --env-arg num_envs=256
"""

from typing import Any, ClassVar

import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, VectorEnv


class Walkers(VectorEnv):
    metadata: ClassVar = {"autoreset_mode": AutoresetMode.SAME_STEP}
    single_observation_space = Box(-60, 60, (1,))
    single_action_space = Discrete(2)

    def __init__(self, num_envs: int) -> None:
        self.num_envs = num_envs

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.places, self.steps = self._starts(), np.zeros(self.num_envs, int)
        return self.places[:, None], {}

    def step(self, actions: np.ndarray) -> tuple[Any, Any, Any, Any, dict]:
        arrived_at, self.steps = self.places + 2 * actions - 1, self.steps + 1
        terminated, truncated = arrived_at == 0, self.steps == 50
        ended = terminated | truncated
        self.places = np.where(ended, self._starts(), arrived_at)
        self.steps[ended] = 0
        rewards, info = np.full(self.num_envs, -1.0), {"final_obs": arrived_at[:, None]}
        return self.places[:, None], rewards, terminated, truncated, info

    def _starts(self) -> np.ndarray:
        sides = self.np_random.choice([-1, 1], self.num_envs)
        return sides * self.np_random.integers(1, 11, self.num_envs)
