"""Acting with a compiled network."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from covey.kernels.layers import draw
from covey.kernels.products import Floats
from covey.nets.compiled.dense import DenseNetwork
from covey.nets.compiled.distributions import CompiledSquashed
from covey.nets.compiled.inputs import CompiledInputs
from covey.nets.compiled.network import CompiledNetwork
from covey.nets.fastest import is_dense
from covey.nets.heads import CategoricalHead, GaussianHead, SquashedHead
from covey.nets.policy import Choice, Fields, Policy
from covey.nets.q_heads import QHead
from covey.nets.q_policy import QPolicy
from covey.spaces import MASK, Observations


class CompiledActor:
    """Acts as `policy` does. Call `refresh` whenever that has changed.

    The commonest heads make the same draws as their distributions do, without PyTorch. Any
    other head, and any recurrent core, takes the compiled encoder's features in PyTorch.
    """

    def __init__(self, policy: Policy) -> None:
        self._policy, head = policy, None if policy.settings.recurrent else policy.actor
        self._layer: nn.Module | None = None
        """What of the head is compiled."""
        self._choose: Callable[..., tuple[NDArray[Any], Floats]] | None = None
        if isinstance(head, CategoricalHead):
            self._layer, self._choose = head.logits, self._from_softmax
        elif isinstance(head, GaussianHead):
            self._layer, self._choose = head.mean, self._from_gaussian
        elif isinstance(head, SquashedHead):
            squashed = CompiledSquashed(head)
            self._layer = head.moments
            self._choose = lambda moments, _, rng: squashed.draw(moments, rng)
        elif head and isinstance(policy, QPolicy) and isinstance(policy.head, QHead):
            self._layer, self._combinations = policy.head.preferences, policy.combinations
        self._images: CompiledNetwork | None = None
        self._inputs = CompiledInputs(policy, is_actors=True) if is_dense(policy) else None
        if self._inputs:
            self._dense = DenseNetwork(self._inputs.size, policy.encoder, [self._layer])

    def refresh(self) -> "CompiledActor":
        if self._images:
            self._images.copy_weights()
        if self._inputs:
            self._inputs.refresh()
        if isinstance(head := self._policy.actor, GaussianHead):
            log_std = head.log_std.detach().numpy()
            self._std = np.exp(log_std)
            self._peak_log_prob = -(log_std + math.log(2 * math.pi) / 2).sum()
        return self

    def initial_state(self, batch: int) -> Tensor:
        return self._policy.initial_state(batch)

    def act(
        self, observations: Observations, state: Tensor, rng: np.random.Generator | None
    ) -> Choice:
        if self._choose:
            return Choice(
                *self._choose(self._run(observations), observations.get(MASK), rng), state
            )
        if self._layer is None:
            return self._policy.act(observations, state, rng, self._encode)
        if rng is not None:
            return self._policy.act(observations, state, rng)
        preferences = self._run(observations)
        if MASK in observations and np.count_nonzero(observations[MASK]) < observations[MASK].size:
            preferences = np.where(
                self._combinations.legal(observations[MASK]), preferences, -np.inf
            )
        best = preferences.argmax(1)
        return Choice(self._combinations.actions[best], np.zeros(len(best), np.float32), state)

    def _from_softmax(
        self, logits: Floats, legal: Any, rng: np.random.Generator | None
    ) -> tuple[NDArray[Any], Floats]:
        noise = np.zeros(logits.shape) if rng is None else rng.gumbel(size=logits.shape)
        return draw(logits, np.ones(logits.shape, bool) if legal is None else legal, noise)

    def _from_gaussian(
        self, mean: Floats, _: Any, rng: np.random.Generator | None
    ) -> tuple[NDArray[Any], Floats]:
        if rng is None:
            return mean, np.full(len(mean), self._peak_log_prob)
        noise = rng.standard_normal(mean.shape, np.float32)
        return mean + self._std * noise, self._peak_log_prob - np.vecdot(noise, noise) / 2

    def _encode(self, observations: Fields) -> Tensor:
        fields = {name: observations[name].numpy() for name in self._policy.field_names}
        return torch.from_numpy(self._run(fields))

    def _run(self, observations: Observations) -> Floats:
        if self._inputs:
            return self._dense.predict(self._inputs(observations))
        rows = observations[self._policy.field_names[0]]
        if self._images is None or self._images.batch < len(rows):
            self._images = CompiledNetwork(self._policy, self._layer, len(rows))
        if (batch := self._images.batch) > len(rows):  # a game's batch is whoever has the turn
            return self._images(np.resize(rows, (batch, *rows.shape[1:])))[: len(rows)]
        return self._images(rows)
