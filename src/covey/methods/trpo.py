"""Trust region policy optimisation (Schulman et al. 2015), with GAE (Schulman et al. 2016).

Each batch makes one step along the natural gradient, as long as a bound on the mean KL divergence
allows. A separate critic is then fitted to the batch's returns.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from covey import ops
from covey.methods.interfaces import Metrics, Sync, mean_metrics
from covey.methods.method import Method, Parts
from covey.methods.minibatches import Dealer, Minibatch, MinibatchSettings
from covey.methods.rollout import Rollout, advantages_of
from covey.methods.schedule import ScheduleSettings
from covey.ops import Distribution
from covey.ops.flat import views_like
from covey.ops.trust_regions import conjugate_gradient, kl_divergence
from covey.pulse import pulse
from covey.settings import setting

Surrogate: TypeAlias = Callable[[Distribution], Tensor]
"""What a batch says that a policy is worth, up to a constant and a scale."""

_MOST_HALVINGS = 10


@dataclass(frozen=True)
class TRPOSettings(MinibatchSettings, ScheduleSettings):
    """trpo and qprop"""

    gae_lambda: float = setting(
        0.97, "0 trusts the critic after one step; 1 gives the n-step return.", low=0, high=1
    )
    max_kl: float = setting(
        0.01, "The bound on a step's mean KL divergence. It falls with the learning rate.", above=0
    )
    cg_iterations: int = setting(10, "Steps of conjugate gradient.", low=1, high=1000)
    cg_damping: float = setting(0.1, "Added to the Fisher matrix's diagonal.", low=0)
    fisher_share: float = setting(
        0.1, "The share of a batch, minibatch_size at least, that estimates it.", above=0, high=1
    )
    value_epochs: int = setting(5, "The critic's passes over each batch.", low=1, high=1000)


class TRPO(Method):
    Settings = TRPOSettings
    settings: TRPOSettings

    def __init__(self, parts: Parts, settings: TRPOSettings, sync: Sync) -> None:
        self._dealer = Dealer(parts, settings)
        super().__init__(parts, settings, sync)
        self.actor_weights = self.optimizer.members[""]
        """An optimiser whose update rule is never used."""

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings = self.settings
        with torch.no_grad():
            old, values, next_values = self.unroll(rollout)
        advantages = advantages_of(
            rollout, values, next_values, settings.gamma, settings.gae_lambda
        )
        returns = advantages + values
        unit = self.observe_returns(returns)
        metrics = self.improve(rollout, old, self.surrogate(rollout, old, advantages), step)

        batches = self._dealer.deal(rollout, settings.minibatch_size, settings.value_epochs, step)
        history = [self._fit_critic(each, returns[each.places], unit, step) for each in batches]
        self.observe(rollout)  # only now, so that `old` is the policy that acted
        return metrics | mean_metrics(history) | {"entropy": old.entropy().mean().item()}

    def surrogate(self, rollout: Rollout, old: Distribution, advantages: Tensor) -> Surrogate:
        advantages = advantages / self.network.critic.unit
        centred = advantages - self.sync.mean(advantages.mean())
        weights = centred / (self.sync.mean(centred.square().mean()).sqrt() + 1e-8)
        log_probs = old.log_prob(rollout.actions)
        return lambda new: (weights * (new.log_prob(rollout.actions) - log_probs).exp()).mean()

    def improve(
        self, rollout: Rollout, old: Distribution, surrogate: Surrogate, step: int
    ) -> Metrics:
        """Halve the full step until the surrogate improves within the bound, or leave it out."""
        actor, bound = (
            self.actor_weights,
            self.settings.max_kl * self.settings.decay(step, self.budget),
        )
        inputs = rollout.observations, rollout.initial_state, rollout.reset
        gradient = self.sync.mean(actor.gradient(surrogate(self.network.distribution(*inputs))))
        change = self.full_step(gradient.clone(), self.fisher(rollout, step), bound)
        metrics = {"accepted": 0.0, "kl": 0.0, "kl_bound": bound}
        with torch.no_grad():
            before = surrogate(old)
            for halvings in range(_MOST_HALVINGS + 1 if change.any() else 0):
                actor.try_out(weights := actor.weights + change / 2**halvings)
                new = self.network.distribution(*inputs)
                ours = torch.stack([surrogate(new) - before, kl_divergence(old, new).mean()])
                gain, kl = self.sync.mean(ours).tolist()
                if 0 < gain < math.inf and kl <= bound:
                    actor.weights.copy_(weights)
                    return metrics | {"accepted": 1.0, "kl": kl, "halvings": halvings}
                pulse.beat()
        actor.pull()
        return metrics

    def full_step(
        self, gradient: Tensor, fisher: Callable[[Tensor], Tensor], bound: float
    ) -> Tensor:
        """The natural gradient, at the length where a quadratic model of KL meets the bound."""
        damping, iterations = self.settings.cg_damping, self.settings.cg_iterations
        direction = conjugate_gradient(lambda v: fisher(v) + damping * v, gradient, iterations)
        curvature = (direction @ fisher(direction)).item()
        if not 0 < curvature < math.inf:
            return torch.zeros_like(direction)
        return direction * math.sqrt(2 * bound / curvature)

    def fisher(self, rollout: Rollout, step: int) -> Callable[[Tensor], Tensor]:
        """Multiplies by the Hessian of the mean KL divergence from the present policy."""
        actor, settings = self.actor_weights, self.settings
        size = max(math.ceil(settings.fisher_share * rollout.steps), settings.minibatch_size)
        policy = self.network.distribution(*next(self._dealer.deal(rollout, size, 1, step)).inputs)
        kl = kl_divergence(policy, policy).mean()
        slopes = torch.autograd.grad(
            kl, actor.parameters, create_graph=True, materialize_grads=True
        )

        def multiply(vector: Tensor) -> Tensor:
            pulse.beat()
            pairs = zip(slopes, views_like(actor.parameters, vector), strict=True)
            along = torch.stack([(slope * part).sum() for slope, part in pairs]).sum()
            return self.sync.mean(actor.gradient(along)).clone()

        return multiply

    def _fit_critic(self, batch: Minibatch, returns: Tensor, unit: float, step: int) -> Metrics:
        optimizer, settings = self.optimizer.members["critic_"], self.settings
        optimizer.pull()
        values = self.network.critic(self.network.critic_features(*batch.inputs)[0])
        loss = ops.value_loss(values / unit, returns / unit).mean()
        metrics = optimizer.minimize(
            settings.joined(loss, values.numel()), settings.decay(step, self.budget)
        )
        return metrics | {"value_loss": loss.item()}
