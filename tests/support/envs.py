"""Tiny environments, each built to show one thing."""

import copy
import os
import subprocess
import threading
import time
from pathlib import Path
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Discrete

from covey.spaces.actions import ActionDecoder


class Counter(gym.Env):
    """Shows and pays its step count, from a buffer that it reuses."""

    metadata: ClassVar = {"simulation": True}
    observation_space = Box(0, 1000, (1,))
    action_space = Discrete(2)

    def __init__(self, length=3, terminates=False):
        self.length, self.terminates = length, terminates
        self.count = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count[0] = 0
        return self.count, {}

    def step(self, action):
        self.count += 1
        over = bool(self.count[0] == self.length)
        terminated = over and self.terminates
        return self.count, float(self.count[0]), terminated, over and not terminated, {}


class Tangled(Counter):
    """Refers to itself once it has been played."""

    itself = None

    def step(self, action):
        self.itself = self
        return super().step(action)

    def __del__(self):
        if self.itself:
            os.write(2, b"A played environment is finalised\n")


class Cue(gym.Env):
    """One step: pays 1 for the action that `show` makes visible in the observation."""

    action_space = Discrete(2, start=5)

    def __init__(self, space=None, show=None):
        self.observation_space = space or Box(0, 1, (1,))
        self.show = show or (lambda cue: np.array([cue], np.float32))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return self.show(self.cue), {}

    def step(self, action):
        assert action in self.action_space
        return self.show(self.cue), float(action - 5 == self.cue), True, False, {}


class Aim(gym.Env):
    """One step: pays for being near (4, -0.5), in a box with unequal bounds."""

    observation_space = Box(0, 1, (1,))
    action_space = Box(np.array([0, -1], np.float32), np.array([5, 1], np.float32))

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space
        return np.zeros(1, np.float32), -float(np.abs(action - [4, -0.5]).sum()), True, False, {}


class Faulty(Counter):
    """Goes wrong at its 50th step, in the way named. With `only`, just that copy does.

    With `once`, no copy in any process does after the first.
    """

    def __init__(self, fault="raise", only=None, once=False, env_index=0):
        super().__init__()
        self.fault = fault if only in (None, env_index) else None
        self.steps, self.once = 0, once

    def step(self, action):
        observation, reward, *rest = super().step(action)
        self.steps += 1
        if self.steps == 50 and self.fault and (not self.once or first_time()):
            match self.fault:
                case "raise":
                    raise ZeroDivisionError("the reactor melted")
                case "exit":
                    os._exit(0)
                case "crash":
                    os.abort()
                case "hang":
                    time.sleep(3600)
                case "nan-reward":
                    reward = float("nan")
                case "nan-observation":
                    observation = np.array([np.nan], np.float32)
        return observation, reward, *rest


def first_time():
    """True once in a test, whichever process asks."""
    try:
        Path("it-has-happened").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


class Awkward(Counter):
    """Holds things that cannot be pickled, returns them in `info`, and prints."""

    def __init__(self):
        super().__init__()
        self.baggage = {"lock": threading.Lock(), "function": lambda: None}
        print("chatter from the environment")

    def step(self, action):
        return *super().step(action)[:4], self.baggage


class Witness(Counter):
    """Writes down the process and thread count that it is stepped under. Waits for its twin."""

    def __init__(self, folder, env_index):
        super().__init__()
        self.file = Path(folder) / f"witness-{env_index}"

    def step(self, action):
        import torch

        if not self.file.exists():
            self.file.write_text(f"{os.getpid()} {torch.get_num_threads()}")
        while len(list(self.file.parent.glob("witness-*"))) < 2:
            time.sleep(0.01)
        time.sleep(0.001)
        return super().step(action)


class Simulator(Counter):
    """Starts a program of its own, and then sticks in native code that holds the GIL."""

    def step(self, action):
        self.program = subprocess.Popen(["sleep", "600"])
        Path("stuck").touch()
        sum(range(10**15))


class Lamp(Cue):
    """`Cue`, shown as the lit half of a colour image."""

    def __init__(self, side=16):
        def show(cue):
            image = np.zeros((side, side, 3), np.uint8)
            image[:, cue * side // 2 : (cue + 1) * side // 2] = 255
            return image

        super().__init__(Box(0, 255, (side, side, 3), np.uint8), show)


def stacked_lamp(side=16):
    return gym.wrappers.FrameStackObservation(Lamp(side), 2)


class Jolt(gym.Env):
    """Pays 0.1 for matching a cue, ten times an episode. Each copy's step `at` pays `stray`.

    `size` multiplies the observation and `pay` the reward. With `glitch`, that step shows it.
    """

    observation_space = Box(-np.inf, np.inf, (1,))

    def __init__(self, stray=0.0, at=50, size=1.0, pay=1.0, dial=False, glitch=None):
        self.stray, self.at, self.size, self.pay, self.glitch = stray, at, size, pay, glitch
        self.action_space, self.total = Box(-1, 1, (1,)) if dial else Discrete(2), 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._next_cue(), {}

    def step(self, action):
        reward = 0.1 * self.pay * ((np.sum(action) > 0) == self.cue)
        self.steps, self.total = self.steps + 1, self.total + 1
        if self.total == self.at and self.stray:
            reward = self.stray
        return self._next_cue(), reward, False, self.steps == 10, {}

    def _next_cue(self):
        self.cue = int(self.np_random.integers(2))
        is_glitch = self.glitch and self.total == self.at
        return np.float32([self.glitch if is_glitch else self.size * (1 + self.cue)])


class Cart(gym.Env):
    """A mass on a spring, pushed by `joints` numbers or by one of two choices.

    It `pays` for being near the middle, for its speed, or never. Leaving the track `falls`.
    """

    metadata: ClassVar = {"simulation": True}

    def __init__(self, joints=0, pays="near", shows=(0, 1), limit=100, falls=False, seconds=0):
        self.observation_space = Box(-np.inf, np.inf, (len(shows),))
        self.action_space = Box(-1, 1, (joints,)) if joints else Discrete(2)
        self.pays, self.shows, self.limit = pays, list(shows), limit
        self.falls, self.seconds = falls, seconds

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.normal(size=2).astype(np.float32), 0
        return self.state[self.shows], {}

    def step(self, action):
        if self.seconds:
            time.sleep(self.seconds)
        place, speed = self.state.tolist()
        push = float(action[0]) if np.ndim(action) else 2 * action - 1
        self.state = np.float32([place + speed / 10, 0.98 * speed + (push - place) / 10])
        self.steps += 1
        reward = {"near": -abs(place), "speed": speed, "never": 0.0}[self.pays]
        has_fallen = self.falls and abs(place) > 1.5
        return self.state[self.shows], reward, has_fallen, self.steps == self.limit, {}


class Noise(gym.Env):
    """Shows samples of any space, and any mask in `info`. `ending` is a step's chance of that."""

    def __init__(self, observations, actions, masked=False, ending=0):
        self.observation_space, self.action_space = copy.deepcopy(observations), actions
        self.masked, self.ending = masked, ending

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        self.steps = 0
        return self._show()

    def step(self, action):
        assert action in self.action_space
        self.steps += 1
        observation, info = self._show()
        ends = bool(self.ending) and self.np_random.random() < self.ending
        return observation, self.np_random.normal(), ends, self.steps == 15, info

    def _show(self):
        observation = self.observation_space.sample()
        if isinstance(observation, dict) and "action_mask" in observation:
            mask = observation["action_mask"]
            (mask["gear"] if isinstance(mask, dict) else mask)[self.steps % 3] = 1
        if not self.masked:
            return observation, {}
        mask = self.np_random.random(sum(ActionDecoder(self.action_space).choices)) < 0.5
        mask[self.steps % 3] = True
        return observation, {"action_mask": mask}
