"""`dqn` in kernels."""

import math
from typing import Any

import numpy as np
import torch
from torch import nn

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Transitions
from covey.kernels import losses
from covey.kernels.products import NOTHING, Floats
from covey.methods.compiled.learner import CompiledLearner
from covey.methods.compiled.replayed import Replayed, read_ahead
from covey.nets.compiled.dense import DenseNetwork
from covey.nets.q_policy import QPolicy


class CompiledDQN(CompiledLearner):
    def __init__(self, method: Any) -> None:
        super().__init__(method)
        target = method.target.latest()
        self._q = self.network(self.policy.encoder, *_streams(self.policy))
        self._target = DenseNetwork(self.inputs.size, target.encoder, _streams(target))
        self._row_starts = np.arange(self.settings.batch_size) * self.policy.combinations.count

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        method, batches = self.method, self.method.remember(rollout, step)
        self.inputs.refresh()
        history: list[Metrics] = []
        for batch, arrays in read_ahead(batches, self.inputs, not self.settings.prioritized):
            if method.is_racing or not history:  # nothing else changes them meanwhile
                method.target.at(step)
                self._scale = method.scale.size()
            history.append(self._learn_from(batch, arrays, step))
        return mean_metrics(history)

    def _learn_from(self, batch: Transitions, arrays: Replayed, step: int) -> Metrics:
        method, settings, scale = self.method, self.settings, self._scale
        method.optimizer.pull()
        next_values = _action_values(self._target(arrays.next_rows))
        preferences = self._q(arrays.next_rows)[0] if settings.double else next_values
        legal = np.ascontiguousarray(self.policy.combinations.legal(arrays.next_mask))
        targets = np.empty(len(batch), np.float32)
        losses.greedy_targets(
            arrays.rewards, arrays.discounts, preferences, legal, next_values, targets
        )
        if share := settings.monte_carlo_weight:
            targets += share * (batch.returns.numpy() - targets)

        values = _action_values(self._q(arrays.rows))
        taken = self.policy.combinations.index(arrays.actions) + self._row_starts
        q = values.take(taken)
        errors, weights = (q - targets) / scale, NOTHING
        if settings.prioritized:
            weights = method.importance_weights(batch, step).numpy()
            method.prioritize(batch, torch.from_numpy(errors))
        loss = losses.huber(errors, 1.0, weights, self.weight(len(batch)) / scale)

        of_values = np.zeros(values.shape, np.float32)
        of_values.put(taken, errors)
        if settings.dueling:
            of_state = errors.reshape(-1, 1)
            of_values -= of_state / values.shape[1]
            self._q.backward(of_values, of_state, trunk_share=1 / math.sqrt(2))
        else:
            self._q.backward(of_values)
        metrics = {"value_loss": loss / len(batch), "q": float(q.sum()) / len(batch)}
        return self.step(method.optimizer, step) | metrics


def _streams(policy: QPolicy) -> list[nn.Module]:
    return [stream for stream in (policy.head.preferences, policy.head.state_value) if stream]


def _action_values(streams: list[Floats]) -> Floats:
    preferences, *state_values = streams
    if state_values:
        preferences += state_values[0] - preferences.mean(1, keepdims=True)
    return preferences
