"""Acting with a compiled network."""

import math

import numpy as np
import torch
from torch import Tensor

from covey.kernels.layers import draw
from covey.kernels.products import Floats
from covey.nets.compiled.network import CompiledNetwork
from covey.nets.heads import CategoricalHead, GaussianHead
from covey.nets.policy import Choice, Fields, Policy
from covey.nets.q_heads import QHead
from covey.nets.q_policy import QPolicy
from covey.spaces import MASK, Observations


class CompiledActor:
    """Acts as `policy` did at the last `refresh`.

    The commonest heads make the same draws as their distributions do, without PyTorch. Any
    other head, and any recurrent core, takes the compiled encoder's features in PyTorch.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._network: CompiledNetwork | None = None
        head = None if policy.settings.recurrent else policy.actor
        self._logits = head.logits if isinstance(head, CategoricalHead) else None
        self._gaussian = head if isinstance(head, GaussianHead) else None
        self._preferences = None
        if head and isinstance(policy, QPolicy) and isinstance(policy.head, QHead):
            self._preferences, self._combinations = policy.head.preferences, policy.combinations

    def refresh(self) -> "CompiledActor":
        if self._network:
            self._network.copy_weights()
        if self._gaussian:
            log_std = self._gaussian.log_std.detach().numpy()
            self._std = np.exp(log_std)
            self._peak_log_prob = -(log_std + math.log(2 * math.pi) / 2).sum()
        return self

    def initial_state(self, batch: int) -> Tensor:
        return self._policy.initial_state(batch)

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        if self._logits:
            logits = self._run(observations)
            gumbel = None if rng is None else rng.gumbel(size=logits.shape)
            return Choice(*draw(logits, observations.get(MASK), gumbel), state)
        if self._gaussian:
            mean = self._run(observations)
            noise = 0 * mean if rng is None else rng.standard_normal(mean.shape, np.float32)
            log_probs = self._peak_log_prob - np.square(noise).sum(1) / 2
            return Choice(mean + self._std * noise, log_probs, state)
        if self._preferences and rng is None:
            legal = self._combinations.legal(observations[MASK])
            best = np.where(legal, self._run(observations), -np.inf).argmax(1)
            return Choice(self._combinations.actions[best], np.zeros(len(best), np.float32), state)
        encode = None if self._preferences else self._encode
        return self._policy.act(observations, state, rng, encode)

    def _encode(self, observations: Fields) -> Tensor:
        name = self._policy.field_names[0]
        return torch.from_numpy(self._run({name: observations[name].numpy()}))

    def _run(self, observations: Observations) -> Floats:
        rows = observations[self._policy.field_names[0]]
        if self._network is None or self._network.batch != len(rows):
            head = self._gaussian.mean if self._gaussian else self._logits or self._preferences
            self._network = CompiledNetwork(self._policy, head, len(rows))
        return self._network(rows)
