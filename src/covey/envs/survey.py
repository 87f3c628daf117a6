"""A short spell of random play, from which covey chooses a run's defaults."""

import statistics
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.envs.batch import EnvBatch
from covey.envs.failures import FAILURES
from covey.envs.hidden_state import MOST_FEATURES, Walk, sign_of_hidden_state
from covey.errors import InputError
from covey.spaces import MASK, ActionDecoder
from covey.spaces.traces import Features

_ENOUGH_EPISODES, _FEWEST_STEPS = 24, 512
_ENOUGH_STEPS = 1024  # where rewards are common
_MOST_STEPS = 6000
_MOST_SECONDS = 3.0
_RARE = 0.05  # of steps
_FEW_REWARDS = 8  # unlike ones
_EXPLAINED = 0.9  # of their variance


@dataclass(frozen=True)
class Survey:
    steps: int
    step_seconds: float
    """The median, for one environment."""
    lengths: list[int]
    """Of the episodes that ended, as are the scores."""
    scores: list[float]
    terminates: bool
    """Whether any of them ended by itself, and not at a time limit."""
    reward_share: float
    """Of the steps, those that paid something other than the commonest reward."""
    gain_share: float
    """Those that paid more than nothing."""
    loss_share: float
    is_shaped: bool
    """Whether rewards are graded, and by more than the effort of the action."""
    time_limit: int | None
    """In steps, if it is known."""
    hidden_state: str
    """What shows that one observation is not enough to act on, if anything does."""

    @property
    def has_rare_rewards(self) -> bool:
        """A constant reward is not rare if it makes episodes of unlike length score otherwise."""
        commonest = max(Counter(self.scores).values(), default=0)
        return self.reward_share < _RARE and 4 * commonest >= 3 * len(self.scores)


def survey(env: gym.Env[Any, Any], width: int = 1) -> Survey | None:
    """Nothing, if it fails before its first steps. Training is where failures are dealt with.

    It plays the same episodes whatever the run's seed. `width` environments move at each step.
    """
    play = _Play(env)
    with suppress(InputError, *FAILURES):
        play.run()
    if not play.rewards:
        return None
    cut_at = [episode.length for episode in play.episodes if episode.truncated]
    return Survey(
        len(play.rewards),
        statistics.median(play.seconds) / width,
        [episode.length for episode in play.episodes],
        [episode.score for episode in play.episodes],
        not all(episode.truncated for episode in play.episodes),
        play.reward_share(),
        statistics.fmean(reward > 0 for reward in play.rewards),
        statistics.fmean(reward < 0 for reward in play.rewards),
        play.is_shaped(),
        max(cut_at, default=getattr(env.spec, "max_episode_steps", None)),
        sign_of_hidden_state(play.walk()) if play.shown else "",
    )


class _Play:
    def __init__(self, env: gym.Env[Any, Any]) -> None:
        self._env, self._decoder = env, ActionDecoder(env.action_space)
        self._features = Features(env.observation_space)
        self.rewards: list[float] = []
        self.seconds: list[float] = []
        self.episodes: list[Any] = []
        self.shown: list[Any] = []
        self._actions: list[NDArray[Any]] = []
        self._ends: list[bool] = []

    def run(self) -> None:
        envs, rng = EnvBatch(lambda _: self._env, range(1), seed=0), np.random.default_rng(0)
        is_small = self._features.size <= MOST_FEATURES
        deadline = time.perf_counter() + _MOST_SECONDS
        while not self._has_seen_enough() and (started := time.perf_counter()) < deadline:
            shown = {name: rows.copy() for name, rows in envs.observations.items() if is_small}
            action = self._decoder.random(envs.observations.get(MASK, [True])[0], rng)[None]
            step = envs.step(action)
            self.seconds.append(time.perf_counter() - started)
            self.rewards.append(step.rewards.item())
            self.episodes += step.episodes.one_by_one() if len(step.episodes.env) else []
            self.shown += [shown] * is_small
            self._actions.append(action)
            self._ends.append(step.reset.item())

    def reward_share(self) -> float:
        return 1 - max(Counter(self.rewards).values()) / len(self.rewards)

    def is_shaped(self) -> bool:
        if len(set(self.rewards)) <= _FEW_REWARDS:
            return False
        actions, rewards = np.concatenate(self._actions), np.array(self.rewards)
        efforts = np.column_stack([np.ones(len(actions)), np.abs(actions), np.square(actions)])
        errors = rewards - efforts @ np.linalg.lstsq(efforts, rewards)[0]
        return bool(errors.var() > (1 - _EXPLAINED) * rewards.var())

    def walk(self) -> Walk:
        fields = {name: np.concatenate([one[name] for one in self.shown]) for name in self.shown[0]}
        actions, choices = np.concatenate(self._actions), self._decoder.choices
        one_hot = [actions[:, [n]] == np.arange(count) for n, count in enumerate(choices)]
        actions = np.concatenate([*one_hot, actions[:, len(choices) :]], axis=1)
        return Walk(self._features(fields), actions, np.array(self.rewards), np.array(self._ends))

    def _has_seen_enough(self) -> bool:
        steps = len(self.rewards)
        if steps == _ENOUGH_STEPS and self.reward_share() >= _RARE:
            return True
        return steps >= (_FEWEST_STEPS if len(self.episodes) >= _ENOUGH_EPISODES else _MOST_STEPS)
