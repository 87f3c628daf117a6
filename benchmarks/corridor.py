"""A task on which a policy that settles early is wrong."""

from typing import Any

import gymnasium as gym
from gymnasium.spaces import Discrete


class Corridor(gym.Env[int, int]):
    """Ten cells, starting in the second. The left end pays 0.1 and the right end 1."""

    observation_space = Discrete(10)
    action_space = Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        self.cell, self.steps = 1, 0
        return self.cell, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        self.cell += 1 if action else -1
        self.steps += 1
        reward = {0: 0.1, 9: 1.0}.get(self.cell, 0.0)
        return self.cell, reward, reward > 0, self.steps == 20, {}
