"""`Envs` made of Gymnasium environments, stepped in turn."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.interfaces import Episode, Step
from covey.seeding import Stream, derive_seed
from covey.spaces import ActionDecoder, ObservationReader, Observations

ENDS_RETURN = "covey.ends_return"
"""An `info` key: this step counts as a termination for learning, though the episode goes on."""


@dataclass
class _Slot:
    env: gym.Env[Any, Any]
    index: int
    episodes: int = 0
    score: float = 0.0
    length: int = 0


class EnvBatch:
    """`indices` number the environments across the run, and with `seed` fix every episode."""

    def __init__(
        self, make_env: Callable[[int], gym.Env[Any, Any]], indices: range, seed: int
    ) -> None:
        self._seed = seed
        self._slots = [_Slot(make_env(index), index) for index in indices]
        example = self._slots[0].env
        self._reader = ObservationReader(example.observation_space)
        self._decode = ActionDecoder(example.action_space)
        # Seeding an Atari emulator reloads its ROM, which costs as much as hundreds of steps.
        self._seed_once = hasattr(example.unwrapped, "ale")
        self.observations = self._reader.allocate(len(indices))
        for row in range(len(indices)):
            self._reset(row)
        _require_finite(self.observations)

    def step(self, actions: NDArray[Any]) -> Step:
        size = len(self._slots)
        step = Step(np.zeros(size, np.float32), np.zeros(size, bool), np.zeros(size, bool), [], [])
        for row, (slot, action) in enumerate(zip(self._slots, self._decode(actions), strict=True)):
            observation, reward, terminated, truncated, info = slot.env.step(action)
            self._reader.write(observation, self.observations, row)
            reward = float(reward)
            if not math.isfinite(reward):
                raise FloatingPointError(f"The environment returned a reward of {reward}.")
            step.rewards[row] = reward
            slot.score += reward
            slot.length += 1

            learning_ends = terminated or info.get(ENDS_RETURN, False)
            if learning_ends or truncated:
                step.terminated[row], step.truncated[row] = learning_ends, truncated
                final = {name: rows[[row]] for name, rows in self.observations.items()}
                _require_finite(final)
                step.final_observations.append(final)
            if terminated or truncated:
                step.episodes.append(Episode(slot.index, slot.score, slot.length, not terminated))
                self._reset(row)
        _require_finite(self.observations)
        return step

    def close(self) -> None:
        for slot in self._slots:
            slot.env.close()

    def _reset(self, row: int) -> None:
        slot = self._slots[row]
        seed = None
        if slot.episodes == 0 or not self._seed_once:
            seed = derive_seed(self._seed, Stream.EPISODES, slot.index, slot.episodes)
        observation, _ = slot.env.reset(seed=seed)
        self._reader.write(observation, self.observations, row)
        slot.episodes += 1
        slot.score, slot.length = 0.0, 0


def _require_finite(observations: Observations) -> None:
    """One NaN would spoil the running statistics, and so every later input, for good."""
    for name, rows in observations.items():
        if rows.dtype == np.float32 and not np.isfinite(rows).all():
            raise FloatingPointError(f"The environment returned NaN or infinity in {name}.")
