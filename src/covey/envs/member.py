"""One environment of a batch, and its open episode."""

import math
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.interfaces import Clonable, NotRestorable
from covey.errors import InputError
from covey.spaces import (
    MASK,
    ActionDecoder,
    MaskFinder,
    MaskReader,
    ObservationReader,
    Observations,
)
from covey.utils.heartbeat import Hung, heartbeat
from covey.utils.seeding import Stream, derive_seed

LARGEST_REWARD = float(np.finfo(np.float32).max)


class BatchMember:
    """Writes what its environment shows into one row of `observations`, which the batch owns."""

    def __init__(
        self, make_env: Callable[[int], gym.Env[Any, Any]], index: int, seed: int, same_starts: bool
    ) -> None:
        self.index, self.seed, self._make_env = index, seed, make_env
        self._seeded_as = 0 if same_starts else index
        self.episodes = self.length = 0
        self.score = 0.0
        self.build()
        self.reader = ObservationReader(self.env.observation_space)
        self.read_mask = MaskReader(self.env.action_space)

    def show_in(self, observations: Observations, row: int) -> None:
        self._observations, self._row = observations, row
        self._place = next(iter(observations.values()))[row, ...]

    def build(self) -> None:
        self.env = self._make_env(self.index)
        self._find_mask = MaskFinder(self.env)
        self._needs_seed = self._is_masked = True
        self._seeds_once = is_slow_to_seed(self.env)
        self._plain_shape: tuple[int, ...] | None = None
        """Of an observation that needs no check, while no mask has to be looked for."""
        heartbeat.beat(starting=True)

    @heartbeat.interruptible
    def rebuild(self) -> None:
        with suppress(Exception, Hung):  # it has failed already
            self.env.close()
        self.build()

    @heartbeat.interruptible
    def reset(self) -> None:
        seed = None
        if self._needs_seed:
            seed = derive_seed(self.seed, Stream.EPISODES, self._seeded_as, self.episodes)
        self.episodes += 1
        self.score, self.length = 0.0, 0
        self._write(*self.env.reset(seed=seed))
        self._needs_seed = not self._seeds_once
        self.require_finite()
        heartbeat.beat(starting=True)

    @heartbeat.interruptible
    def step(self, action: Any) -> tuple[float, bool, bool, dict[str, Any]]:
        """This runs for every step of every environment, so the usual case calls nothing more."""
        observation, reward, terminated, truncated, info = self.env.step(action)
        if (
            type(observation) is np.ndarray
            and observation.shape == self._plain_shape
            and observation.dtype.kind == "f"
            and type(info) is dict
            and MASK not in info
        ):
            self._place[...] = observation
        else:
            self._write(observation, info, terminated or truncated)
        if type(reward) is not float:
            reward = read_reward(reward)
        if not abs(reward) <= LARGEST_REWARD:
            raise FloatingPointError(f"The environment returned a reward of {reward}.")
        self.score += reward
        self.length += 1
        heartbeat.beats += 1
        return reward, terminated, truncated, info

    def shown(self) -> Observations:
        """A copy of its row, as a batch of one."""
        return {name: rows[[self._row]] for name, rows in self._observations.items()}

    def require_finite(self) -> None:
        """One NaN would spoil the running statistics, and so every later input, for good."""
        for name, rows in self._observations.items():
            if rows.dtype == np.float32 and not np.isfinite(rows[self._row]).all():
                raise FloatingPointError(f"The environment returned NaN or infinity in {name}.")

    def snapshot(self, actions: NDArray[np.uint8]) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in ("seed", "episodes", "score", "length")}
        if isinstance(self.env, Clonable):
            return saved | {"shown": self.shown(), "clone": self.env.clone()}
        return saved | {"shown": self.shown(), "actions": actions}

    def restore(self, saved: Mapping[str, Any], dtype: np.dtype[Any], deadline: float) -> None:
        """Go back to the saved episode, whose actions were drawn as `dtype`."""
        self.seed, self.episodes, self._needs_seed = saved["seed"], saved["episodes"] - 1, True
        if isinstance(self.env, Clonable):
            self._write(self.env.restore(saved["clone"]), {})
            self.episodes, self._needs_seed = saved["episodes"], False
            self.score, self.length = saved["score"], saved["length"]
            return
        if getattr(getattr(self.env, "spec", None), "nondeterministic", False):
            raise NotRestorable("the environment is registered as nondeterministic")
        self._replay(np.frombuffer(saved["actions"], dtype), saved["length"], deadline)
        shown = self.shown()
        is_same = all(np.array_equal(shown[name], saved["shown"][name]) for name in shown)
        if not is_same or (self.score, self.length) != (saved["score"], saved["length"]):
            raise NotRestorable("the same seed and actions did not lead to the same observation")

    def skip(self, saved: Mapping[str, Any]) -> None:
        """Make the next `reset` start the episode after the saved one."""
        self.seed, self.episodes, self._needs_seed = saved["seed"], saved["episodes"], True

    def _replay(self, history: NDArray[Any], length: int, deadline: float) -> None:
        decode = ActionDecoder(self.env.action_space)
        if history.size != length * math.prod(decode.shape):
            raise NotRestorable("the episode was too long to record")
        self.reset()
        for drawn in history.reshape(length, 1, *decode.shape):
            if time.monotonic() > deadline:
                raise NotRestorable("replaying them took too long")
            _, terminated, truncated, _ = self.step(decode(drawn)[0])
            if terminated or truncated:
                raise NotRestorable("the same seed and actions ended the episode sooner")

    def _write(self, observation: Any, info: dict[str, Any], ended: bool = False) -> None:
        if type(info) is not dict:
            require_info(info)
        self.reader.write(observation, self._observations, self._row)
        mask = self._find_mask(observation, info) if self.read_mask.size else None
        is_plain = mask is None and not self._find_mask.ask
        self._plain_shape = self.reader.plain_shape if is_plain else None
        if self.read_mask.size and (mask is not None or self._is_masked):
            legal = True if mask is None else self.read_mask(mask, ended)
            self._observations[MASK][self._row] = legal
            self._is_masked = mask is not None


def is_slow_to_seed(env: gym.Env[Any, Any]) -> bool:
    """Seeding an Atari emulator reloads its ROM, which costs as much as hundreds of steps."""
    return hasattr(env.unwrapped, "ale")


def read_reward(reward: Any) -> float:
    """A number, though it may come as an array of one."""
    try:
        return float(reward.item() if isinstance(reward, np.ndarray) else reward)
    except (TypeError, ValueError):
        raise InputError(f"The reward is {reward!r}.", "Return one number.") from None


def require_info(info: Any) -> None:
    if not isinstance(info, Mapping):
        raise InputError(f"info is {info!r}.", "Return a dictionary, even an empty one.")
