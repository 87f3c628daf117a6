"""Exploration that is added on top of a policy."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from covey import ops
from covey.methods.budget import Budget
from covey.nets import Actor, Choice
from covey.nets.q_policy import QPolicy
from covey.settings import one_or_more, setting
from covey.spaces import MASK, Observations
from covey.spaces.combinations import Combinations


@dataclass(frozen=True)
class EpsilonSettings:
    """Epsilon-greedy acting"""

    epsilon_start: float = setting(1.0, "Epsilon at the first step.", low=0, high=1)
    epsilon_end: tuple[float, ...] = setting(
        (0.1,),
        "Epsilon from epsilon_steps on. Several are dealt to the environments in turn, and only "
        "those with the lowest are scored.",
        low=0,
        high=1,
        parse=one_or_more,
    )
    epsilon_steps: int = setting(1_000_000, "Epsilon moves linearly over this many steps.", low=1)

    def epsilons(self, step: int, envs: range, budget: Budget) -> NDArray[np.float64]:
        """For the environments with those numbers in the run."""
        ends = np.take(sorted(self.epsilon_end), envs, mode="wrap")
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
        legal = self.combinations.legal(observations[MASK])
        actions = self.combinations.actions[np.where(legal, rng.random(legal.shape), -1).argmax(1)]
        exploits = rng.random(len(legal)) >= self.epsilons
        actions[exploits] = best.actions[exploits]
        is_best = (actions == best.actions).reshape(len(legal), -1).all(1)
        chances = self.epsilons / legal.sum(1) + (1 - self.epsilons) * is_best
        return Choice(actions, np.log(chances).astype(np.float32), best.state)


@dataclass(frozen=True)
class Boltzmann:
    """Draws from softmax(Q / temperature)."""

    policy: QPolicy
    temperature: float

    def initial_state(self, batch: int) -> Tensor:
        return self.policy.initial_state(batch)

    @torch.no_grad()
    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        row = {name: torch.from_numpy(each[None]) for name, each in observations.items()}
        values, _, [state] = self.policy(row, state)
        softmax = values.softmax(self.temperature)
        drawn = softmax.mode() if rng is None else softmax.sample(rng)
        actions = self.policy.combinations.actions[drawn[0].numpy()]
        return Choice(actions, softmax.log_prob(drawn)[0].numpy(), state)
