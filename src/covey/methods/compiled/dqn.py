"""`dqn` in kernels."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Transitions
from covey.kernels.losses import huber
from covey.kernels.products import Floats
from covey.methods.compiled.learner import CompiledLearner
from covey.nets.compiled.dense import NOTHING, DenseNetwork
from covey.nets.q_policy import QPolicy
from covey.spaces import MASK


class CompiledDQN(CompiledLearner):
    def __init__(self, method: Any) -> None:
        super().__init__(method)
        target = method.target.latest()
        self._q = self.network(self.policy.encoder, *_streams(self.policy))
        self._target = DenseNetwork(self.inputs.size, target.encoder, _streams(target))

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        batches = self.method.remember(rollout, step)
        self.inputs.refresh()
        return mean_metrics([self._learn_from(batch, step) for batch in batches])

    def _learn_from(self, batch: Transitions, step: int) -> Metrics:
        method, samples = self.method, np.arange(len(batch))
        method.optimizer.pull()
        targets, scale = self._targets(batch, step), method.scale.size()
        values = _action_values(self._q(self.rows(batch.observations)))
        taken = self.policy.combinations.index(batch.actions).numpy()
        q = values[samples, taken]
        errors, weights = (q - targets) / scale, NOTHING
        if self.settings.prioritized:
            weights = method.importance_weights(batch, step).numpy()
            method.prioritize(batch, torch.from_numpy(errors))
        loss = huber(errors, 1.0, weights, self.weight(len(batch)) / scale)

        of_values = np.zeros_like(values)
        of_values[samples, taken] = errors
        if self.settings.dueling:
            of_state = errors.reshape(-1, 1)
            of_values -= of_state / values.shape[1]
            self._q.backward(of_values, of_state, trunk_share=1 / math.sqrt(2))
        else:
            self._q.backward(of_values)
        metrics = {"value_loss": loss / len(batch), "q": float(q.sum()) / len(batch)}
        return self.step(method.optimizer, step) | metrics

    def _targets(self, batch: Transitions, step: int) -> Floats:
        self.method.target.at(step)
        rows = self.rows(batch.next_observations)
        values = _action_values(self._target(rows))
        preferences = self._q(rows)[0] if self.settings.double else values
        legal = self.policy.combinations.legal(batch.next_observations[MASK].numpy()[0])
        best = np.where(legal, preferences, -np.inf).argmax(1)
        targets: Floats = (
            batch.rewards.numpy() + batch.discounts.numpy() * values[np.arange(len(rows)), best]
        )
        if share := self.settings.monte_carlo_weight:
            targets += share * (batch.returns.numpy() - targets)
        return targets


def _streams(policy: QPolicy) -> list[nn.Module]:
    return [stream for stream in (policy.head.preferences, policy.head.state_value) if stream]


def _action_values(streams: list[Floats]) -> Floats:
    preferences, *state_values = streams
    if state_values:
        preferences += state_values[0] - preferences.mean(1, keepdims=True)
    return preferences
