"""Q-Prop (Gu et al. 2017): TRPO, with an off-policy critic as a control variate.

The critic's slope at the policy's mean predicts part of each advantage. That part is taken out of
the sampled gradient, and its exact expectation is put back, which leaves less variance.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.state import State
from covey.methods.base import Estimate
from covey.methods.common.off_policy_critic import OffPolicyCritic, PolyakSettings
from covey.methods.common.replay import ExperienceReplay, ReplaySettings
from covey.methods.trpo import TRPO, Surrogate, TRPOSettings
from covey.nets.action_critics import ActionCritics, ActionCriticSettings
from covey.ops import Distribution
from covey.ops.merges import merges_of
from covey.utils.settings import setting


@dataclass(frozen=True)
class QPropSettings(TRPOSettings, ActionCriticSettings, ReplaySettings, PolyakSettings):
    """Q-Prop"""

    control_variate: str = setting(
        "conservative",
        "Where the critic disagrees with an advantage's sign, conservative drops it (η = 0), "
        "aggressive turns it round (-1), and constant keeps it (1), which alone is unbiased.",
        choices=("conservative", "aggressive", "constant"),
    )
    q_lr: float = setting(1e-3, "The action critic's learning rate.", above=0, high=10)


class QProp(TRPO):
    """trpo with an off-policy critic as control variate (Gu et al. 2017)."""

    Settings, action_kind, defaults_from = QPropSettings, "continuous", ("trpo",)
    settings: QPropSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.replay = ExperienceReplay(self)
        self.q = ActionCritics(self.network, self.settings, count=1)
        rate = replace(self.spec.optimization, lr=self.settings.q_lr)
        optimizer = self.sync.optimizer(self.q.parameters(), rate, self.q.hidden_matrices())
        self.optimizer.members["q_"] = optimizer
        self.critic = OffPolicyCritic(self, self.q, optimizer)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe_rewards(self.q.scale, rollout.rewards)
        self.replay.add(rollout)
        batches = self.replay.sample(rollout.steps, step)
        history = [self.critic.fit(batch, self.mean_action, step) for batch in batches]
        return mean_metrics(history) | super().learn(rollout, step)

    def mean_action(self, observations: dict[str, Tensor]) -> tuple[Tensor, float]:
        return self.network.distribution(observations).mode()[0], 0.0

    def surrogate(self, rollout: Rollout, estimate: Estimate) -> Surrogate:
        old, advantages, valid = estimate.distribution, estimate.advantages, rollout.valid_rows
        slopes = self.slopes(rollout, old.mode())
        predicted = (slopes * (rollout.actions - old.mode())).sum(-1)
        agreement = advantages.sign() * predicted.sign()
        eta = {
            "conservative": agreement.clamp(min=0),
            "aggressive": agreement,
            "constant": torch.ones_like(agreement),
        }[self.settings.control_variate]
        left = advantages - eta * predicted
        left = left - self.sync.mean(left[valid].mean())
        log_probs, scale = old.log_prob(rollout.actions), self.q.scale.size()

        def surrogate(new: Distribution) -> Tensor:
            sampled = left * (new.log_prob(rollout.actions) - log_probs).exp()
            expected = eta * (slopes * (new.mode() - old.mode())).sum(-1)
            return (sampled + expected)[valid].mean() / scale

        return surrogate

    def slopes(self, rollout: Rollout, means: Tensor) -> Tensor:
        """[T, B, width]: of Q along the action, at the policy's mean."""
        at = means.detach().flatten(0, 1).requires_grad_()
        values = self.q(self.network.scale_rows(rollout.observations), at)
        return torch.autograd.grad(values.sum(), at)[0].view_as(means)

    def state(self) -> State:
        scale = State(summed=dict(self.q.named_buffers("q")), merges=merges_of(self.q, "q"))
        return super().state() | scale
