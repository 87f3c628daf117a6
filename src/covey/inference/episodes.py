"""Playing whole episodes: of one environment, of a vector, or of a game."""

import statistics
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

import gymnasium as gym
import numpy as np

from covey.envs.games.game import Game
from covey.envs.member import read_reward
from covey.envs.vector.autoreset import Vector
from covey.inference.agent import Agent
from covey.inference.memory import Memory
from covey.inference.settings import EvaluationSettings
from covey.spaces import ActionDecoder, MaskFinder
from covey.utils.heartbeat import heartbeat
from covey.utils.seeding import Stream, derive_seed, seed_globals


class Outcome(NamedTuple):
    score: float
    length: int
    truncated: bool
    gained: float
    lost: float
    seat: str = ""
    """The agent's, in a game against an opponent."""
    margin: float = 0.0
    """Its return less the opponent's."""


class Player(Protocol):
    """An `Agent`, or something that stands in for one."""

    def reset(self, seed: int) -> None: ...

    def act(self, observation: Any, deterministic: bool, mask: Any) -> Any: ...

    def hear(self, reward: float) -> None: ...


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


def play_at_once(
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
    rng = np.random.default_rng(derive_seed(plan.seed, Stream.EVALUATION_ACTIONS, turn))
    chosen = rng.permutation(vector.width)[: plan.episodes]
    seed_globals(derive_seed(plan.seed, Stream.GLOBALS, turn))
    vector.reset(derive_seed(plan.seed, Stream.EVALUATION_EPISODES, turn) // 2)
    actor, memory = agent._actor(), Memory(agent._model, len(chosen))
    scores, gained, lengths = np.zeros((3, len(chosen)))
    is_playing, is_over = np.ones(len(chosen), bool), np.zeros(len(chosen), bool)
    for _ in range(plan.max_steps):
        shown = {name: rows[chosen] for name, rows in vector.observations.items()}
        actions = memory.act(actor, shown, None if deterministic else rng)
        drawn = vector.idle_actions()
        drawn[chosen] = actions.reshape(len(chosen), -1)
        step = vector.step(vector.decode.batch(drawn))
        memory.hear(step.rewards[chosen])
        rewards = vector.rewards[chosen] * is_playing
        scores, gained, lengths = scores + rewards, gained + rewards.clip(0), lengths + is_playing
        is_over |= is_playing & step.terminated[chosen]
        is_playing &= ~(step.terminated | step.truncated)[chosen]
        each_step()
        if not is_playing.any():
            break
    columns = scores, lengths.astype(int), ~is_over, gained, gained - scores
    return list(map(Outcome, *(column.tolist() for column in columns)))


def play_game(
    ours: Mapping[str, Player],
    theirs: Mapping[str, Player],
    game: Game,
    plan: EvaluationSettings,
    episode: int,
    deterministic: bool,
    each_step: Callable[[], None] = lambda: None,
) -> Outcome:
    """Between them they fill every seat. The score is the mean return of `ours`."""
    players = {**ours, **theirs}
    for number, seat in enumerate(game.spaces):
        players[seat].reset(derive_seed(plan.seed, Stream.EVALUATION_ACTIONS, episode, number))
    seed_globals(derive_seed(plan.seed, Stream.GLOBALS, episode))
    turns = game.reset(derive_seed(plan.seed, Stream.EVALUATION_EPISODES, episode))
    has_choices = {seat: ActionDecoder(own.action).choices for seat, own in game.spaces.items()}
    while game.waiting and game.length < plan.max_steps:
        actions = {
            seat: players[seat].act(
                turn.observation, deterministic, turn.mask if has_choices[seat] else None
            )
            for seat, turn in game.waiting.items()
        }
        for turn in (turns := game.step(actions)):
            players[turn.seat].hear(turn.reward)
            if turn.has_ended:  # it may come back, with no memory of this life
                life = episode, game.length, list(game.spaces).index(turn.seat)
                players[turn.seat].reset(derive_seed(plan.seed, Stream.EVALUATION_ACTIONS, *life))
        each_step()
    score = statistics.fmean([game.returns[seat] for seat in ours if seat in game.returns] or [0])
    is_cut = bool(game.waiting) or not all(turn.terminated for turn in turns)
    outcome = Outcome(score, game.length, is_cut, max(score, 0), max(-score, 0))
    if not theirs:
        return outcome
    [seat] = ours
    return outcome._replace(seat=seat, margin=game.margin(seat))
