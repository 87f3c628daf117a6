"""A goal-conditioned task: move a point to a place, with no reward for coming close."""

from typing import ClassVar

import gymnasium as gym
import numpy as np


class Reach(gym.Env):
    metadata: ClassVar = {"simulation": True}

    def __init__(self, tolerance=0.1):
        place = gym.spaces.Box(-1, 1, (3,))
        self.observation_space = gym.spaces.Dict(achieved_goal=place, desired_goal=place)
        self.action_space = gym.spaces.Box(-1, 1, (3,))
        self.tolerance = tolerance

    def compute_reward(self, achieved_goal, desired_goal, info):
        """For one pair of goals, or for a batch."""
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1)
        return (distance < self.tolerance) - 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal = self.np_random.uniform(-0.8, 0.8, (2, 3)).astype(np.float32)
        self.steps = 0
        return {"achieved_goal": self.place, "desired_goal": self.goal}, {}

    def step(self, action):
        self.place, self.steps = (self.place + 0.15 * action).clip(-1, 1), self.steps + 1
        reward = self.compute_reward(self.place, self.goal, {})
        observation = {"achieved_goal": self.place, "desired_goal": self.goal}
        return observation, reward, False, self.steps == 30, {"is_success": reward == 0}
