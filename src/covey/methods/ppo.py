"""Proximal policy optimisation (Schulman et al. 2017).

Several epochs of minibatch steps on one rollout. The objective stops rewarding a change once an
action's probability has moved `clip_range` from what it was when the action was drawn.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from covey import ops
from covey.methods.actor_critic import ActorCriticSettings, descend
from covey.methods.interfaces import Metrics, Sync, mean_metrics
from covey.methods.method import Method, Parts
from covey.methods.minibatches import Dealer, Minibatch, MinibatchSettings
from covey.methods.rollout import Rollout, advantages_of
from covey.settings import setting


@dataclass(frozen=True)
class PPOSettings(MinibatchSettings, ActorCriticSettings):
    """ppo"""

    epochs: int = setting(4, "Passes over each rollout.", low=1, high=1000)
    clip_range: float = setting(0.2, "How far a probability's ratio may stray from 1.", above=0)
    anneal_clip: bool = setting(False, "clip_range falls with the learning rate.")
    standardize_advantages: bool = setting(
        True, "Give each minibatch's advantages mean 0 and deviation 1."
    )


class PPO(Method):
    Settings = PPOSettings
    settings: PPOSettings

    def __init__(self, parts: Parts, settings: PPOSettings, sync: Sync) -> None:
        self._dealer = Dealer(parts, settings)
        super().__init__(parts, settings, sync)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings = self.settings
        with torch.no_grad():
            _, values, next_values = self.unroll(rollout)
        advantages = advantages_of(
            rollout, values, next_values, settings.gamma, settings.gae_lambda
        )
        returns = advantages + values
        unit = self.observe_returns(returns)

        fields = (rollout.actions, rollout.log_probs, advantages / unit, returns / unit)
        history = [
            self._step(batch, [each[batch.places] for each in fields], unit, step)
            for batch in self._dealer.deal(rollout, settings.minibatch_size, settings.epochs, step)
        ]
        self.observe(rollout)  # only now, so that the first minibatch sees what the actor saw
        return mean_metrics(history)

    def _step(self, batch: Minibatch, fields: list[Tensor], unit: float, step: int) -> Metrics:
        settings, (actions, old_log_probs, advantages, returns) = self.settings, fields
        self.optimizer.pull()
        distribution, values, _ = self.network(*batch.inputs)
        log_ratios = distribution.log_prob(actions) - old_log_probs
        ratios = log_ratios.clamp(max=20).exp()  # an overflow would cost the whole minibatch

        if settings.standardize_advantages and advantages.numel() > 1:
            advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
        clip_range = settings.clip_range * (
            settings.decay(step, self.budget) if settings.anneal_clip else 1
        )
        metrics = descend(
            self,
            step,
            ops.clipped_surrogate_loss(ratios, advantages, clip_range),
            ops.value_loss(values / unit, returns),
            distribution.entropy(),
        )
        change = ratios.detach() - 1
        return metrics | {
            "kl": (change - log_ratios.detach()).mean().item(),
            "clipped_share": (change.abs() > clip_range).float().mean().item(),
        }
