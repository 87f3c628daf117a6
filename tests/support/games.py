"""PettingZoo environments whose every step is known."""

from typing import ClassVar

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec
from pettingzoo.utils.conversions import parallel_to_aec_wrapper

TICTACTOE = "pettingzoo.classic.tictactoe_v3:env"


class Relay(ParallelEnv):
    """Agent n is there from step n for three steps. It sees (n, step), and earns 10 n + step.

    The last is cut off by a time limit. Only the action that is the step's parity is legal.
    """

    metadata: ClassVar = {"name": "relay"}
    possible_agents: ClassVar = [0, 1, 2]
    render_mode, bonus = None, 0

    def __init__(self, fails_at=None):
        self.fails_at, self.steps_ever = fails_at, 0

    def observation_space(self, agent):
        return gym.spaces.Box(0, 9, (2,))

    def action_space(self, agent):
        return gym.spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.now, self.agents = 0, [0]
        return self.shown([0])

    def step(self, actions):
        self.steps_ever += 1
        if self.steps_ever == self.fails_at:
            raise RuntimeError("the baton was dropped")
        assert actions == dict.fromkeys(self.agents, self.now % 2)
        rewards = {agent: 10 * agent + self.now + self.bonus for agent in actions}
        self.now += 1
        self.agents = [agent for agent in self.possible_agents if 0 <= self.now - agent < 3]
        observations, infos = self.shown({*actions, *self.agents})
        ends = {agent: agent not in self.agents for agent in observations}
        terminations = {agent: ends[agent] and agent < 2 for agent in ends}
        truncations = {agent: ends[agent] and agent == 2 for agent in ends}
        return observations, dict.fromkeys(ends, 0) | rewards, terminations, truncations, infos

    def shown(self, agents):
        observations = {agent: np.array([agent, self.now], np.float32) for agent in agents}
        return observations, {agent: {"action_mask": np.eye(2)[self.now % 2]} for agent in agents}


class Auction(Relay):
    """One round of bids of 0 or 1. Each gains three times its lead over the mean bid."""

    def reset(self, seed=None, options=None):
        self.agents = list(self.possible_agents)
        return self.shown(self.agents)

    def step(self, actions):
        self.agents, mean = [], np.mean(list(actions.values()))
        rewards = {agent: 3 * (bid - mean) for agent, bid in actions.items()}
        return {}, rewards, dict.fromkeys(actions, True), {}, {}

    def shown(self, agents):
        return {agent: np.zeros(2, np.float32) for agent in agents}, {}


class UnevenAuction(Auction):
    """The last agent may bid higher, so it is a team of its own."""

    def action_space(self, agent):
        return gym.spaces.Discrete(2 + (agent == 2))


class Unreadable(Auction):
    def shown(self, agents):
        return super().shown(agents)[0] | {2: np.full(2, np.nan, np.float32)}, {}


class Vanishing(parallel_to_aec_wrapper):
    """It empties `agents` in place of ending them."""

    def __init__(self):
        super().__init__(Relay())

    def step(self, action):
        self.agents = []


def relay_in_turns():
    return parallel_to_aec(Relay())
