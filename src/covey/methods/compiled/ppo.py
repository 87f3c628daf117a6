"""`ppo` in kernels."""

from typing import Any

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.kernels.losses import Indices, clipped_surrogate, squared_error
from covey.kernels.products import Floats
from covey.methods.compiled.actor_critic import CompiledActorCritic, Samples, means
from covey.methods.compiled.critic_fit import CriticFit
from covey.nets.compiled.dense import DenseNetwork
from covey.optim import OptimizerGroup


class CompiledPPO(CompiledActorCritic):
    """A lone worker's separate critic learns on a second core, to the same bits."""

    def __init__(self, method: Any) -> None:
        super().__init__(method)
        self._critic = DenseNetwork(self.inputs.size, self.critic_trunk, [self.policy.critic])
        self._optimizers, self._critic_fit = method.optimizer, None
        own = method.optimizer.members.get("critic_")
        if own and method.spec.workers == 1 and CriticFit.suits(self.policy, own):
            self._critic_fit, self.networks = CriticFit(self.policy, own), self.networks[:1]
            self._optimizers = OptimizerGroup({"": method.optimizer.members[""]})

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        method, settings = self.method, self.settings
        method.optimizer.pull()
        rows = self.all_rows(rollout)
        samples, _, scale, metrics = self.estimate(rollout, self._critic.predict(rows))
        deviation, mean = self.policy.critic.scale.units()
        data = rows, samples.returns - mean / scale, deviation / scale
        batches = list(
            method.minibatches.shuffle(
                rollout, rollout.size, settings.minibatch_size, settings.epochs, step
            )
        )
        if rollout.valid_rows is not ...:
            batches = [chosen[rollout.valid.numpy().ravel()[chosen]] for chosen in batches]

        def learn_from_all() -> list[Metrics]:
            return [self._learn_from(samples, data, chosen, step) for chosen in batches]

        if not self._critic_fit:
            return metrics | mean_metrics(learn_from_all())
        weights = [settings.value_weight * self.weight(len(chosen)) for chosen in batches]
        fit, fit_metrics = self._critic_fit.prepare(data, batches, weights, method.lr_scale(step))
        history, _ = self.second_core.side_by_side([learn_from_all, fit])
        return metrics | mean_metrics(history) | mean_metrics(fit_metrics())

    def _learn_from(
        self, samples: Samples, data: tuple[Floats, Floats, float], chosen: Indices, step: int
    ) -> Metrics:
        method, settings, (rows, targets, unit) = self.method, self.settings, data
        batch, weight = samples.take(chosen), self.weight(len(chosen))
        self._optimizers.pull()
        outputs, *values = self.forward(rows.take(chosen, axis=0))
        log_probs, entropy = self.distribution.evaluate(outputs, batch.actions, batch.legal)
        loss, kl, clipped = clipped_surrogate(
            log_probs,
            batch.log_probs,
            batch.advantages,
            settings.standardize_advantages,
            float(method.clip_range(step)),
            weight,
        )
        sums = {"policy_loss": loss, "entropy": entropy, "kl": kl, "clipped_share": clipped}
        for column in values:
            sums["value_loss"] = squared_error(
                column.ravel(), unit, targets[chosen], settings.value_weight * weight
            )
        self.backward(self.policy_gradient(log_probs, step), *values)
        return self.step(self._optimizers, step) | means(sums, len(chosen))
