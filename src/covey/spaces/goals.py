"""The goals in an observation, and the reward for one of them."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from covey.spaces.observations import Field, ObservationReader

ACHIEVED, DESIRED = "obs.achieved_goal", "obs.desired_goal"

_TRIAL_ROWS = 16


def goal_fields(space: gym.Space[Any]) -> list[Field]:
    """The achieved and the desired, if it has both and either can stand for the other."""
    fields = {field.name: field for field in ObservationReader(space).fields}
    goals = [fields[name] for name in (ACHIEVED, DESIRED) if name in fields]
    is_pair = len(goals) == 2 and len({(goal.shape, goal.dtype) for goal in goals}) == 1
    return goals if is_pair else []


class GoalReward:
    """An environment's `compute_reward` for [N, ...] goals, whether or not that takes batches."""

    def __init__(self, space: gym.Space[Any], compute_reward: Callable[..., Any]) -> None:
        self._dtype, self._compute = goal_fields(space)[0].space.dtype, compute_reward

    def __call__(self, achieved: NDArray[Any], desired: NDArray[Any]) -> NDArray[np.float32]:
        """A function for one goal may well give a number for each row, but the wrong one."""
        achieved, desired = achieved.astype(self._dtype), desired.astype(self._dtype)
        with suppress(Exception):
            infos = np.array([{} for _ in achieved])
            rewards = np.array(self._compute(achieved, desired, infos), np.float32)
            some = slice(None, None, -max(1, len(achieved) // _TRIAL_ROWS))
            if rewards.size == len(achieved) and np.allclose(
                rewards.ravel()[some], self._one_by_one(achieved[some], desired[some])
            ):
                return rewards.ravel()
        return self._one_by_one(achieved, desired)

    def _one_by_one(self, achieved: NDArray[Any], desired: NDArray[Any]) -> NDArray[np.float32]:
        rewards = [self._compute(*goals, {}) for goals in zip(achieved, desired, strict=True)]
        return np.array(rewards, np.float32).reshape(len(achieved))
