"""A task whose one reward is too far away to stumble on, and a clumsy teacher for it.

python examples/errands.py errands.npz    # records 50 demonstrations
"""

import sys
from typing import ClassVar

import gymnasium as gym
import numpy as np

COMPASS = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
STOPS, LIMIT = 4, 150


class Errands(gym.Env):
    """Visit four places in order. Only finishing pays, and sooner pays more."""

    metadata: ClassVar = {"simulation": True}

    def __init__(self, continuous=False):
        self.observation_space = gym.spaces.Box(-2, 2, (3,))
        self.action_space = gym.spaces.Box(-1, 1, (2,)) if continuous else gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, *self.stops = self.np_random.uniform(-1, 1, (1 + STOPS, 2))
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        move = action if np.ndim(action) else COMPASS[action]
        self.place, self.steps = (self.place + 0.1 * move).clip(-1, 1), self.steps + 1
        if np.abs(self.stops[0] - self.place).max() < 0.08:
            del self.stops[0]
        reward = 0.0 if self.stops else 1 - self.steps / LIMIT / 2
        return self.observe(), reward, not self.stops, self.steps == LIMIT, {}

    def observe(self):
        """The way to the next stop, and the share that are left."""
        way = self.stops[0] - self.place if self.stops else (0, 0)
        return np.array([*way, len(self.stops) / STOPS], np.float32)


def teach(env, observation):
    """It heads the right way, but for three steps in ten."""
    way = observation[:2]
    if env.np_random.random() < 0.3:
        way = env.np_random.normal(size=2)
    return (10 * way).clip(-1, 1) if env.action_space.shape else (COMPASS @ way).argmax()


def record(file, env, episodes=50):
    steps = []
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        terminated = truncated = False
        while not (terminated or truncated):
            action = teach(env, observation)
            following, reward, terminated, truncated, _ = env.step(action)
            steps.append((observation, action, reward, terminated, truncated))
            observation = following
    names = ("observations", "actions", "rewards", "terminations", "truncations")
    np.savez(file, **dict(zip(names, map(np.array, zip(*steps, strict=True)), strict=True)))


if __name__ == "__main__":
    record(sys.argv[1], Errands())
