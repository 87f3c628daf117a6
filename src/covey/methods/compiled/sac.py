"""`sac` in kernels."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.kernels.losses import huber
from covey.kernels.products import NOTHING, Floats
from covey.methods.compiled.learner import CompiledLearner
from covey.methods.compiled.replayed import Replayed, read_ahead
from covey.nets.action_critics import ActionCritics
from covey.nets.compiled.dense import DenseNetwork, Gradients
from covey.nets.compiled.distributions import CompiledSquashed
from covey.spaces import ActionDecoder

_LEAST_FOR_A_THREAD = 4_000_000  # products in a critic's forward pass: waking one takes time


class CompiledSAC(CompiledLearner):
    def __init__(self, method: Any) -> None:
        super().__init__(method)
        self._actor = self.network(self.policy.encoder, self.policy.actor)
        self._distribution = CompiledSquashed(self.policy.actor)
        self._scale = self.policy.critics.scale
        self._critics = self._networks_of(self.policy.critics, self.gradients)
        self._targets = self._networks_of(method.critic.target.latest(), {})

        weights = sum(weight.numel() for weight in self.policy.critics.bodies[0].parameters())
        self._is_large = weights * self.settings.batch_size >= _LEAST_FOR_A_THREAD

    @staticmethod
    def suits(method: Any) -> bool:
        return not method.network.settings.normalize_features

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        batches, rng = self.method.remember(rollout, step)
        self.inputs.refresh()
        history = []
        for number, (_, batch) in enumerate(read_ahead(batches, self.inputs)):
            history.append(self._fit_critics(batch, step, rng))
            if number % self.settings.policy_delay == 0:
                metrics = self._fit_actor(batch.rows, step, rng)
                history.append(metrics | self.method.fit_alpha(metrics["entropy"]))
        return mean_metrics(history)

    def _fit_critics(self, batch: Replayed, step: int, rng: np.random.Generator) -> Metrics:
        method, critic, rows = self.method, self.method.critic, batch.rows
        method.optimizer.pull()
        critic.target.latest()
        scale = self._scale.size()
        actions, log_probs = self._draw(batch.next_rows, rng)
        ahead = np.concatenate([batch.next_rows, actions], axis=1)
        values = reduce(np.minimum, self._each(lambda target: target(ahead)[0], self._targets))
        bonuses = -method.alpha * scale * log_probs
        targets = batch.rewards + batch.discounts * (values.ravel() + bonuses)

        taken = np.concatenate([rows, batch.actions], axis=1)
        count, limit = len(rows) * len(self._critics), self._scale.error_limit
        weight = self.weight(len(rows)) / len(self._critics) / scale

        def fit(network: DenseNetwork) -> tuple[float, float]:
            [q] = network(taken)
            errors = (q.ravel() - targets) / scale
            loss = huber(errors, limit, NOTHING, weight)
            network.backward(errors.reshape(-1, 1))
            return loss, float(q.sum())

        loss, q = map(sum, zip(*self._each(fit, self._critics), strict=True))
        metrics = self.step(critic.optimizers, step)
        critic.target.polyak_average(self.settings.target_rate)
        return metrics | {"q_loss": loss / count, "q": q / count}

    def _fit_actor(self, rows: Floats, step: int, rng: np.random.Generator) -> Metrics:
        method, weight = self.method, self.weight(len(rows))
        (method.optimizer if method.is_racing else method.critic.optimizers).pull()
        alpha, scale = method.alpha, self._scale.size()
        actions, log_probs = self._draw(rows, rng)
        drawn = np.concatenate([rows, actions], axis=1)
        of_q = np.full((len(rows), 1), -weight / scale, np.float32)

        def judge(network: DenseNetwork) -> tuple[Floats, Floats]:
            return network(drawn)[0], network.input_gradient(of_q)[:, rows.shape[1] :]

        (q, of_actions), *others = self._each(judge, self._critics)
        for other, slopes in others:
            q, of_actions = np.minimum(q, other), np.where(other < q, slopes, of_actions)
        of_actions = np.ascontiguousarray(of_actions)
        self._actor.backward(self._distribution.backward(of_actions, alpha * weight))

        entropy = -float(log_probs.sum()) / len(rows)
        loss = -alpha * entropy - float(q.sum()) / len(rows) / scale
        return self.step(method.actor_optimizer, step) | {"policy_loss": loss, "entropy": entropy}

    def _draw(self, rows: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return self._distribution.draw(self._actor(self.inputs.shown(rows))[0], rng)

    def _each(self, task: Callable[[DenseNetwork], Any], critics: list[DenseNetwork]) -> list[Any]:
        if self._is_large:
            return self.second_core.side_by_side([partial(task, critic) for critic in critics])
        return [task(critic) for critic in critics]

    def _networks_of(self, critics: ActionCritics, gradients: Gradients) -> list[DenseNetwork]:
        size = self.inputs.size + ActionDecoder(self.policy.spaces.action).numbers
        parts = zip(critics.bodies, critics.heads, strict=True)
        return [DenseNetwork(size, body, [head], gradients) for body, head in parts]
