"""A PettingZoo game for two unlike agents, who must agree on what their words mean."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

DOORS, WORDS = 3, 4


class Signal(ParallelEnv):
    """The scout sees which door is right, and says a word. The runner hears it, and picks one."""

    metadata: ClassVar = {"name": "signal", "simulation": True}
    possible_agents: ClassVar = ["scout", "runner"]

    def observation_space(self, agent):
        return gym.spaces.Discrete(DOORS if agent == "scout" else WORDS)

    def action_space(self, agent):
        return gym.spaces.Discrete(WORDS if agent == "scout" else DOORS)

    def reset(self, seed=None, options=None):
        self.door, self.agents = np.random.default_rng(seed).integers(DOORS), ["scout"]
        return {"scout": self.door}, {"scout": {}}

    def step(self, actions):
        is_over = "runner" in actions  # who joins once the scout has spoken
        self.agents = [] if is_over else ["scout", "runner"]
        observations = {"scout": self.door, "runner": actions["scout"]}
        reward = float(is_over and actions["runner"] == self.door)
        outcome = (dict.fromkeys(observations, value) for value in (reward, is_over, False, {}))
        return observations, *outcome
