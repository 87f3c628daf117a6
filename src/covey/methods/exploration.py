"""Exploration that is added on top of a policy."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from covey.nets import Actor, Choice
from covey.spaces import MASK, Observations


@dataclass(frozen=True)
class EpsilonGreedy:
    """With probability `epsilon` any legal action, else the likeliest. For one discrete choice."""

    greedy: Actor
    epsilon: float

    def initial_state(self, batch: int) -> Tensor:
        return self.greedy.initial_state(batch)

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        best = self.greedy.act(observations, state, None)
        if rng is None:
            return best
        legal = observations[MASK]
        uniform = np.where(legal, rng.random(legal.shape), -1).argmax(1)
        actions = np.where(rng.random(len(legal)) < self.epsilon, uniform, best.actions)
        chances = self.epsilon / legal.sum(1) + (1 - self.epsilon) * (actions == best.actions)
        return Choice(actions, np.log(chances).astype(np.float32), best.state)
