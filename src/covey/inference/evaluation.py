"""Measuring an agent on whole episodes."""

import itertools
import statistics
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from gymnasium.vector import VectorEnv

from covey.envs.fitting import in_order
from covey.envs.games.game import Game
from covey.envs.vector.autoreset import Vector
from covey.errors import InputError
from covey.inference.agent import Agent
from covey.inference.episodes import Outcome, play, play_at_once, play_game
from covey.inference.seating import (
    Opponent,
    Seating,
    find_opponent,
    is_deterministic,
    no_game_for_two,
)
from covey.inference.settings import EvaluationSettings
from covey.runtime.process.callers_state import one_compute_thread
from covey.utils.seeding import Stream, derive_seed, seeded_globals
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
    seats: list[str]
    """The agent's in each game against an opponent. Otherwise this is empty, as `margins` is."""
    margins: list[float]
    """Its return less the opponent's."""

    @classmethod
    def of(cls, games: list[Outcome], deterministic: bool) -> "Evaluation":
        columns: list[Any] = [[game[n] for game in games] for n in range(len(Outcome._fields))]
        scores, lengths, truncated, gained, lost, seats, margins = columns
        seats, margins = (seats, margins) if any(seats) else ([], [])
        return cls(scores, lengths, truncated, deterministic, gained, lost, seats, margins)

    @property
    def wins(self) -> int:
        return sum(margin > 0 for margin in self.margins)

    @property
    def draws(self) -> int:
        return self.margins.count(0)

    @property
    def losses(self) -> int:
        return sum(margin < 0 for margin in self.margins)

    @property
    def episodes(self) -> int:
        return len(self.scores)

    @property
    def mean(self) -> float:
        return statistics.fmean(self.scores)

    @property
    def std(self) -> float:
        return statistics.pstdev(self.scores)


def evaluate(
    agent: Agent,
    episodes: int = EvaluationSettings.episodes,
    seed: int = EvaluationSettings.seed,
    *,
    deterministic: bool | None = None,
    max_steps: int = EvaluationSettings.max_steps,
    opponent: Opponent = None,
) -> Evaluation:
    """Play whole episodes of `agent.make_env()`, one after another, from raw observations.

    Args:
        agent: From `covey.load`, or `run.agent`. Its own episode is left as it was.
        episodes: How many to play.
        seed: The same seed gives the same episodes.
        deterministic: Take the likeliest action. By default, everywhere but on Atari or
            against another agent.
        max_steps: Cut an episode short here, in case the environment has no time limit.
        opponent: In a game of two: "random", an agent, a run folder or a model file. They take
            each seat in turn. By default an agent from self-play meets "random".
    """
    if not isinstance(agent, Agent):
        raise InputError(
            f"evaluate takes an Agent, not {agent!r}.", "Get one from covey.load(path)."
        )
    plan = build(EvaluationSettings, {"episodes": episodes, "seed": seed, "max_steps": max_steps})
    rival = find_opponent(opponent)
    deterministic = is_deterministic(agent, rival, deterministic)
    with closing(outcomes(agent.fork(), plan, deterministic, opponent=rival)) as endless:
        return Evaluation.of(list(itertools.islice(endless, plan.episodes)), deterministic)


def outcomes(
    agent: Agent,
    plan: EvaluationSettings,
    deterministic: bool,
    each_step: Callable[[], None] = lambda: None,
    opponent: Agent | str | None = None,
) -> Generator[Outcome, None, None]:
    """The plan's episodes, and more for as long as they are wanted."""
    seeded = seeded_globals(derive_seed(plan.seed, Stream.GLOBALS))
    agent._may_compile = True
    width = min(plan.episodes, _MOST_AT_ONCE)
    with seeded, closing(agent._build_env(width)) as env, one_compute_thread():
        if isinstance(env, Game):
            seating = Seating(agent, opponent, env)
            for episode in itertools.count():
                yield play_game(*seating(episode), env, plan, episode, deterministic, each_step)
        if opponent:
            raise no_game_for_two("has one")
        spaces = agent._model.raw_spaces
        for turn in itertools.count() if isinstance(env, VectorEnv) else ():
            yield from play_at_once(
                agent, Vector(env, spaces), plan, turn, deterministic, each_step
            )
        env = in_order(env, spaces)
        for episode in itertools.count():
            yield play(agent, env, plan, episode, deterministic, each_step)
