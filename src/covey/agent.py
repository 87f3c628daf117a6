"""A trained agent that plays from raw observations."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from covey.envs.atari.rules import is_atari
from covey.envs.source import EnvLike, find_source, names_user_code
from covey.envs.task import make_plain_env
from covey.errors import InputError
from covey.runs.folder import RunFolder
from covey.runs.model_file import Model
from covey.spaces import ActionDecoder, ObservationReader, Observations, Spaces

if TYPE_CHECKING:
    from covey.envs.atari.frames import FrameStack


class Agent:
    """Plays one episode at a time. Get one from `covey.load`, or as `run.agent`."""

    def __init__(self, model: Model, env: EnvLike | None, env_args: Mapping[str, Any]) -> None:
        self._model, self._env, self._env_args = model, env, env_args
        self._reader = ObservationReader(model.raw_spaces.observation)
        self._decode = ActionDecoder(model.raw_spaces.action)
        self._rng = np.random.default_rng()
        self._frames: FrameStack | None = None
        if model.atari:
            from covey.envs.atari import frames  # Numba is slow to load

            self._frames = frames.FrameStack(model.raw_spaces.observation, model.atari)
        self.reset()

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self._model.raw_spaces.observation

    @property
    def action_space(self) -> gym.Space[Any]:
        return self._model.raw_spaces.action

    @property
    def deterministic(self) -> bool:
        """What `act` does unless told. On Atari it samples, which keeps a game from looping."""
        return self._model.atari is None

    def make_env(self) -> gym.Env[Any, Any]:
        """A plain Gymnasium environment, whose observations `act` takes as they come."""
        if self._env is None:
            raise InputError(
                f"This agent was trained on {self._model.env}, and a model file alone never "
                "imports code. If you trust it, name it yourself: --env, or env=... in Python."
            )
        source = find_source(self._env, self._env_args)
        env = make_plain_env(source, self._model.atari if is_atari(source) else None)
        if not _fits(Spaces(env.observation_space, env.action_space), self._model.raw_spaces):
            env.close()
            raise InputError(
                f"{source.name} has observations {env.observation_space} and actions "
                f"{env.action_space}, but the agent was trained on {self.observation_space} and "
                f"{self.action_space}. Use an environment like {self._model.env}."
            )
        return env

    def reset(self, seed: int | None = None) -> None:
        """Forget the episode so far. A `seed` makes sampled actions repeatable."""
        self._state = self._model.policy.initial_state(1)
        if self._frames:
            self._frames.clear()
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def act(
        self, observation: Any, deterministic: bool | None = None, mask: ArrayLike | None = None
    ) -> Any:
        """A member of the action space. `mask` is true for each discrete action that is legal."""
        if deterministic is None:
            deterministic = self.deterministic
        legal = None if mask is None else self._read_mask(mask)
        actions, self._state = self._model.policy.act(
            self._prepare(observation, self._frames),
            self._state,
            None if deterministic else self._rng,
            legal,
        )
        return self._decode(actions)[0]

    def value(self, observation: Any) -> float:
        """The critic's value of the observation that `act` would get next. Nothing is remembered.

        It is in the environment's reward units, unless training clipped the rewards.
        """
        batch = self._prepare(observation, copy.deepcopy(self._frames))
        with torch.inference_mode():
            rows = {name: torch.from_numpy(array).unsqueeze(0) for name, array in batch.items()}
            return float(self._model.policy(rows).values)

    def fork(self) -> "Agent":
        """Another agent on the same weights, at the start of an episode of its own."""
        return Agent(self._model, self._env, self._env_args)

    def __repr__(self) -> str:
        model = self._model
        return f"<covey.Agent: {model.method} on {model.env}, {model.step:,} steps>"

    def _prepare(self, observation: Any, frames: "FrameStack | None") -> Observations:
        batch = self._reader.allocate(1)
        self._reader.write(observation, batch, 0)
        return batch if frames is None else {"obs": frames.push_rgb(batch["obs"][0])[None]}

    def _read_mask(self, mask: ArrayLike) -> torch.Tensor:
        legal, space = np.array(mask, bool), self.action_space
        if not isinstance(space, Discrete) or legal.shape != (space.n,) or not legal.any():
            raise InputError(
                f"A mask needs Discrete actions, one entry for each and at least one true. "
                f"The actions are {space} and the mask is {legal.tolist()}."
            )
        return torch.from_numpy(legal)


def load(
    path: str | os.PathLike[str],
    *,
    best: bool = False,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
) -> Agent:
    """Load the agent in a run folder or a model file. No environment is built.

    Args:
        path: A run folder, or a `.safetensors` model file.
        best: Take the run's best agent, not its latest.
        env: What `Agent.make_env` builds, in place of the run's own environment. A model file
            alone needs this if its environment is user code.
        env_args: Arguments for the environment, laid over the run's own unless `env` is another.
    """
    path = Path(path)
    is_run = path.is_dir()
    file = RunFolder(path).agent(best) if is_run else path
    if not file.is_file():
        raise InputError(f"There is no agent at {file}. Give a run folder or a model file.")
    if best and not is_run:
        raise InputError(f"--best chooses within a run folder, but {path} is a file. Leave it out.")
    model = Model.load(file)

    if env is None and (is_run or not names_user_code(model.env)):
        env = model.env
    saved_args = model.env_args if _is_same_env(env, model.env) else {}
    return Agent(model, env, {**saved_args, **(env_args or {})})


def _is_same_env(env: EnvLike | None, saved: str) -> bool:
    """By the last part of the name alone, since files move and a class has many names."""
    name = env if isinstance(env, str) else getattr(env, "__name__", "")
    return name.rpartition(":")[2].strip("<>") == saved.rpartition(":")[2].strip("<>")


def _fits(offered: Spaces, trained: Spaces) -> bool:
    def layout(spaces: Spaces) -> object:
        fields = ObservationReader(spaces.observation).fields
        return [(f.name, f.space if f.is_categorical else f.shape) for f in fields], spaces.action

    return layout(offered) == layout(trained)
