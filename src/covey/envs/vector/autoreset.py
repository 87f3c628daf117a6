"""A vector environment's steps, read alike whichever way it starts new episodes."""

import time
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import NDArray

from covey.envs.failures import FAILURES
from covey.envs.interfaces import NO_EPISODES, Episodes, Step, logged_value
from covey.envs.member import LARGEST_REWARD
from covey.envs.vector.reader import VectorReader
from covey.errors import InputError
from covey.spaces import MASK, Spaces
from covey.spaces.actions import ActionDecoder
from covey.utils.heartbeat import heartbeat

UNDECLARED = (
    "The vector does not say when it resets: it is taken to do so on the step after an episode's "
    "end, unless its info has final_obs."
)
DECLARE = 'Give it metadata = {"autoreset_mode": AutoresetMode.SAME_STEP}, or the mode that it has.'

_TRIAL_STEPS, _TRIAL_SECONDS = 2000, 1.0


class Vector:
    """`first` is the run's number for its first environment."""

    def __init__(
        self,
        env: VectorEnv[Any, Any, Any],
        spaces: Spaces,
        first: int = 0,
        log_info: Sequence[str] = (),
    ) -> None:
        self.env, self.width, self.reader = env, env.num_envs, VectorReader(env, spaces)
        self._first, self._log_info, self.decode = first, log_info, ActionDecoder(spaces.action)
        declared = env.metadata.get("autoreset_mode")
        self._mode = None if declared is None else AutoresetMode(declared)
        self._none = np.zeros(self.width, bool)

    @heartbeat.interruptible
    def reset(self, seed: int | None) -> None:
        observations, info = self.env.reset(seed=seed)
        self.observations = self.reader.read(observations, info, self._none)
        self._scores, self._lengths = np.zeros(self.width), np.zeros(self.width, np.int64)
        self.awaits_reset = self._none
        self._no_finals = {name: rows[:0] for name, rows in self.observations.items()}
        heartbeat.beat(starting=True)

    @heartbeat.interruptible
    def step(self, actions: Any) -> Step:
        """`actions` is a batch of members of the action space. `rewards` keeps the raw ones."""
        observations, *outcome, info = self.env.step(actions)
        self.rewards, terminated, truncated = self._read_outcome(*outcome)
        valid, ended, reset = ~self.awaits_reset, terminated | truncated, self.awaits_reset
        self._scores += self.rewards
        self._lengths += valid
        given = info.get("final_obs", info.get("final_observation"))
        mode = self._mode or (AutoresetMode.NEXT_STEP if given is None else AutoresetMode.SAME_STEP)
        has_reset = mode == AutoresetMode.SAME_STEP
        self.observations = self.reader.read(observations, info, self._none if has_reset else ended)
        self.awaits_reset = self._none
        heartbeat.beat()

        flags, rows = (terminated, truncated, valid, reset, self._none), np.flatnonzero(ended)
        step = Step(self.rewards.astype(np.float32), *flags, self._no_finals, NO_EPISODES)
        if not len(rows):
            return step
        last_info = info.get("final_info", info) if has_reset else info
        step = step._replace(
            episodes=self._finish(rows, ~terminated[rows], last_info),
            final_observations={name: field[rows] for name, field in self.observations.items()},
        )
        if mode == AutoresetMode.NEXT_STEP:
            self.awaits_reset = ended
            return step
        if mode == AutoresetMode.DISABLED:
            self._reset_only(ended)
        elif given is None or (isinstance(given, np.ndarray) and given[rows[0]] is None):
            step = step._replace(lost=ended)
        else:
            finals = self.reader.read_finals(given, info.get("final_info", {}), rows)
            step = step._replace(final_observations=finals)
        return step._replace(reset=ended)

    @property
    def declares_mode(self) -> bool:
        return self._mode is not None

    def try_guessed_mode(self) -> None:
        """Play on, so that a wrong guess is refused before a run starts. Other faults can wait."""
        deadline = time.monotonic() + _TRIAL_SECONDS
        try:
            for _ in range(_TRIAL_STEPS):
                if time.monotonic() > deadline:
                    return
                self.step(self.decode.batch(self.idle_actions()))
        except InputError:
            raise
        except FAILURES:
            return

    def idle_actions(self) -> NDArray[np.float64]:
        """As a policy draws them, for environments that nobody plays: the first legal choices."""
        drawn = np.zeros((self.width, self.decode.width))
        for choice, (start, end) in enumerate(pairwise(np.cumsum([0, *self.decode.choices]))):
            drawn[:, choice] = self.observations[MASK][:, start:end].argmax(1)
        return drawn

    def _read_outcome(
        self, rewards: Any, terminated: Any, truncated: Any
    ) -> tuple[NDArray[Any], ...]:
        """Copies, with nothing in the rows that were spent on a reset."""
        rewards, idle = np.array(rewards, np.float64).ravel(), self.awaits_reset
        ends = [np.array(flags, bool).ravel() for flags in (terminated, truncated)]
        if {len(rewards), *map(len, ends)} != {self.width}:
            raise InputError(
                f"A vector of {self.width} environments returned {len(rewards)} rewards, "
                f"{len(ends[0])} terminations and {len(ends[1])} truncations.",
                "Return one of each for every environment.",
            )
        if idle is not self._none:
            if self._mode is None and rewards[idle].any():
                raise InputError(
                    "The vector environment does not say when it resets, and it paid a reward on "
                    "the step after an episode's end, so that step was no reset.",
                    DECLARE,
                )
            rewards[idle] = ends[0][idle] = ends[1][idle] = 0
        if not (worst := np.abs(rewards).max()) <= LARGEST_REWARD:
            raise FloatingPointError(f"The environment returned a reward of {worst}.")
        return rewards, *ends

    def _finish(self, rows: NDArray[np.int64], truncated: NDArray[np.bool_], info: Any) -> Episodes:
        logged = np.full((len(rows), len(self._log_info)), None)
        for column, name in enumerate(self._log_info):
            values, is_given = info.get(name), info.get(f"_{name}")
            for place, row in enumerate(rows if np.ndim(values) else ()):
                if is_given is None or is_given[row]:
                    logged[place, column] = logged_value(values[row])
        episodes = Episodes(
            rows + self._first, self._scores[rows], self._lengths[rows], truncated, logged
        )
        self._scores[rows] = self._lengths[rows] = 0
        return episodes

    def _reset_only(self, ended: NDArray[np.bool_]) -> None:
        observations, info = self.env.reset(options={"reset_mask": ended.copy()})
        for name, rows in self.reader.read(observations, info, ~ended).items():
            self.observations[name][ended] = rows[ended]
