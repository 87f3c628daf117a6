"""Proximal policy optimisation (Schulman et al. 2017).

Several epochs of minibatch steps on one rollout. The objective stops rewarding a change once an
action's probability has moved `clip_range` from what it was when the action was drawn.
"""

from dataclasses import dataclass
from typing import Any

import torch

from covey import ops
from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.methods.common.actor_critic import ActorCriticSettings, actor_critic_loss
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss
from covey.methods.common.minibatches import Minibatch, MinibatchSampler, MinibatchSettings
from covey.utils.settings import key_setting, setting


@dataclass(frozen=True)
class PPOSettings(GradientSettings, ActorCriticSettings, MinibatchSettings):
    """PPO"""

    epochs: int = key_setting(4, "Passes over each rollout.", low=1, high=1000)
    clip_range: float = key_setting(0.2, "How far a probability's ratio may stray from 1.", above=0)
    anneal_clip: bool = setting(False, "clip_range falls with the learning rate.")
    standardize_advantages: bool = setting(
        True, "Give each minibatch's advantages mean 0 and deviation 1."
    )


class PPO(GradientMethod):
    """Proximal policy optimisation (Schulman et al. 2017)."""

    Settings = PPOSettings
    # Dense networks learn by this twin of the code below, unless compile=false.
    compiled_learner = "covey.methods.compiled.ppo:CompiledPPO"
    settings: PPOSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.minibatches = MinibatchSampler(self)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings = self.settings
        with torch.no_grad():
            estimate = self.estimate_advantages(rollout, settings.gae_lambda)
        batches = self.minibatches.sample(
            rollout, estimate, settings.minibatch_size, settings.epochs, step
        )
        return mean_metrics([self.gradient_step(self.loss, batch, step) for batch in batches])

    def loss(self, batch: Minibatch, step: int) -> Loss:
        settings, advantages = self.settings, batch.advantages
        policy, values, _ = self.network(*batch.inputs)
        log_ratios = policy.log_prob(batch.actions) - batch.log_probs
        ratios = log_ratios.clamp(max=20).exp()  # an overflow would cost the whole minibatch

        if settings.standardize_advantages and (valid := advantages[batch.valid]).numel() > 1:
            advantages = (advantages - valid.mean()) / (valid.std() + 1e-8)
        clip_range = self.clip_range(step)
        # -min(r A, clip(r, 1 - ε, 1 + ε) A)
        policy_losses = ops.clipped_surrogate_loss(ratios, advantages, clip_range)
        value_losses = ops.value_loss(values / batch.scale, batch.returns)
        terms = policy_losses, value_losses, policy.entropy()

        change = ratios.detach()[batch.valid] - 1
        kl = (change - log_ratios.detach()[batch.valid]).mean().item()
        metrics = {"kl": kl, "clipped_share": (change.abs() > clip_range).float().mean().item()}
        return actor_critic_loss(self, step, batch.valid, *terms).plus(metrics)

    def clip_range(self, step: int) -> float:
        return self.settings.clip_range * (self.lr_scale(step) if self.settings.anneal_clip else 1)
