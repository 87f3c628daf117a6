"""Trust region policy optimisation (Schulman et al. 2015), with GAE (Schulman et al. 2016).

Each batch makes one step along the natural gradient, as long as a bound on the mean KL divergence
allows. A separate critic is then fitted to the batch's returns.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import torch
from torch import Tensor

from covey import ops
from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.methods.base import SYNCHRONOUS, Estimate
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss
from covey.methods.common.minibatches import Minibatch, MinibatchSampler, MinibatchSettings
from covey.ops import Distribution
from covey.ops.flat import views_like
from covey.ops.trust_regions import conjugate_gradient, kl_divergence
from covey.optim import OptimizerGroup
from covey.utils.heartbeat import heartbeat
from covey.utils.settings import key_setting, setting

Surrogate: TypeAlias = Callable[[Distribution], Tensor]
"""What a batch says that a policy is worth, up to a constant and a scale."""

_MOST_HALVINGS = 10


@dataclass(frozen=True)
class TRPOSettings(GradientSettings, MinibatchSettings):
    """TRPO"""

    gae_lambda: float = key_setting(
        0.97, "0 trusts the critic after one step; 1 gives the n-step return.", low=0, high=1
    )
    max_kl: float = key_setting(
        0.01, "The bound on a step's mean KL divergence. It falls with the learning rate.", above=0
    )
    cg_iterations: int = setting(10, "Steps of conjugate gradient.", low=1, high=1000)
    cg_damping: float = setting(0.1, "Added to the Fisher matrix's diagonal.", low=0)
    fisher_share: float = setting(
        0.1, "The share of a batch, minibatch_size at least, that estimates it.", above=0, high=1
    )
    value_epochs: int = setting(5, "The critic's passes over each batch.", low=1, high=1000)


class TRPO(GradientMethod):
    """Trust region policy optimisation (Schulman et al. 2015)."""

    Settings: ClassVar[type[Any]] = TRPOSettings
    sync_modes = SYNCHRONOUS
    fixed_settings: ClassVar = {"separate_critic": True}
    settings: TRPOSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.minibatches = MinibatchSampler(self)
        self.actor_weights = self.optimizer.members[""]
        """An optimiser whose update rule is never used."""
        self._critic_optimizer = OptimizerGroup({"": self.optimizer.members["critic_"]})

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings = self.settings
        with torch.no_grad():
            estimate = self.estimate_advantages(rollout, settings.gae_lambda)
        metrics = self.improve(rollout, estimate, self.surrogate(rollout, estimate), step)
        batches = self.minibatches.sample(
            rollout, estimate, settings.minibatch_size, settings.value_epochs, step
        )
        critic = self._critic_optimizer
        history = [self.gradient_step(self.critic_loss, batch, step, critic) for batch in batches]
        entropy = estimate.distribution.entropy()[rollout.valid_rows].mean().item()
        return metrics | mean_metrics(history) | {"entropy": entropy}

    def surrogate(self, rollout: Rollout, estimate: Estimate) -> Surrogate:
        valid, actions = rollout.valid_rows, rollout.actions
        advantages = estimate.advantages[valid] / estimate.scale
        centred = advantages - self.sync.mean(advantages.mean())
        weights = centred / (self.sync.mean(centred.square().mean()).sqrt() + 1e-8)
        log_probs = estimate.distribution.log_prob(actions)
        return lambda new: (weights * (new.log_prob(actions) - log_probs)[valid].exp()).mean()

    def improve(
        self, rollout: Rollout, estimate: Estimate, surrogate: Surrogate, step: int
    ) -> Metrics:
        """Halve the full step until the surrogate improves within the bound, or leave it out."""
        actor, old, valid = self.actor_weights, estimate.distribution, rollout.valid_rows
        bound = self.settings.max_kl * self.lr_scale(step)
        inputs = rollout.observations, rollout.initial_state, rollout.reset
        gradient = self.sync.mean(actor.gradient(surrogate(self.network.distribution(*inputs))))
        change = self.full_step(gradient.clone(), self.fisher(rollout, estimate, step), bound)
        metrics = {"accepted": 0.0, "kl": 0.0, "kl_bound": bound}
        with torch.no_grad():
            before = surrogate(old)
            for halvings in range(_MOST_HALVINGS + 1 if change.any() else 0):
                actor.try_out(weights := actor.weights + change / 2**halvings)
                new = self.network.distribution(*inputs)
                ours = torch.stack([surrogate(new) - before, kl_divergence(old, new)[valid].mean()])
                gain, kl = self.sync.mean(ours).tolist()
                if 0 < gain < math.inf and kl <= bound:
                    actor.weights.copy_(weights)
                    return metrics | {"accepted": 1.0, "kl": kl, "halvings": halvings}
                heartbeat.beat()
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

    def fisher(self, rollout: Rollout, estimate: Estimate, step: int) -> Callable[[Tensor], Tensor]:
        """Multiplies by the Hessian of the mean KL divergence from the present policy."""
        actor, settings = self.actor_weights, self.settings
        size = max(math.ceil(settings.fisher_share * rollout.size), settings.minibatch_size)
        batch = next(self.minibatches.sample(rollout, estimate, size, 1, step))
        policy = self.network.distribution(*batch.inputs)
        kl = kl_divergence(policy, policy)[batch.valid].mean()
        slopes = torch.autograd.grad(
            kl, actor.parameters, create_graph=True, materialize_grads=True
        )

        def multiply(vector: Tensor) -> Tensor:
            heartbeat.beat()
            pairs = zip(slopes, views_like(actor.parameters, vector), strict=True)
            along = torch.stack([(slope * part).sum() for slope, part in pairs]).sum()
            return self.sync.mean(actor.gradient(along)).clone()

        return multiply

    def critic_loss(self, batch: Minibatch, step: int) -> Loss:
        values = self.network.critic(self.network.critic_features(*batch.inputs)[0])
        losses = ops.value_loss(values / batch.scale, batch.returns)[batch.valid]
        return Loss(loss := losses.mean(), losses.numel(), {"value_loss": loss.item()})
