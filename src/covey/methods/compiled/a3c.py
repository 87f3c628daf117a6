"""`a3c` and `a2c` in kernels."""

import numpy as np

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.kernels.products import Floats
from covey.methods.compiled.actor_critic import CompiledActorCritic, Samples, valid_rows


class CompiledA3C(CompiledActorCritic):
    def learn(self, rollout: Rollout, step: int) -> Metrics:
        method, valid = self.method, valid_rows(rollout)
        if self.settings.fresh_gradients:
            method.optimizer.pull()
        outputs, standardized = self.forward(self.all_rows(rollout))
        deviation, _ = self.policy.critic.scale.units()
        samples, values, scale, metrics = self.estimate(rollout, standardized)
        batch = Samples(*(field[valid] for field in samples))

        log_probs, entropy = self.distribution.evaluate(outputs[valid], batch.actions, batch.legal)
        advantages = batch.advantages
        if method.is_off_policy:
            advantages = advantages * np.exp(np.minimum(log_probs - batch.log_probs, 0))
        sums = {"policy_loss": -float((log_probs * advantages).sum()), "entropy": entropy}
        of_log_probs, errors = (
            -self.weight(len(advantages)) * advantages,
            values[valid] / scale - batch.returns,
        )
        *gradients, losses = self.slopes(of_log_probs, errors, deviation / scale, sums, step)

        def in_every_row(gradient: Floats) -> Floats:
            rows = np.zeros((rollout.size, gradient.shape[1]), np.float32)
            rows[valid] = gradient
            return rows

        self.backward(*map(in_every_row, gradients))
        return metrics | self.step(method.optimizer, step) | losses
