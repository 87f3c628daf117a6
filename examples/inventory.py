"""A shop that orders stock each week, against one year of recorded demand."""

from typing import ClassVar

import gymnasium as gym
import numpy as np

WEEKS, SHELF = 52, 20


class Shop(gym.Env):
    """It shows `next_demand`, which a real shop could not know. That is for the critic."""

    metadata: ClassVar = {"simulation": True}

    def __init__(self, year=2024):
        self.demand = np.random.default_rng(year).poisson(8, WEEKS + 1)  # in place of a file
        self.storage_cost = 0.3
        number = gym.spaces.Box(0, np.inf, (1,))
        self.observation_space = gym.spaces.Dict(stock=number, week=number, next_demand=number)
        self.action_space = gym.spaces.Discrete(SHELF)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.week, self.stock = 0, self.np_random.integers(SHELF)
        return self.observe(), {}

    def step(self, order):
        stock = min(SHELF, self.stock + order)
        sold = min(stock, self.demand[self.week])
        self.week, self.stock = self.week + 1, stock - sold
        profit = 2 * sold - order - self.storage_cost * self.stock
        return self.observe(), float(profit), self.week == WEEKS, False, {}

    def observe(self):
        facts = {"stock": self.stock, "week": self.week, "next_demand": self.demand[self.week]}
        return {name: np.array([value], np.float32) for name, value in facts.items()}
