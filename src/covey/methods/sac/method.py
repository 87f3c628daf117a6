"""Soft actor-critic, with a learned temperature (Haarnoja et al. 2018).

The policy climbs its critics' value of its own draws, plus α times its entropy. α moves so as to
hold that entropy at a target.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Transitions
from covey.methods.base import ASYNCHRONOUS
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss
from covey.methods.common.hindsight import HindsightSettings
from covey.methods.common.off_policy_critic import OffPolicyCritic, PolyakSettings
from covey.methods.common.replay import ExperienceReplay, ReplaySettings
from covey.methods.sac.network import SACPolicy, SquashedSettings
from covey.ops.distributions import Squashed
from covey.optim import OptimizerGroup
from covey.spaces.actions import ActionDecoder
from covey.utils.settings import setting


@dataclass(frozen=True)
class SACSettings(
    GradientSettings, SquashedSettings, ReplaySettings, PolyakSettings, HindsightSettings
):
    """SAC"""

    initial_alpha: float = setting(1.0, "The first weight of the entropy (α).", above=0)
    alpha_lr: float = setting(3e-4, "Adam's rate for log α. 0 holds it still.", low=0, high=10)
    target_entropy: float = setting(
        -1.0, "The entropy that α aims at, for each number of an action."
    )
    n_step: int = setting(1, "Rewards in a target before it bootstraps.", low=1, high=1000)
    policy_delay: int = setting(
        1, "Updates of the critics for each of the policy, within a rollout's.", low=1
    )


class SAC(GradientMethod):
    """Soft actor-critic (Haarnoja et al. 2018)."""

    Settings, policy_class = SACSettings, SACPolicy
    action_kind, sync_modes, observes_first = "continuous", ASYNCHRONOUS, True
    fixed_settings: ClassVar = {"separate_critic": True}
    needed_settings = ("adam_betas", "adam_eps")  # for α
    # Dense networks learn by this twin of the code below, unless compile=false.
    compiled_learner = "covey.methods.compiled.sac:CompiledSAC"
    settings: SACSettings
    network: SACPolicy

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        members = self.optimizer.members
        self.replay = ExperienceReplay(self, self.settings.n_step)
        self.critic = OffPolicyCritic(self, self.network.critics, members["critic_"])
        self.actor_optimizer = OptimizerGroup({"": members[""]})
        self.log_alpha = nn.Parameter(torch.full((1,), math.log(self.settings.initial_alpha)))
        adam = replace(self.spec.optimization, optimizer="adam", lr=1.0, max_grad_norm=math.inf)
        members["alpha_"] = self.build_optimizer([self.log_alpha], adam)
        numbers = ActionDecoder(self.network.spaces.action).numbers
        self._target_entropy = self.settings.target_entropy * numbers

    @property
    def alpha(self) -> float:
        """As a share of the returns' scale."""
        return math.exp(self.log_alpha.item())

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        batches, rng = self.remember(rollout, step)
        history = []
        for number, batch in enumerate(batches):
            history.append(self.critic.fit(batch, partial(self.soft_action, rng=rng), step))
            if number % self.settings.policy_delay == 0:
                history.append(self.fit_actor(batch, step, rng))
        return mean_metrics(history)

    def remember(
        self, rollout: Rollout, step: int
    ) -> tuple[Iterator[Transitions], np.random.Generator]:
        """Add it to the replay. Gives the batches that it has earned, and their source of noise."""
        self.observe_rewards(self.network.critics.scale, rollout.rewards)
        self.replay.add(rollout)
        rng = np.random.default_rng((step, self.sync.worker, 1))  # apart from the replay's own
        return self.replay.sample(rollout.steps, step), rng

    def fit_actor(self, batch: Transitions, step: int, rng: np.random.Generator) -> Metrics:
        actor_loss = partial(self.actor_loss, rng=rng)
        metrics = self.gradient_step(actor_loss, batch, step, self.actor_optimizer)
        return metrics | self.fit_alpha(metrics["entropy"])

    def fit_alpha(self, entropy: float) -> Metrics:
        excess = np.array([entropy - self._target_entropy], np.float32)  # the slope along log α
        self.optimizer.members["alpha_"].step(torch.from_numpy(excess), self.settings.alpha_lr)
        return {"alpha": self.alpha}

    def soft_action(
        self, observations: dict[str, Tensor], rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        actions, log_probs = self._draw(observations, rng)
        return actions, -self.alpha * self.network.critics.scale.size() * log_probs

    def actor_loss(self, batch: Transitions, step: int, rng: np.random.Generator) -> Loss:
        critics, (actions, log_probs) = self.network.critics, self._draw(batch.observations, rng)
        q = critics(self.network.scale_rows(batch.observations), actions).amin(0)
        loss = (self.alpha * log_probs - q / critics.scale.size()).mean()
        metrics = {"policy_loss": loss.item(), "entropy": -log_probs.detach().mean().item()}
        return Loss(loss, len(batch), metrics)

    def _draw(
        self, observations: dict[str, Tensor], rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        policy = self.network.distribution(observations)
        assert isinstance(policy, Squashed)
        [actions], [log_probs] = policy.draw(rng)
        return actions, log_probs
