"""Boltzmann exploration."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from covey.nets import Choice
from covey.nets.q_policy import QPolicy
from covey.spaces import Observations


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
        row = {name: torch.from_numpy(field[None]) for name, field in observations.items()}
        values, _, [state] = self.policy(row, state)
        softmax = values.softmax(self.temperature)
        drawn = softmax.mode() if rng is None else softmax.sample(rng)
        actions = self.policy.combinations.actions[drawn[0].numpy()]
        return Choice(actions, softmax.log_prob(drawn)[0].numpy(), state)
