"""A trained agent that plays from raw observations."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from covey.envs.atari.rules import is_atari
from covey.envs.atari.stock import make_stock_game
from covey.envs.fitting import in_order, require_fit
from covey.envs.games.game import Game
from covey.envs.source import EnvLike, EnvSource, find_source
from covey.envs.vector.single import as_single, spaces_of
from covey.errors import InputError, unknown
from covey.inference.chances import chances_of
from covey.inference.memory import Memory
from covey.inference.reading import UNSAID, RawReader
from covey.nets import Policy
from covey.nets.fastest import fastest_actor
from covey.nets.policy import Actor
from covey.nets.q_policy import QPolicy
from covey.ops import Distribution
from covey.spaces import ActionDecoder, Observations
from covey.storage.model_file import Model, never_imported


class Agent:
    """Plays from raw observations. Get one from `covey.load`, or as `run.agent`."""

    def __init__(
        self,
        model: Model,
        env: EnvLike | EnvSource | None,
        env_args: Mapping[str, Any],
        env_index: int = 0,
    ) -> None:
        self._model, self._env, self._env_args = model, env, env_args
        self._env_index = env_index
        self._read, self._decode = RawReader(model), ActionDecoder(model.raw_spaces.action)
        self._rng = np.random.default_rng()
        self._may_compile = False
        """For evaluations alone: a user's first `act` must not wait for a compiler."""
        self._acting: tuple[Policy, Actor] | None = None
        self._players: dict[str, Agent] = {}
        self._whole: Agent | None = None
        """Of which this is one player."""
        self.reset()

    @property
    def observation_space(self) -> gym.Space[Any]:
        return self._only_model().raw_spaces.observation

    @property
    def action_space(self) -> gym.Space[Any]:
        return self._only_model().raw_spaces.action

    @property
    def deterministic(self) -> bool:
        """What `act` does unless told. On Atari it samples, which keeps a game from looping."""
        return self._model.atari is None

    @property
    def policy(self) -> Policy:
        """The `torch.nn.Module` that it acts by, and not a copy.

        It takes a dictionary of `[T, B, ...]` tensors, named as in a `Rollout`, and gives their
        `distribution` and `values`. Any frames are stacked already, and any traces added.
        """
        return self._only_model().policy

    @property
    def players(self) -> list[str]:
        """The names of the agents, if it was trained on a PettingZoo environment."""
        return list(self._model.team_of)

    def player(self, name: Any) -> "Agent":
        """The `Agent` for that name, with a memory of its own. It is the same one each time."""
        if (seat := str(name)) not in self._model.team_of:
            cure = "" if self.players else "This agent was not trained on a game of several."
            raise unknown("player", seat, self.players, cure)
        if seat not in self._players:
            model = self._model.of_seat(seat)
            self._players[seat] = Agent(model, self._env, self._env_args, self._env_index)
            self._players[seat]._may_compile, self._players[seat]._whole = self._may_compile, self
        return self._players[seat]

    def make_env(self) -> Any:
        """A plain Gymnasium environment, whose observations `act` takes as they come.

        Of a vector environment, it plays one at a time. A PettingZoo one is given as it is.
        """
        env = (self._whole or self)._make_playable()
        return env.inner if isinstance(env, Game) else env

    def reset(self, seed: int | None = None) -> None:
        """Forget the episodes so far. A `seed` makes sampled actions repeatable."""
        self._memory = Memory(self._model, 1)
        self._batch_memory: Memory | None = None
        for number, player in enumerate(self._players.values(), 1):
            player.reset(None if seed is None else seed + number)
        if seed is not None:
            self._rng = np.random.default_rng(seed)

    def act(self, observation: Any, deterministic: bool | None = None, mask: Any = UNSAID) -> Any:
        """A member of the action space.

        `mask` is true for each discrete option that is legal. One in `observation["action_mask"]`
        is used without being passed. An agent that trained with any other needs it at every step,
        or None where the environment gives none.
        """
        self._only_model()
        raw = self._read.one(observation, mask)
        return self._decode(self._draw(self._memory, raw, deterministic))[0]

    def act_batch(
        self,
        observations: Any,
        deterministic: bool | None = None,
        mask: Any = UNSAID,
        starts: Any = None,
        rewards: Any = None,
    ) -> Any:
        """Actions for many environments at once, as a Gymnasium vector takes them.

        Each row has a memory of its own, apart from that of `act`.

        Args:
            observations: As a Gymnasium vector gives them, or a list of single ones.
            deterministic: As for `act`.
            mask: As for `act`, with a row for each environment.
            starts: True for each row that begins a new episode. An agent with memory needs it.
            rewards: Those of the last actions. Only `unreal` with `sees_reward` needs them.
        """
        self._only_model()
        raw = self._read.many(observations, mask)
        rows, memory = len(next(iter(raw.values()))), self._batch_memory
        if memory and len(memory.state) != rows and memory.holds_anything:
            raise InputError(
                f"This agent remembers {len(memory.state)} episodes, but was given {rows} "
                "observations.",
                "Keep each environment in its row, or call agent.reset() first.",
            )
        if memory is None or len(memory.state) != rows:
            memory = self._batch_memory = Memory(self._model, rows)
        elif rewards is not None:
            memory.hear(_one_each("rewards", rewards, rows))
        if starts is not None:
            memory.forget(_one_each("starts", starts, rows).astype(bool))
        return self._decode.batch(self._draw(memory, raw, deterministic))

    def hear(self, reward: float) -> None:
        """Tell it the reward of its last action. Only `unreal` with `sees_reward` needs this."""
        self._memory.hear([reward])

    def probabilities(self, observation: Any, mask: Any = UNSAID) -> NDArray[np.float32]:
        """The chance of each discrete action, if `act` were to sample next. Nothing is remembered.

        Several choices have their options end to end, as in a mask.
        """
        distribution = self._distribution(self._read.one(observation, mask))
        if not (chances := chances_of(distribution)):
            raise InputError(
                f"This agent gives no probabilities of discrete actions in {self.action_space}.",
                "agent.policy gives its whole distribution.",
            )
        pairs = zip(chances, self._decode.choices, strict=True)
        return torch.cat([own[:options] for own, options in pairs]).float().numpy()

    def value(self, observation: Any, mask: Any = UNSAID) -> float:
        """The value of the observation that `act` would get next. Nothing is remembered.

        That is the critic's, or under a value method the best action's. It is in the environment's
        reward units, unless training clipped the rewards. It needs any `critic_only` fields.
        """
        if mask is UNSAID and not isinstance(self.policy, QPolicy):
            mask = None  # a critic does not look at it
        row = self._preview(self._read.one(observation, mask, for_critic=True))
        with torch.inference_mode():
            return float(self.policy.value(row, self._memory.state))

    def fork(self) -> "Agent":
        """Another agent on the same weights, at the start of an episode of its own."""
        return Agent(self._model, self._env, self._env_args, self._env_index)

    def __repr__(self) -> str:
        model = self._model
        return f"<covey.Agent: {model.method} on {model.env}, {model.step:,} steps>"

    def _only_model(self) -> Model:
        if self._model.other_teams:
            raise InputError(
                "This agent has a policy for each of several teams.",
                f"Choose one with agent.player(NAME), or --player: {', '.join(self.players)}.",
            )
        return self._model

    def _take_up(self, model: Model) -> None:
        """Other weights, in mid-episode."""
        self._model = replace(model, team_of=model.team_of | self._model.team_of)
        for seat, player in self._players.items():
            player._take_up(self._model.of_seat(seat))

    def _make_playable(self) -> gym.Env[Any, Any] | Game:
        env = self._build_env(width=1)
        return env if isinstance(env, Game) else in_order(as_single(env), self._model.raw_spaces)

    def _build_env(self, width: int) -> Any:
        """Single, vector or game. One whose factory takes a width gets that."""
        if self._env is None:
            raise never_imported(f"was trained on {self._model.env}", "env")
        source, model = find_source(self._env, self._env_args), self._model
        if model.atari and is_atari(source):
            env = make_stock_game(source, model.atari)
        else:
            env = source.make_checked(self._env_index, width)
        try:
            if isinstance(env, Game):
                self._model = model.seated_in(source.name, env)
            else:
                require_fit(source.name, spaces_of(env), self._only_model().raw_spaces, model.env)
        except InputError:
            env.close()
            raise
        return env

    def _draw(self, memory: Memory, raw: Observations, deterministic: bool | None) -> NDArray[Any]:
        if memory.awaits_rewards:
            raise InputError(
                "This agent was trained with sees_reward.",
                "Call agent.hear(reward) after each step, or give act_batch the rewards.",
            )
        is_deterministic = self.deterministic if deterministic is None else deterministic
        return memory.act(self._actor(), raw, None if is_deterministic else self._rng)

    def _actor(self) -> Actor:
        policy = self._model.policy
        if not self._may_compile:
            return policy
        if self._acting is None or self._acting[0] is not policy:
            self._acting = policy, fastest_actor(policy)()
        return self._acting[1]

    def _distribution(self, raw: Observations) -> Distribution:
        with torch.inference_mode():
            distribution: Distribution = self.policy(self._preview(raw), self._memory.state)[0]
        return distribution

    def _preview(self, raw: Observations) -> dict[str, torch.Tensor]:
        """The [1, 1, ...] row that the policy would get next."""
        seen = self._memory.preview(raw)
        return {name: torch.from_numpy(array).unsqueeze(0) for name, array in seen.items()}


def _one_each(name: str, values: Any, rows: int) -> NDArray[Any]:
    if np.shape(values) != (rows,):
        raise InputError(f"{name} must have the shape ({rows},), not {np.shape(values)}.")
    return np.asarray(values)
