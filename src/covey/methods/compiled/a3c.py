"""`a3c` and `a2c` in kernels."""

import math

import numpy as np

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.kernels.losses import huber
from covey.kernels.products import NOTHING, Floats
from covey.methods.compiled.actor_critic import CompiledActorCritic, Samples, means, valid_rows


class CompiledA3C(CompiledActorCritic):
    def learn(self, rollout: Rollout, step: int) -> Metrics:
        method, valid = self.method, valid_rows(rollout)
        if self.settings.fresh_gradients:
            method.optimizer.pull()
        outputs, standardized = self.forward(self.all_rows(rollout))
        deviation, _ = self.policy.critic.scale.units()
        samples, values, scale, metrics = self.estimate(rollout, standardized)
        batch = Samples(*(field[valid] for field in samples))
        hope = self.settings.optimism * abs(batch.advantages)
        batch = batch._replace(advantages=batch.advantages + hope, returns=batch.returns + hope)

        log_probs, entropy = self.distribution.evaluate(outputs[valid], batch.actions, batch.legal)
        advantages = batch.advantages
        if method.is_off_policy:
            advantages = advantages * np.exp(np.minimum(log_probs - batch.log_probs, 0))
        sums = {"policy_loss": -float((log_probs * advantages).sum()), "entropy": entropy}
        weight, errors = self.weight(len(advantages)), values[valid] / scale - batch.returns
        sums["value_loss"] = huber(
            errors, math.inf, NOTHING, self.settings.value_weight * weight * deviation / scale
        )
        of_entropy = -weight * self.settings.entropy_weight_at(method.lr_scale(step))
        of_outputs = self.distribution.backward(-weight * advantages, of_entropy)

        def in_every_row(gradient: Floats) -> Floats:
            rows = np.zeros((rollout.size, gradient.shape[1]), np.float32)
            rows[valid] = gradient
            return rows

        self.backward(in_every_row(of_outputs), in_every_row(errors.reshape(-1, 1)))
        return metrics | self.step(method.optimizer, step) | means(sums, len(errors))
