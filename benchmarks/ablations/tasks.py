"""Tasks in which one mechanism should matter."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete
from tasks import Ladder, Simulation

GAMMA = 0.99


def padded_cartpole() -> gym.Env:
    return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward + 10)


class Quiz(Simulation):
    """Shows one of eight cues at each of 200 steps, and pays 1/200 for naming it."""

    observation_space = action_space = Discrete(8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = self.np_random.integers(8), 0
        return self.cue, {}

    def step(self, action):
        reward, self.steps = (action == self.cue) / 200, self.steps + 1
        self.cue = self.np_random.integers(8)
        return self.cue, reward, False, self.steps == 200, {}


class Harvest(Simulation):
    """One step, paid by the weather that is shown. Of 64 actions, the first adds 0.1."""

    observation_space = Box(-1, 1, (4,))
    action_space = Discrete(64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.weather = self.np_random.uniform(-1, 1, 4).astype(np.float32)
        return self.weather, {}

    def step(self, action):
        reward = np.sin(3 * self.weather).mean() + 0.1 * (action == 0)
        return self.weather, float(reward), True, False, {}


class Dials(Simulation):
    """One step, which pays minus the squared distance of `count` dials from a shown pattern."""

    observation_space = Box(-1, 1, (2,))

    def __init__(self, count: int = 32) -> None:
        self.action_space = Box(-3, 3, (count,))
        self.patterns = np.random.default_rng(0).uniform(-1, 1, (count, 2))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.shown = self.np_random.uniform(-1, 1, 2).astype(np.float32)
        return self.shown, {}

    def step(self, action):
        cost = np.square(action - self.patterns @ self.shown).mean()
        return self.shown, -float(cost), True, False, {}


def bounded_dials() -> gym.Env:
    """It pays from 0 to 1, so that runs which diverge score alike."""
    return gym.wrappers.TransformReward(Dials(count=8), np.exp)


class Cliff(Simulation):
    """Three rows of six cells, with a cliff between the bottom corners. A fall costs 20 steps."""

    observation_space = Discrete(18)
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.row, self.column, self.steps = 2, 0, 0
        return 12, {}

    def step(self, action):
        down, right = ((0, 1), (1, 0), (0, -1), (-1, 0))[action]
        self.row, self.column = min(max(self.row + down, 0), 2), min(max(self.column + right, 0), 5)
        self.steps, is_over = self.steps + 1, self.row == 2 and self.column > 0
        fell = is_over and self.column < 5
        cell, reward = 6 * self.row + self.column, -20.0 if fell else -1.0
        return cell, reward, is_over, self.steps == 50, {"fell": int(fell)}


class Fork(Simulation):
    """The first action picks one of two lanes of 16 cells. A cue tells the one whose end pays."""

    CUES, CELLS = 8, 16
    observation_space = Discrete(CUES + 2 * CELLS)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(self.CUES)), 0
        return self.cue, {}

    def step(self, action):
        if self.steps == 0:
            self.is_right = action == self.cue % 2
        cell, self.steps = self.CUES + 2 * self.steps + self.is_right, self.steps + 1
        is_over = self.steps == self.CELLS
        return cell, float(is_over and self.is_right), is_over, False, {}


def start_error(agent) -> float:
    """The mean error in its values of that fork's cues."""
    return _error(agent, np.arange(Fork.CUES), GAMMA ** (Fork.CELLS - 1))


class BlindCliffwalk(Ladder):
    """Twelve steps up, and a wrong action ends the episode (Schaul et al. 2016)."""

    def __init__(self) -> None:
        super().__init__(rungs=13, as_image=False)

    def step(self, action):
        rung, reward, at_top, *rest = super().step(action)
        return rung, reward, at_top or rung == 0, *rest


def log_error(agent) -> float:
    """log10 of the mean error in its values of that walk's rungs, as the errors span decades."""
    rungs = np.arange(12)
    return float(np.log10(_error(agent, rungs, GAMMA ** (11 - rungs))))


def _error(agent, states: np.ndarray, true_values: np.ndarray | float) -> float:
    return float(np.abs(np.array([agent.value(state) for state in states]) - true_values).mean())


class Switches(Simulation):
    """An image of a lamp and one of four signs, whose own action flips the lamp and seldom pays."""

    observation_space = Box(0, 255, (24, 24), np.uint8)
    action_space = Discrete(4)
    SIGNS = 255 * np.random.default_rng(0).integers(2, size=(4, 5, 5))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.is_lit, self.steps = False, 0
        return self._draw(), {}

    def step(self, action):
        is_right, self.steps = action == self.sign, self.steps + 1
        self.is_lit ^= is_right
        reward = float(is_right and self.np_random.random() < 0.02)
        return self._draw(), reward, False, self.steps == 100, {}

    def _draw(self):
        self.sign, row, column = self.np_random.integers((0, 14, 6), (4, 18, 14))
        image = np.zeros((24, 24), np.uint8)
        image[:12] = 255 * self.is_lit
        image[row : row + 5, column : column + 5] = self.SIGNS[self.sign]
        return image
