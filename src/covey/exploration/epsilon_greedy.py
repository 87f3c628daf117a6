"""Epsilon-greedy exploration."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from covey import ops
from covey.nets import Actor, Choice
from covey.spaces import MASK, Observations
from covey.spaces.combinations import Combinations
from covey.utils.budget import Budget
from covey.utils.settings import Need, key_setting, one_or_more, setting, when

_IN_USE = [
    when("epsilon_greedy", True),
    Need("temperature", "temperature unset", lambda temperature: temperature is None),
]


@dataclass(frozen=True)
class EpsilonSettings:
    """Epsilon-greedy acting"""

    epsilon_start: float = setting(1.0, "Epsilon at the first step.", low=0, high=1, needs=_IN_USE)
    epsilon_end: tuple[float, ...] = key_setting(
        (0.1,),
        "Epsilon from epsilon_steps on. Several go to the environments in turn, and only those "
        "with the lowest are scored.",
        low=0,
        high=1,
        parse=one_or_more,
        needs=_IN_USE,
    )
    epsilon_steps: int = key_setting(
        1_000_000, "Epsilon moves linearly over this many steps.", low=1, needs=_IN_USE
    )

    def epsilons(self, step: int, envs: range, budget: Budget) -> NDArray[np.float64]:
        """For the environments with those numbers in the run."""
        ends = np.array(sorted(self.epsilon_end))[
            np.arange(envs.start, envs.stop) % len(self.epsilon_end)
        ]
        left = ops.linear_decay(step, budget.fit(self, "epsilon_steps"), floor=0)
        return np.asarray(ends + (self.epsilon_start - ends) * left)

    def explores_least(self, env: int) -> bool:
        ends = sorted(self.epsilon_end)
        return ends[env % len(ends)] == ends[0]


@dataclass(frozen=True)
class EpsilonGreedy:
    """With each environment's probability any legal action, else the best."""

    greedy: Actor
    combinations: Combinations
    epsilons: NDArray[np.float64]

    def initial_state(self, batch: int) -> Tensor:
        return self.greedy.initial_state(batch)

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        best = self.greedy.act(observations, state, None)
        if rng is None:
            return best
        legal, actions = self.combinations.legal(observations[MASK]), best.actions
        epsilons = self.epsilons
        if len(epsilons) != len(legal):  # a game's batch is whoever has the turn
            epsilons = np.resize(epsilons, len(legal))
        explores, of_best = rng.random(len(legal)) < epsilons, 1 - epsilons
        if np.count_nonzero(explores):
            actions = self.combinations.actions[((1 + rng.random(legal.shape)) * legal).argmax(1)]
            actions[~explores] = best.actions[~explores]
            of_best *= (actions == best.actions).reshape(len(legal), -1).all(1)
        chances = epsilons / legal.sum(1) + of_best
        return Choice(actions, np.log(chances).astype(np.float32), best.state)
