"""`ppo` in kernels."""

from typing import Any

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.kernels.losses import clipped_surrogate
from covey.kernels.products import Floats
from covey.methods.compiled.actor_critic import CompiledActorCritic, Samples
from covey.nets.compiled.dense import DenseNetwork


class CompiledPPO(CompiledActorCritic):
    def __init__(self, method: Any) -> None:
        super().__init__(method)
        self._critic = DenseNetwork(self.inputs.size, self.critic_trunk, [self.policy.critic])

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        method, settings = self.method, self.settings
        method.optimizer.pull()
        rows = self.all_rows(rollout)
        samples, _, scale, metrics = self.estimate(rollout, self._critic.predict(rows))
        valid, history = rollout.valid.numpy().ravel(), []
        for chosen in method.minibatches.shuffle(
            rollout, rollout.size, settings.minibatch_size, settings.epochs, step
        ):
            if rollout.valid_rows is not ...:
                chosen = chosen[valid[chosen]]
            history.append(
                self._learn_from(rows.take(chosen, axis=0), samples.take(chosen), scale, step)
            )
        return metrics | mean_metrics(history)

    def _learn_from(self, rows: Floats, batch: Samples, scale: float, step: int) -> Metrics:
        method, settings = self.method, self.settings
        method.optimizer.pull()
        outputs, values = self.forward(rows)
        log_probs, entropy = self.distribution.evaluate(outputs, batch.actions, batch.legal)
        loss, kl, clipped = clipped_surrogate(
            log_probs,
            batch.log_probs,
            batch.advantages,
            settings.standardize_advantages,
            float(method.clip_range(step)),
            self.weight(len(rows)),
        )
        deviation, mean = self.policy.critic.scale.units()
        errors = values.ravel() * (deviation / scale) + mean / scale - batch.returns
        sums = {"policy_loss": loss, "entropy": entropy, "kl": kl, "clipped_share": clipped}
        *gradients, metrics = self.slopes(log_probs, errors, deviation / scale, sums, step)
        self.backward(*gradients)
        return self.step(method.optimizer, step) | metrics
