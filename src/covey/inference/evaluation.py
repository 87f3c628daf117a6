"""Measuring an agent on whole episodes."""

import itertools
import statistics
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import VectorEnv

from covey.envs.fitting import in_order
from covey.envs.member import read_reward
from covey.envs.vector.autoreset import Vector
from covey.errors import InputError
from covey.inference.agent import Agent
from covey.inference.settings import EvaluationSettings
from covey.runtime.process.callers_state import one_compute_thread
from covey.spaces import ActionDecoder, MaskFinder
from covey.utils.heartbeat import heartbeat
from covey.utils.seeding import Stream, derive_seed, seed_globals, seeded_globals
from covey.utils.settings import build

_MOST_AT_ONCE = 256


@dataclass(frozen=True)
class Evaluation:
    """Raw, unclipped scores, with an entry for each episode in the lists."""

    scores: list[float]
    lengths: list[int]
    truncated: list[bool]
    """Whether a time limit, or `max_steps`, cut the episode short."""
    deterministic: bool
    gained: list[float]
    """The sum of the positive rewards. In Pong, the points won."""
    lost: list[float]
    """The sum of the negative rewards, as a positive number."""

    @property
    def episodes(self) -> int:
        return len(self.scores)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.scores)


class Outcome(NamedTuple):
    score: float
    length: int
    truncated: bool
    gained: float
    lost: float


class Player(Protocol):
    """An `Agent`, or something that stands in for one."""

    def reset(self, seed: int) -> None: ...

    def act(self, observation: Any, deterministic: bool, mask: Any) -> Any: ...

    def hear(self, reward: float) -> None: ...


def evaluate(
    agent: Agent,
    episodes: int = EvaluationSettings.episodes,
    seed: int = EvaluationSettings.seed,
    *,
    deterministic: bool | None = None,
    max_steps: int = EvaluationSettings.max_steps,
) -> Evaluation:
    """Play whole episodes of `agent.make_env()`, one after another, from raw observations.

    Args:
        agent: From `covey.load`, or `run.agent`. Its own episode is left as it was.
        episodes: How many to play.
        seed: The same seed gives the same episodes.
        deterministic: Take the likeliest action. By default, everywhere but on Atari.
        max_steps: Cut an episode short here, in case the environment has no time limit.
    """
    if not isinstance(agent, Agent):
        raise InputError(
            f"evaluate takes an Agent, not {agent!r}.", "Get one from covey.load(path)."
        )
    plan = build(EvaluationSettings, {"episodes": episodes, "seed": seed, "max_steps": max_steps})
    deterministic = agent.deterministic if deterministic is None else deterministic
    with closing(outcomes(agent.fork(), plan, deterministic)) as endless:
        games = list(itertools.islice(endless, plan.episodes))
    scores, lengths, truncated, gained, lost = map(list, zip(*games, strict=True))
    return Evaluation(scores, lengths, truncated, deterministic, gained, lost)


def outcomes(
    agent: Agent,
    plan: EvaluationSettings,
    deterministic: bool,
    each_step: Callable[[], None] = lambda: None,
) -> Generator[Outcome, None, None]:
    """The plan's episodes, and more for as long as they are wanted."""
    seeded = seeded_globals(derive_seed(plan.seed, Stream.GLOBALS))
    agent._may_compile = True
    width = min(plan.episodes, _MOST_AT_ONCE)
    with seeded, closing(agent._build_env(width)) as env, one_compute_thread():
        spaces = agent._model.raw_spaces
        for turn in itertools.count() if isinstance(env, VectorEnv) else ():
            yield from _play_at_once(
                agent, Vector(env, spaces), plan, turn, deterministic, each_step
            )
        env = in_order(env, spaces)
        for episode in itertools.count():
            yield play(agent, env, plan, episode, deterministic, each_step)


@heartbeat.interruptible
def play(
    player: Player,
    env: gym.Env[Any, Any],
    plan: EvaluationSettings,
    episode: int,
    deterministic: bool,
    each_step: Callable[[], None] = lambda: None,
) -> Outcome:
    """The plan's episode of that number."""
    find_mask, has_choices = MaskFinder(env), ActionDecoder(env.action_space).choices
    player.reset(derive_seed(plan.seed, Stream.EVALUATION_ACTIONS, episode))
    seed_globals(derive_seed(plan.seed, Stream.GLOBALS, episode))
    observation, info = env.reset(seed=derive_seed(plan.seed, Stream.EVALUATION_EPISODES, episode))
    score, gained, length, terminated, truncated = 0.0, 0.0, 0, False, False
    while not (terminated or truncated or length == plan.max_steps):
        mask = find_mask(observation, info) if has_choices else None
        action = player.act(observation, deterministic, mask)
        observation, reward, terminated, truncated, info = env.step(action)
        player.hear(reward := read_reward(reward))
        score, gained, length = score + reward, gained + max(reward, 0), length + 1
        heartbeat.beat()
        each_step()
    return Outcome(score, length, not terminated, gained, gained - score)


def _play_at_once(
    agent: Agent,
    vector: Vector,
    plan: EvaluationSettings,
    turn: int,
    deterministic: bool,
    each_step: Callable[[], None],
) -> list[Outcome]:
    """The first episode of environments that are chosen beforehand.

    Taking episodes as they end would favour the short ones.
    """
    policy, actor = agent._model.policy, agent._actor()
    rng = np.random.default_rng(derive_seed(plan.seed, Stream.EVALUATION_ACTIONS, turn))
    chosen = rng.permutation(vector.width)[: plan.episodes]
    seed_globals(derive_seed(plan.seed, Stream.GLOBALS, turn))
    vector.reset(derive_seed(plan.seed, Stream.EVALUATION_EPISODES, turn) // 2)
    state, hear = actor.initial_state(len(chosen)), getattr(policy, "hear", None)
    scores, gained, lengths = np.zeros((3, len(chosen)))
    is_playing, is_over = np.ones(len(chosen), bool), np.zeros(len(chosen), bool)
    memory = None
    for _ in range(plan.max_steps):
        shown = {name: rows[chosen] for name, rows in vector.observations.items()}
        if agent._traces:
            shown = agent._traces(shown, memory)
            memory = shown["obs"]
        actions, _, state = actor.act(shown, state, None if deterministic else rng)
        drawn = vector.idle_actions()
        drawn[chosen] = actions.reshape(len(chosen), -1)
        step = vector.step(vector.decode.batch(drawn))
        state = hear(state, torch.from_numpy(step.rewards[chosen])) if hear else state
        rewards = vector.rewards[chosen] * is_playing
        scores, gained, lengths = scores + rewards, gained + rewards.clip(0), lengths + is_playing
        is_over |= is_playing & step.terminated[chosen]
        is_playing &= ~(step.terminated | step.truncated)[chosen]
        each_step()
        if not is_playing.any():
            break
    columns = scores, lengths.astype(int), ~is_over, gained, gained - scores
    return list(map(Outcome, *(column.tolist() for column in columns)))
