"""One small environment, in each form that a vector takes."""

from functools import partial
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv


class Relay(gym.Env):
    """Shows its episode's number and its step, and pays that step's number.

    Episodes last `length` steps, and end in turn for good and by a time limit. Given a place for a
    mask, one action of three is legal.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array"]}
    action_space = Discrete(3, start=1)

    def __init__(self, length=3, mask=None, render_mode=None):
        self.length, self.mask, self.render_mode, self.episode = length, mask, render_mode, 0
        self.observation_space = Box(0, 1e6, (2,))
        if mask == "observation":
            self.observation_space = Dict(seen=self.observation_space, action_mask=MultiBinary(3))
        if mask == "method":
            self.action_masks = self._legal
        self.steps, self.is_closed = 0, False

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.episode, self.steps = self.episode + 1, 0
        return self._show()

    def step(self, action):
        assert not self.is_closed
        assert self.steps < self.length
        assert self._legal()[action - 1] or not self.mask
        self.steps += 1
        (observation, info), is_over = self._show(), self.steps == self.length
        ends = is_over and self.episode % 2 == 1, is_over and self.episode % 2 == 0
        return observation, float(self.steps), *ends, info | {"lap": self.episode}

    def render(self):
        return np.full((20, 20, 3), 9 * self.steps, np.uint8)

    def close(self):
        self.is_closed = True

    def _legal(self):
        return (np.arange(3) == (self.episode + self.steps) % 3).astype(np.int8)

    def _show(self):
        seen = np.float32([self.episode, self.steps])
        if self.mask == "observation":
            return {"seen": seen, "action_mask": self._legal()}, {}
        return seen, {"action_mask": self._legal()} if self.mask == "info" else {}


def relays(num_envs, kind="NextStep", mask=None, render_mode=None):
    """The nth has episodes of n + 2 steps."""
    makers = [partial(Relay, 2 + n, mask, render_mode) for n in range(num_envs)]
    if kind == "sb3":
        from stable_baselines3.common.vec_env import DummyVecEnv

        return DummyVecEnv(makers)
    if kind == "async":
        return AsyncVectorEnv(makers, context="fork")
    return SyncVectorEnv(makers, copy=False, autoreset_mode=kind)


class Simulator(VectorEnv):
    """Arrays throughout. It counts to 3, resets within the step, and reuses its buffer."""

    num_envs, single_action_space, single_observation_space = 4, Box(-1, 1, (1,)), Box(0, 9, (1,))

    def __init__(self, says_mode=True, gives_finals=True, fault=None):
        self.metadata = {"autoreset_mode": AutoresetMode.SAME_STEP} if says_mode else {}
        self.gives_finals, self.fault, self.steps = gives_finals, fault, 0

    def reset(self, *, seed=None, options=None):
        self.counts = np.zeros((4, 1), np.float32)
        return self.counts, {}

    def step(self, actions):
        assert actions.shape == (4, 1)
        self.counts += 1
        self.steps += 1
        ended, rewards = self.counts[:, 0] == 3, np.ones(4)
        info = {"final_obs": self.counts.copy()} if self.gives_finals else {}
        self.counts[ended] = 0
        if self.steps == 5 and self.fault:
            self.fault(self.counts, rewards)
        return self.counts, rewards, np.zeros(4, bool), ended, info
