"""`sac` in kernels."""

from typing import Any

import numpy as np

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Transitions
from covey.kernels.losses import huber
from covey.kernels.products import Floats
from covey.methods.compiled.learner import CompiledLearner
from covey.nets.action_critics import ActionCritics
from covey.nets.compiled.dense import NOTHING, DenseNetwork, Gradients
from covey.nets.compiled.distributions import CompiledSquashed
from covey.spaces import ActionDecoder


class CompiledSAC(CompiledLearner):
    def __init__(self, method: Any) -> None:
        super().__init__(method)
        self._actor = self.network(self.policy.encoder, self.policy.actor)
        self._distribution, self._scale = (
            CompiledSquashed(self.policy.actor),
            self.policy.critics.scale,
        )
        self._critics = self._networks_of(self.policy.critics, self.gradients)
        self._targets = self._networks_of(method.critic.target.latest(), {})

    @staticmethod
    def suits(method: Any) -> bool:
        return not method.network.settings.normalize_features

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        batches, rng = self.method.remember(rollout, step)
        self.inputs.refresh()
        history = []
        for batch in batches:
            rows = self.rows(batch.observations)
            metrics = self._fit_critics(batch, rows, step, rng) | self._fit_actor(rows, step, rng)
            history.append(metrics | self.method.fit_alpha(metrics["entropy"]))
        return mean_metrics(history)

    def _fit_critics(
        self, batch: Transitions, rows: Floats, step: int, rng: np.random.Generator
    ) -> Metrics:
        method, critic = self.method, self.method.critic
        method.optimizer.pull()
        critic.target.latest()
        scale, following = self._scale.size(), self.rows(batch.next_observations)
        actions, log_probs = self._distribution.draw(self._actor(following)[0], rng)
        values = (
            _values(self._targets, following, actions).min(0) - method.alpha * scale * log_probs
        )
        targets = batch.rewards.numpy() + batch.discounts.numpy() * values

        q = _values(self._critics, rows, batch.actions.numpy())
        errors, weight = (q - targets) / scale, self.weight(len(rows)) / len(q)
        loss = huber(errors.ravel(), self._scale.error_limit, NOTHING, weight / scale)
        for network, slopes in zip(self._critics, errors, strict=True):
            network.backward(slopes.reshape(-1, 1))
        metrics = self.step(critic.optimizers, step)
        critic.target.polyak_average(self.settings.target_rate)
        return metrics | {"q_loss": loss / q.size, "q": float(q.sum()) / q.size}

    def _fit_actor(self, rows: Floats, step: int, rng: np.random.Generator) -> Metrics:
        method, weight = self.method, self.weight(len(rows))
        method.optimizer.pull()
        alpha, scale = method.alpha, self._scale.size()
        actions, log_probs = self._distribution.draw(self._actor(rows)[0], rng)
        q = _values(self._critics, rows, actions)
        lowest, of_actions = q.argmin(0).reshape(-1, 1), np.zeros_like(actions)
        for number, network in enumerate(self._critics):
            of_q = (lowest == number) * np.float32(-weight / scale)
            of_actions += network.input_gradient(of_q)[:, rows.shape[1] :]
        self._actor.backward(self._distribution.backward(of_actions, alpha * weight))

        entropy = -float(log_probs.sum()) / len(rows)
        loss = -alpha * entropy - float(q.min(0).sum()) / len(rows) / scale
        return self.step(method.actor_optimizer, step) | {"policy_loss": loss, "entropy": entropy}

    def _networks_of(self, critics: ActionCritics, gradients: Gradients) -> list[DenseNetwork]:
        size = self.inputs.size + ActionDecoder(self.policy.spaces.action).numbers
        parts = zip(critics.bodies, critics.heads, strict=True)
        return [DenseNetwork(size, body, [head], gradients) for body, head in parts]


def _values(critics: list[DenseNetwork], rows: Floats, actions: Floats) -> Floats:
    """[critics, N]"""
    joined = np.concatenate([rows, actions], axis=1)
    return np.array([network(joined)[0].ravel() for network in critics])
