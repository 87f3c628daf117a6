"""A trained agent that plays from raw observations."""

import copy
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from covey.envs.atari.rules import is_atari
from covey.envs.atari.stock import make_stock_game
from covey.envs.fitting import in_order, require_fit
from covey.envs.source import EnvLike, EnvSource, find_source, names_user_code
from covey.envs.vector.single import as_single, spaces_of
from covey.errors import InputError
from covey.nets import Policy
from covey.nets.fastest import fastest_actor, is_dense
from covey.nets.policy import Actor, RewardListener
from covey.nets.q_policy import QPolicy
from covey.spaces import (
    MASK,
    ActionDecoder,
    MaskFinder,
    MaskReader,
    ObservationReader,
    Observations,
)
from covey.spaces.traces import Traces
from covey.storage.model_file import Model, never_imported, open_model

if TYPE_CHECKING:
    from covey.envs.atari.frames import FrameStack


_UNSAID: Any = ...
_FIND_MASK = MaskFinder()


class Agent:
    """Plays one episode at a time. Get one from `covey.load`, or as `run.agent`."""

    def __init__(
        self,
        model: Model,
        env: EnvLike | EnvSource | None,
        env_args: Mapping[str, Any],
        env_index: int = 0,
    ) -> None:
        self._model, self._env, self._env_args = model, env, env_args
        self._env_index = env_index
        self._read_mask = MaskReader(model.raw_spaces.action)
        self._reader = ObservationReader(model.raw_spaces.observation)
        self._decode = ActionDecoder(model.raw_spaces.action)
        self._rng = np.random.default_rng()
        self._is_listener = isinstance(model.policy, RewardListener)  # which is slow to ask
        self._may_compile = False
        """For evaluations alone: a user's first `act` must not wait for a compiler."""
        self._acting: tuple[Policy, Actor] | None = None
        self._traces = None
        if model.policy.settings.memory_traces:
            self._traces = Traces(model.raw_spaces.observation)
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
        """A plain Gymnasium environment, whose observations `act` takes as they come.

        Of a vector environment, it plays one at a time.
        """
        env = self._build_env(width=1)
        return in_order(as_single(env), self._model.raw_spaces)

    def reset(self, seed: int | None = None) -> None:
        """Forget the episode so far. A `seed` makes sampled actions repeatable."""
        self._state, self._awaits_reward = self._model.policy.initial_state(1), False
        self._memory: NDArray[np.float32] | None = None
        if self._frames:
            self._frames.clear()
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def act(self, observation: Any, deterministic: bool | None = None, mask: Any = _UNSAID) -> Any:
        """A member of the action space.

        `mask` is true for each discrete option that is legal. One in `observation["action_mask"]`
        is used without being passed. An agent that trained with any other needs it at every step,
        or None where the environment gives none.
        """
        if deterministic is None:
            deterministic = self.deterministic
        if self._awaits_reward:
            raise InputError(
                "This agent was trained with sees_reward.",
                "Call agent.hear(reward) after each step.",
            )
        batch = self._prepare(observation, mask, self._frames)
        if self._traces:
            self._memory = batch["obs"]
        actions, _, self._state = self._actor().act(
            batch, self._state, None if deterministic else self._rng
        )
        self._awaits_reward = self._model.policy.sees_reward
        return self._decode(actions)[0]

    def hear(self, reward: float) -> None:
        """Tell it the reward of its last action. Only `unreal` with `sees_reward` needs this."""
        self._awaits_reward = False
        if self._is_listener:
            policy: Any = self._model.policy
            self._state = policy.hear(self._state, torch.tensor([reward], dtype=torch.float32))

    def value(self, observation: Any, mask: Any = _UNSAID) -> float:
        """The value of the observation that `act` would get next. Nothing is remembered.

        That is the critic's, or under a value method the best action's. It is in the environment's
        reward units, unless training clipped the rewards.
        """
        if mask is _UNSAID and not isinstance(self._model.policy, QPolicy):
            mask = None  # a critic does not look at it
        with torch.inference_mode():
            return float(self._model.policy.value(self._preview(observation, mask), self._state))

    def fork(self) -> "Agent":
        """Another agent on the same weights, at the start of an episode of its own."""
        return Agent(self._model, self._env, self._env_args, self._env_index)

    def __repr__(self) -> str:
        model = self._model
        return f"<covey.Agent: {model.method} on {model.env}, {model.step:,} steps>"

    def _build_env(self, width: int) -> Any:
        """Single or vector. One whose factory takes a width gets that."""
        if self._env is None:
            raise never_imported(f"was trained on {self._model.env}", "env")
        source, model = find_source(self._env, self._env_args), self._model
        if model.atari and is_atari(source):
            env = make_stock_game(source, model.atari)
        else:
            env = source.make_checked(self._env_index, width)
        try:
            require_fit(source.name, spaces_of(env), model.raw_spaces, model.env)
        except InputError:
            env.close()
            raise
        return env

    def _actor(self) -> Actor:
        policy = self._model.policy
        if not self._may_compile:
            return policy
        if self._acting is None or self._acting[0] is not policy:
            self._acting = policy, fastest_actor(policy)() if is_dense(policy) else policy
        return self._acting[1]

    def _preview(self, observation: Any, mask: Any) -> dict[str, torch.Tensor]:
        """The [1, 1, ...] row that the policy would get next."""
        batch = self._prepare(observation, mask, copy.deepcopy(self._frames))
        return {name: torch.from_numpy(array).unsqueeze(0) for name, array in batch.items()}

    def _prepare(self, observation: Any, mask: Any, frames: "FrameStack | None") -> Observations:
        if (is_unsaid := mask is _UNSAID) or mask is None:
            mask = _FIND_MASK(observation, {}) if self._read_mask.size else None
        if is_unsaid and mask is None and self._model.is_masked:
            raise InputError(
                "This agent was trained with an action mask, and without one it would take illegal "
                'actions. Pass mask=info["action_mask"] or mask=env.action_masks().'
            )
        legal = {} if mask is None else {MASK: self._read_mask(mask)[None]}
        batch = self._reader.read_one(observation)
        if frames is not None:
            batch = {"obs": frames.push_rgb(batch["obs"][0])[None]}
        return (self._traces(batch, self._memory) if self._traces else batch) | legal


def load(
    path: str | os.PathLike[str],
    *,
    best: bool = False,
    env: EnvLike | None = None,
    env_args: Mapping[str, Any] | None = None,
    encoder: Any = None,
    method: Any = None,
) -> Agent:
    """Load the agent in a run folder or a model file. No environment is built.

    Args:
        path: A run folder, or a `.safetensors` model file.
        best: Take the run's best agent, not its latest.
        env: What `Agent.make_env` builds, in place of the run's own environment. A model file
            alone needs this if its environment is user code.
        env_args: Arguments for the environment, laid over the run's own unless `env` is another.
        encoder: The user's encoder that the agent was trained with. A model file alone needs
            this, and so does a run that was given the class itself.
        method: Likewise, for a user's method that has its own `Head`.
    """
    model = open_model(Path(path), best, encoder, method)
    if env is None and (Path(path).is_dir() or not names_user_code(model.env)):
        env = model.env
    saved_args = model.env_args if _is_same_env(env, model.env) else {}
    return Agent(model, env, {**saved_args, **(env_args or {})})


def _is_same_env(env: EnvLike | None, saved: str) -> bool:
    """By the last part of the name alone, since files move and a class has many names."""
    name = env if isinstance(env, str) else getattr(env, "__name__", "")
    return name.rpartition(":")[2].strip("<>") == saved.rpartition(":")[2].strip("<>")
