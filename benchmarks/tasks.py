"""Small tasks, each of which needs one thing of a method."""

import time
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple


class Simulation(gym.Env):
    """So that `resume` may replay an open episode."""

    metadata: ClassVar = {"simulation": True}


class Corridor(Simulation):
    """The right end pays 1. With `near_reward`, the left end pays that and ends the episode."""

    def __init__(
        self, cells: int = 10, limit: int = 20, near_reward: float = 0.0, idle_actions: int = 0
    ) -> None:
        self.observation_space, self.action_space = Discrete(cells), Discrete(2 + idle_actions)
        self.ends, self.limit = {0: near_reward, cells - 1: 1.0}, limit

    def reset(self, *, seed=None, options=None):
        self.cell, self.steps = 1, 0
        return self.cell, {}

    def step(self, action):
        self.cell = max(0, self.cell + {0: -1, 1: 1}.get(action, 0))
        self.steps += 1
        reward = self.ends.get(self.cell, 0.0)
        return self.cell, reward, reward > 0, self.steps == self.limit, {}


class Ladder(Simulation):
    """A climb, drawn as an image. On each rung one action goes up, and the other to the foot.

    Only the top pays, and random play gets there once in 2 ** (rungs - 1) tries.
    """

    action_space = Discrete(2)

    def __init__(self, rungs: int = 30, limit: int = 60, as_image: bool = True) -> None:
        self.rungs, self.limit, self.as_image = rungs, limit, as_image
        self.observation_space = Box(0, 255, (42, 42), np.uint8) if as_image else Discrete(rungs)
        self.ways_up = np.random.default_rng(0).integers(2, size=rungs)

    def reset(self, *, seed=None, options=None):
        self.rung = self.steps = 0
        return self._draw(), {}

    def step(self, action):
        self.rung = self.rung + 1 if action == self.ways_up[self.rung] else 0
        self.steps += 1
        at_top = self.rung == self.rungs - 1
        return self._draw(), float(at_top), at_top, self.steps == self.limit, {"rung": self.rung}

    def _draw(self):
        image, (row, column) = np.zeros((42, 42), np.uint8), divmod(self.rung, 6)
        image[7 * row : 7 * row + 7, 7 * column : 7 * column + 7] = 255
        return image if self.as_image else self.rung


class Maze(Simulation):
    """Only the goal pays."""

    ROWS = ("S#...", ".#.#.", ".#.#.", "...#.", "##.#G")
    observation_space = Discrete(25)
    action_space = Discrete(4)

    def reset(self, *, seed=None, options=None):
        self.row = self.column = self.steps = 0
        return 0, {}

    def step(self, action):
        down, right = ((0, 1), (1, 0), (0, -1), (-1, 0))[action]
        row, column = min(max(self.row + down, 0), 4), min(max(self.column + right, 0), 4)
        if self.ROWS[row][column] != "#":
            self.row, self.column = row, column
        self.steps += 1
        is_there = self.ROWS[self.row][self.column] == "G"
        return 5 * self.row + self.column, float(is_there), is_there, self.steps == 200, {}


class ImageMaze(Maze):
    """Walls are grey, and the agent white."""

    observation_space = Box(0, 255, (20, 20), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset()
        return self._draw(), {}

    def step(self, action):
        _, *rest = super().step(action)
        return self._draw(), *rest

    def _draw(self):
        cells = np.uint8([[100 * (cell == "#") for cell in row] for row in self.ROWS])
        cells[self.row, self.column] = 255
        return cells.repeat(4, 0).repeat(4, 1)


class Catch(Simulation):
    """A ball falls for five steps, and a paddle moves left, stays or moves right. A catch pays 1.

    With `dial`, the action is a number, and each third of its range is one of those moves.
    """

    observation_space = Box(0, 255, (24, 20), np.uint8)

    def __init__(self, dial: bool = False) -> None:
        self.dial, self.action_space = dial, Box(-1, 1, (1,)) if dial else Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row, self.ball, self.paddle = 0, *self.np_random.integers(5, size=2).tolist()
        return self._draw(), {}

    def step(self, action):
        move = round(1.49 * float(action[0])) if self.dial else int(action) - 1
        self.row, self.paddle = self.row + 1, min(max(self.paddle + move, 0), 4)
        has_landed = self.row == 5
        return self._draw(), float(has_landed and self.ball == self.paddle), has_landed, False, {}

    def _draw(self):
        cells = np.zeros((6, 5), np.uint8)
        cells[self.row, self.ball] = cells[5, self.paddle] = 255
        return cells.repeat(4, 0).repeat(4, 1)


class Bullseye(Simulation):
    """One step, which pays minus the squared distance of the action from `centre`."""

    observation_space = Discrete(1)
    action_space = Box(-np.inf, np.inf, (2,))

    def __init__(self, centre: float = 10) -> None:
        self.centre = centre

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, -float(np.square(action - self.centre).sum()), True, False, {}


class NoisyChoice(Simulation):
    """Action 0 leads to eight gambles, each paying Normal(-0.1, 1). Any other ends with nothing."""

    observation_space = Discrete(2)
    action_space = Discrete(8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.gambles = False
        return 0, {"action_mask": np.arange(8) < 2}

    def step(self, action):
        if self.gambles:
            return 1, self.np_random.normal(-0.1), True, False, {"gambled": 1}
        self.gambles = action == 0
        return 1, 0.0, not self.gambles, False, {"gambled": 0}


class Recall(Simulation):
    """Shows one of two cues for one step, and pays 1 for naming it `delay` steps later."""

    observation_space = Box(-1, 1, (2,))
    action_space = Discrete(2)

    def __init__(self, delay: int = 10) -> None:
        self.delay = delay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = int(self.np_random.integers(2)), 0
        return np.array([2 * self.cue - 1, 0], np.float32), {}

    def step(self, action):
        asked = self.steps == self.delay
        self.steps += 1
        observation = np.array([0, self.steps == self.delay], np.float32)
        return observation, float(asked and action == self.cue), asked, False, {}


class Password(Simulation):
    """Pays 1 for the actions 0, 1, 1, 0, and shows nothing."""

    observation_space = Discrete(1)
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.typed = []
        return 0, {}

    def step(self, action):
        self.typed.append(action)
        return 0, float(self.typed == [0, 1, 1, 0]), len(self.typed) == 4, False, {}


class Sleeper(Recall):
    """Waits as a remote simulator would."""

    SECONDS = 0.02

    def step(self, action):
        time.sleep(self.SECONDS)
        return super().step(action)


def _image(cue: int) -> np.ndarray:
    image = np.zeros((40, 60, 3), np.uint8)
    image[:, 15 * cue : 15 * cue + 15, cue % 3] = 255
    return image


def _bits(cue: int) -> np.ndarray:
    return np.array([cue // 2, cue % 2], np.int8)


def _hot(cue: int) -> np.ndarray:
    return np.eye(4, dtype=np.float32)[cue]


# For each kind of space: an example, and its member that stands for each of four cues.
OBSERVATIONS: dict[str, Any] = {
    "vector": (Box(0, 1, (4,)), _hot),
    "large values": (Box(0, 2e5, (1,), np.float64), lambda cue: np.array([1e5 + 10.0 * cue])),
    "image": (Box(0, 255, (40, 60, 3), np.uint8), _image),
    "channels first": (
        Box(0, 255, (3, 40, 60), np.uint8),
        lambda c: _image(c).transpose(2, 0, 1),
    ),
    "discrete": (Discrete(4, start=-7), lambda cue: cue - 7),
    "multi-discrete": (MultiDiscrete([2, 3]), _bits),
    "multi-binary": (MultiBinary(2), _bits),
    "nested": (
        Dict(note=Text(5), inner=Tuple([Discrete(2), Dict(bit=Box(0, 1, ()))])),
        lambda cue: {"note": "hello", "inner": (cue // 2, {"bit": np.float32(cue % 2)})},
    ),
}
ACTIONS: dict[str, Any] = {
    "discrete": (Discrete(4, start=5), lambda cue: cue + 5),
    "multi-discrete": (MultiDiscrete([4, 3], start=[1, -1]), lambda cue: [cue + 1, cue % 3 - 1]),
    "multi-binary": (MultiBinary(2), _bits),
    "box": (
        Box(np.float32([0, -1]), np.float32([5, 1])),
        lambda cue: [1 + cue, 0.5 - cue % 2],
    ),
    "nested": (
        Dict(lever=Discrete(2), dials=Tuple([Box(-1, 1, (1,)), MultiBinary(1)])),
        lambda cue: {"lever": cue // 2, "dials": ([cue % 2 - 0.5], [cue % 2])},
    ),
}


class ReadOff(Simulation):
    """Ten steps, each with a new cue in plain sight. The right action earns 0.1.

    A continuous action earns less the further off it is. `masked` makes a wrong action illegal.
    """

    def __init__(self, sees: str = "vector", does: str = "discrete", masked: bool = False) -> None:
        self.observation_space, self.show = OBSERVATIONS[sees]
        self.action_space, self.answer = ACTIONS[does]
        self.masked = masked

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._next_cue()

    def step(self, action):
        assert action in self.action_space
        assert not self.masked or self.legal[action - self.action_space.start]
        reward = 0.1 * _closeness(self.action_space, action, self.answer(self.cue))
        self.steps += 1
        observation, info = self._next_cue()
        return observation, reward, False, self.steps == 10, info

    def _next_cue(self):
        self.cue, offset = self.np_random.integers((0, 1), 4).tolist()
        self.legal = np.arange(4) != (self.cue + offset) % 4
        return self.show(self.cue), {"action_mask": self.legal} if self.masked else {}


def _closeness(space, action, right) -> float:
    if isinstance(space, Dict | Tuple):
        keys = space.keys() if isinstance(space, Dict) else range(len(space))
        return float(np.prod([_closeness(space[key], action[key], right[key]) for key in keys]))
    if isinstance(space, Box):
        return max(0.0, 1 - 2 * float((np.abs(action - right) / (space.high - space.low)).mean()))
    return float(np.array_equal(action, right))


class Pendulums(gym.vector.VectorEnv):
    """Gymnasium's Pendulum-v1, as arrays."""

    metadata: ClassVar = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    single_observation_space = Box(np.float32([-1, -1, -8]), np.float32([1, 1, 8]))
    single_action_space = Box(-2, 2, (1,))

    def __init__(self, num_envs: int) -> None:
        self.num_envs = num_envs

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._angles = self.np_random.uniform(-np.pi, np.pi, self.num_envs)
        self._speeds, self._steps = self.np_random.uniform(-1, 1, self.num_envs), 0
        return self._show(), {}

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        torques, tilts = actions[:, 0], (self._angles + np.pi) % (2 * np.pi) - np.pi
        costs = tilts**2 + 0.1 * self._speeds**2 + 0.001 * torques**2
        self._speeds = (self._speeds + 0.75 * np.sin(self._angles) + 0.15 * torques).clip(-8, 8)
        self._angles, self._steps = self._angles + 0.05 * self._speeds, self._steps + 1
        seen, is_over = self._show(), self._steps == 200
        seen, info = (self.reset()[0], {"final_obs": seen}) if is_over else (seen, {})
        return seen, -costs, np.zeros(self.num_envs, bool), np.full(self.num_envs, is_over), info

    def _show(self) -> Any:
        return np.stack(
            [np.cos(self._angles), np.sin(self._angles), self._speeds], 1, dtype=np.float32
        )
