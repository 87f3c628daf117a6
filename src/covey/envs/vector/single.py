"""One environment of a vector, as a plain Gymnasium environment."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, Tuple
from gymnasium.vector import VectorEnv

from covey.envs.games.game import Game
from covey.envs.games.random_play import OneSeat
from covey.envs.vector.autoreset import Vector
from covey.spaces import MASK, Observations, Spaces
from covey.spaces.observations import Field


def as_single(env: Any) -> gym.Env[Any, Any]:
    if isinstance(env, Game):
        return OneSeat(env)
    return OneOfVector(env) if isinstance(env, VectorEnv) else env


def spaces_of(env: Any) -> Spaces:
    """Of a single environment, or of each in a vector."""
    if isinstance(env, VectorEnv):
        return Spaces(env.single_observation_space, env.single_action_space)
    return Spaces(env.observation_space, env.action_space)


class OneOfVector(gym.Env[Any, Any]):
    """Each `reset` starts the whole vector again, and picks the environment to play at random.

    So long episodes come as often as short ones. The others take their first legal actions.
    """

    def __init__(self, inner: VectorEnv[Any, Any, Any]) -> None:
        self.inner, self.metadata, self.spec = inner, inner.metadata, inner.spec
        self.observation_space = inner.single_observation_space
        self.action_space = inner.single_action_space
        self.vector = Vector(inner, spaces_of(inner))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.vector.reset(seed and seed // 2)
        self._row = int(self.np_random.integers(self.vector.width))
        return self._shown(self.vector.observations, self._row)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        vector, row = self.vector, self._row
        actions = vector.decode.batch(vector.idle_actions())
        _put(actions, row, action)
        step = vector.step(actions)
        ended = step.terminated | step.truncated
        if ended[row]:
            observation, info = self._shown(step.final_observations, ended[:row].sum())
        else:
            observation, info = self._shown(vector.observations, row)
        terminated, truncated = bool(step.terminated[row]), bool(step.truncated[row])
        return observation, float(vector.rewards[row]), terminated, truncated, info

    def render(self) -> Any:
        frames: Any = self.inner.render()
        has_each = isinstance(frames, list | tuple) or np.ndim(frames) == 4
        return frames[self._row] if has_each else frames

    def close(self) -> None:
        self.inner.close()

    def _shown(self, batch: Observations, row: int) -> tuple[Any, dict[str, Any]]:
        def nested(space: gym.Space[Any], *path: str | int) -> Any:
            if isinstance(space, Dict):
                return {key: nested(child, *path, key) for key, child in space.items()}
            if isinstance(space, Tuple):
                return tuple(nested(child, *path, index) for index, child in enumerate(space))
            rows = batch.get(Field(path, space).name)
            return None if rows is None else rows[row].astype(space.dtype)

        info = {MASK: batch[MASK][row].copy()} if self.vector.reader.has_seen_mask else {}
        return nested(self.observation_space), info


def _put(batch: Any, row: int, member: Any) -> None:
    if isinstance(batch, np.ndarray):
        batch[row] = member
        return
    for key in batch if isinstance(batch, dict) else range(len(batch)):
        _put(batch[key], row, member[key])
