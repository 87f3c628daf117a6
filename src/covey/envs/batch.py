"""`Envs` made of Gymnasium environments, stepped in turn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.interfaces import Episode, Step
from covey.seeding import Stream, derive_seed
from covey.spaces import (
    MASK,
    ActionDecoder,
    MaskFinder,
    MaskReader,
    ObservationReader,
    Observations,
)

ENDS_RETURN = "covey.ends_return"
"""An `info` key: this step counts as a termination for learning, though the episode goes on."""

_LONGEST_INFO_TEXT = 200


@dataclass
class _Slot:
    env: gym.Env[Any, Any]
    index: int
    find_mask: MaskFinder
    is_masked: bool = False
    episodes: int = 0
    score: float = 0.0
    length: int = 0


class EnvBatch:
    """`indices` number the environments across the run, and with `seed` fix every episode."""

    def __init__(
        self,
        make_env: Callable[[int], gym.Env[Any, Any]],
        indices: range,
        seed: int,
        log_info: Sequence[str] = (),
    ) -> None:
        self._seed, self._log_info = seed, log_info
        envs = [make_env(index) for index in indices]
        self._slots = [_Slot(env, i, MaskFinder(env)) for env, i in zip(envs, indices, strict=True)]
        example = self._slots[0].env
        self._reader = ObservationReader(example.observation_space)
        self._decode = ActionDecoder(example.action_space)
        # Seeding an Atari emulator reloads its ROM, which costs as much as hundreds of steps.
        self._seed_once = hasattr(example.unwrapped, "ale")
        self.observations = self._reader.allocate(len(indices))
        self._read_mask = MaskReader(example.action_space)
        if self._read_mask.size:
            self.observations[MASK] = np.ones((len(indices), self._read_mask.size), bool)
        for row in range(len(indices)):
            self._reset(row)
        _require_finite(self.observations)

    def step(self, actions: NDArray[Any]) -> Step:
        size = len(self._slots)
        terminations, truncations, resets = np.zeros((3, size), bool)
        step = Step(np.zeros(size, np.float32), terminations, truncations, resets, [], [])
        for row, (slot, action) in enumerate(zip(self._slots, self._decode(actions), strict=True)):
            observation, reward, terminated, truncated, info = slot.env.step(action)
            self._write(row, observation, info, ended=terminated or truncated)
            reward = read_reward(reward)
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
                logged = tuple(_plain(info.get(name)) for name in self._log_info)
                episode = Episode(slot.index, slot.score, slot.length, not terminated, logged)
                step.episodes.append(episode)
                step.reset[row] = True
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
        self._write(row, *slot.env.reset(seed=seed))
        slot.episodes += 1
        slot.score, slot.length = 0.0, 0

    def _write(self, row: int, observation: Any, info: dict[str, Any], ended: bool = False) -> None:
        self._reader.write(observation, self.observations, row)
        slot = self._slots[row]
        mask = slot.find_mask(observation, info) if self._read_mask.size else None
        if mask is not None or slot.is_masked:
            self.observations[MASK][row] = True if mask is None else self._read_mask(mask, ended)
            slot.is_masked = mask is not None


def read_reward(reward: Any) -> float:
    """A number, though it may come as an array of one."""
    return float(reward.item() if isinstance(reward, np.ndarray) else reward)


def _plain(value: Any) -> float | str | None:
    """An `info` field as a number or short text, which can go to another process and a table."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    if value is None or type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    return str(value)[:_LONGEST_INFO_TEXT]


def _require_finite(observations: Observations) -> None:
    """One NaN would spoil the running statistics, and so every later input, for good."""
    for name, rows in observations.items():
        if rows.dtype == np.float32 and not np.isfinite(rows).all():
            raise FloatingPointError(f"The environment returned NaN or infinity in {name}.")
