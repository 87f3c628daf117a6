"""Soft actor-critic, with a learned temperature (Haarnoja et al. 2018).

The policy climbs its critics' value of its own draws, plus α times its entropy. α moves so as to
hold that entropy at a target.
"""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Method, Parts
from covey.methods.off_policy_critic import NextStep, OffPolicyCritic, OffPolicySettings
from covey.methods.rollout import Rollout
from covey.nets.squashed import SquashedPolicy, SquashedSettings
from covey.ops.distributions import Squashed
from covey.settings import setting

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots


@dataclass(frozen=True)
class SACSettings(SquashedSettings, OffPolicySettings):
    """sac"""

    initial_alpha: float = setting(1.0, "The first weight of the entropy (α).", above=0)
    alpha_lr: float = setting(3e-4, "Adam's rate for log α. 0 holds it still.", low=0, high=10)
    target_entropy: float = setting(
        -1.0, "The entropy that α aims at, for each number of an action."
    )


class SAC(Method):
    Settings = SACSettings
    settings: SACSettings
    network: SquashedPolicy

    def __init__(self, parts: Parts, settings: SACSettings, sync: Sync) -> None:
        super().__init__(parts, settings, sync)
        network, members = self.network, self.optimizer.members
        self.critic = OffPolicyCritic(
            network, network.critics, members["critic_"], parts, settings, sync
        )
        self.replay = self.critic.replayer.replay
        self.log_alpha = nn.Parameter(torch.full((1,), math.log(settings.initial_alpha)))
        adam = replace(parts.optimization, optimizer="adam", lr=1.0, max_grad_norm=math.inf)
        members["alpha_"] = sync.optimizer([self.log_alpha], adam)

    @property
    def alpha(self) -> float:
        """In the critics' unit."""
        return self.log_alpha.exp().item()

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        self.critic.add(rollout)
        rng = np.random.default_rng((step, self.sync.worker, 1))  # apart from the replay's own
        learn_from = partial(self.learn_from, step=step, rng=rng)
        return self.critic.replayer.learn(rollout.steps, step, learn_from)

    def learn_from(self, slots: "Slots", step: int, rng: np.random.Generator) -> Metrics:
        settings, members, critics = self.settings, self.optimizer.members, self.network.critics
        self.optimizer.pull()
        targets = self.critic.targets(slots, partial(self.soft_step, rng=rng))
        metrics = self.critic.regress(slots, targets, step)

        observations = self.replay.observations(slots)
        actions, log_probs = self._draw(observations, rng)
        values = critics(self.network.scale_rows(observations), actions).amin(0)
        loss = (self.alpha * log_probs - values / critics.unit).mean()
        metrics |= members[""].minimize(
            settings.joined(loss, len(slots)), settings.decay(step, self.budget)
        )

        entropy = -log_probs.detach().mean()
        excess = entropy - settings.target_entropy * actions.shape[1]  # the slope along log α
        members["alpha_"].step(excess.view(1), settings.alpha_lr)
        return metrics | {
            "policy_loss": loss.item(),
            "entropy": entropy.item(),
            "alpha": self.alpha,
        }

    def soft_step(self, observations: dict[str, Tensor], rng: np.random.Generator) -> NextStep:
        actions, log_probs = self._draw(observations, rng)
        return NextStep(actions, -self.alpha * self.network.critics.unit * log_probs)

    def state(self) -> State:
        return super().state() | self.critic.state()

    def _draw(
        self, observations: dict[str, Tensor], rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        policy = self.network.distribution(observations)
        assert isinstance(policy, Squashed)
        [actions], [log_probs] = policy.draw(rng)
        return actions, log_probs
