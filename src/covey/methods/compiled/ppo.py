"""`ppo` in kernels."""

from functools import partial
from typing import Any

import numpy as np

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.kernels.descent import SUMS, Objective, differentiate
from covey.kernels.losses import Indices
from covey.kernels.products import NOTHING, Floats
from covey.methods.compiled.actor_critic import CompiledActorCritic, Samples, means
from covey.methods.compiled.descent import Descent
from covey.nets.compiled.dense import DenseNetwork
from covey.optim.optimizer import Optimizer, step_metrics

_SUMS = (("policy_loss", "kl", "clipped_share", "entropy"), ("value_loss",))
"""Of the actor, and of the critic."""


class CompiledPPO(CompiledActorCritic):
    """A lone worker's actor and separate critic learn on a core each, to the same bits."""

    def __init__(self, method: Any) -> None:
        super().__init__(method)
        policy, network = self.policy, self.policy.settings
        self._critic = DenseNetwork(self.inputs.size, self.critic_trunk, [policy.critic])
        optimizers, self._descents = list(method.optimizer.members.values()), []
        is_own = all(type(one) is Optimizer and one.compiled for one in optimizers)
        is_chain = network.separate_critic and not network.normalize_features
        if method.spec.workers == 1 and is_own and is_chain:
            self._descents = [
                Descent(policy.encoder, policy.actor, network.activation, optimizers[0]),
                Descent(self.critic_trunk, policy.critic, network.activation, optimizers[1]),
            ]

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        method, settings = self.method, self.settings
        method.optimizer.pull()
        rows = self.all_rows(rollout)
        samples, _, scale, metrics = self.estimate(rollout, self._critic.predict(rows))
        objectives = self._objectives(samples, scale, step)
        size, epochs = settings.minibatch_size, settings.epochs
        batches = list(method.minibatches.shuffle(rollout, rollout.size, size, epochs, step))
        if rollout.valid_rows is not ...:
            batches = [chosen[rollout.valid.numpy().ravel()[chosen]] for chosen in batches]
        if self._descents:
            return metrics | self._learn_apart(rows, objectives, batches, step)
        history = [self._learn_from(rows, objectives, chosen, step) for chosen in batches]
        return metrics | mean_metrics(history)

    def _objectives(self, samples: Samples, scale: float, step: int) -> list[Objective]:
        settings, (deviation, mean) = self.settings, self.policy.critic.scale.units()
        choices, numbers = np.zeros((0, 0), np.int64), NOTHING.reshape(0, 0)
        if len(self.distribution.bounds):
            choices = samples.actions
        else:
            numbers = samples.actions
        actions = self.distribution.bounds, samples.legal, choices, numbers
        entropy_weight = float(settings.entropy_weight_at(self.method.lr_scale(step)))
        clip_range = float(self.method.clip_range(step))
        of_actor = clip_range, entropy_weight, settings.standardize_advantages
        of_critic = deviation / scale, float(settings.value_weight), False
        return [
            (samples.advantages, samples.log_probs, actions, of_actor),
            (samples.returns - mean / scale, NOTHING, actions, of_critic),
        ]

    def _learn_from(
        self, rows: Floats, objectives: list[Objective], chosen: Indices, step: int
    ) -> Metrics:
        self.method.optimizer.pull()
        outputs, metrics, sums = self.forward(rows.take(chosen, axis=0)), Metrics(), np.zeros(SUMS)
        for objective, own, names in zip(objectives, outputs, _SUMS, strict=True):
            differentiate(
                objective, chosen, self.weight(len(chosen)), own, self.distribution.log_std, sums
            )
            metrics |= dict(zip(names, sums.tolist(), strict=False))
        self.backward(*outputs)
        return self.step(self.method.optimizer, step) | means(metrics, len(chosen))

    def _learn_apart(
        self, rows: Floats, objectives: list[Objective], batches: list[Indices], step: int
    ) -> Metrics:
        optimizers = self.method.optimizer.members
        weights = [self.weight(len(chosen)) for chosen in batches]
        rates = [own.settings.lr * self.method.lr_scale(step) for own in optimizers.values()]
        tasks = [
            partial(descent, seen, objective, batches, weights, lr)
            for descent, seen, objective, lr in zip(
                self._descents, (self.inputs.shown(rows), rows), objectives, rates, strict=True
            )
        ]
        metrics, counts = Metrics(), np.array([max(1, len(chosen)) for chosen in batches])
        both = self.second_core.side_by_side(tasks)
        for results, prefix, lr, names in zip(both, optimizers, rates, _SUMS, strict=True):
            steps = mean_metrics([step_metrics(lr, norm) for norm in results[:, SUMS].tolist()])
            metrics |= {prefix + name: value for name, value in steps.items()}
            metrics |= dict(zip(names, (results.T / counts).mean(1).tolist(), strict=False))
        return metrics
