"""UNREAL's policy, whose LSTM is also told the last action and its reward."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from covey.nets.cores import LstmCore
from covey.nets.policy import Encode, Fields, Policy
from covey.nets.spec import PolicySpec
from covey.spaces import MASK, ActionDecoder
from covey.utils.settings import setting

OUTCOMES = "outcomes"
"""Beside [T, B] observations: each row's action and reward, which the next row is told."""


@dataclass(frozen=True)
class RecallSettings:
    """UNREAL's network"""

    sees_reward: bool = setting(
        False, "The LSTM is told the last reward. A program must then call agent.hear(reward)."
    )


class UnrealPolicy(Policy):
    """Its state is the LSTM's, and then the last outcome."""

    kind, Options = "recalling", RecallSettings

    def __init__(self, spec: PolicySpec) -> None:
        actions = ActionDecoder(spec.spaces.action)
        width = sum(actions.choices) + actions.numbers + 1
        super().__init__(spec, core=lambda size, network: LstmCore(size + width, network))
        self.outcome_size, self._actions = width, actions
        self.sees_reward = spec.options.sees_reward

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.memory_size + self.outcome_size)

    def outcomes(self, actions: Tensor, rewards: Tensor) -> Tensor:
        rows, choices = actions.reshape(*rewards.shape, -1), self._actions.choices
        chosen = [nn.functional.one_hot(rows[..., i].long(), n) for i, n in enumerate(choices)]
        told = rewards.unsqueeze(-1) * self.sees_reward
        return torch.cat([*chosen, rows[..., len(choices) :], told], dim=-1).float().clamp(-1, 1)

    def features(
        self, observations: Fields, state: Tensor | None, reset: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        seen = self._in_rows(self.encode(observations), observations)
        state = self.initial_state(seen.shape[1]) if state is None else state
        outcomes = observations.get(OUTCOMES, torch.zeros(*seen.shape[:2], self.outcome_size))
        carried = outcomes if reset is None else outcomes * ~reset.unsqueeze(2)
        told = torch.cat([state[None, :, self.memory_size :], carried[:-1]])
        features, memory = self.core(
            torch.cat([seen, told], 2), state[:, : self.memory_size], reset
        )
        return features, torch.cat([memory, outcomes], dim=2)

    def decide(
        self, observations: Fields, state: Tensor, rng: np.random.Generator | None, encode: Encode
    ) -> tuple[Tensor, Tensor, Tensor]:
        split = self.memory_size
        inputs = torch.cat([encode(observations), state[:, split:]], dim=1)
        [features], [memory] = self.core(inputs[None], state[:, :split], None)
        actions, log_probs = self._choose(self.actor(features, observations.get(MASK)), rng)
        outcomes = self.outcomes(actions, torch.zeros_like(log_probs))
        return actions, log_probs, torch.cat([memory, outcomes], dim=1)

    def hear(self, state: Tensor, rewards: Tensor) -> Tensor:
        told = rewards.clamp(-1, 1) * self.sees_reward
        return torch.cat([state[:, :-1], told.unsqueeze(1)], dim=1)
