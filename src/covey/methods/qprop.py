"""Q-Prop (Gu et al. 2017): TRPO, with an off-policy critic as a control variate.

The critic's slope at the policy's mean predicts part of each advantage. That part is taken out of
the sampled gradient, and its exact expectation is put back, which leaves less variance.
"""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Parts
from covey.methods.off_policy_critic import NextStep, OffPolicyCritic, OffPolicySettings
from covey.methods.rollout import Rollout
from covey.methods.trpo import TRPO, Surrogate, TRPOSettings
from covey.nets.action_critics import ActionCritics, ActionCriticSettings, require_continuous
from covey.ops import Distribution
from covey.ops.merges import merges_of
from covey.settings import setting

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots


@dataclass(frozen=True)
class QPropSettings(ActionCriticSettings, OffPolicySettings, TRPOSettings):
    """qprop"""

    control_variate: str = setting(
        "conservative",
        "Where the critic disagrees with an advantage's sign, conservative drops it (η = 0), "
        "aggressive turns it round (-1), and constant keeps it (1), which alone is unbiased.",
        choices=("conservative", "aggressive", "constant"),
    )
    q_lr: float = setting(1e-3, "The action critic's learning rate.", above=0, high=10)


class QProp(TRPO):
    Settings = QPropSettings
    settings: QPropSettings

    def __init__(self, parts: Parts, settings: QPropSettings, sync: Sync) -> None:
        require_continuous(parts.blueprint.spaces)
        super().__init__(parts, settings, sync)
        self.q = ActionCritics(self.network, settings, count=1)
        optimizer = self.optimizer.members["q_"] = sync.optimizer(
            self.q.parameters(),
            replace(parts.optimization, lr=settings.q_lr),
            self.q.hidden_matrices(),
        )
        self.critic = OffPolicyCritic(self.network, self.q, optimizer, parts, settings, sync)
        self.replay = self.critic.replayer.replay

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        def fit(slots: "Slots") -> Metrics:
            return self.critic.regress(slots, self.critic.targets(slots, self._at_the_mean), step)

        self.optimizer.pull()
        self.critic.add(rollout)
        return self.critic.replayer.learn(rollout.steps, step, fit) | super().learn(rollout, step)

    def surrogate(self, rollout: Rollout, old: Distribution, advantages: Tensor) -> Surrogate:
        slopes = self.slopes(rollout, old.mode())
        predicted = (slopes * (rollout.actions - old.mode())).sum(-1)
        agreement = advantages.sign() * predicted.sign()
        eta = {
            "conservative": agreement.clamp(min=0),
            "aggressive": agreement,
            "constant": torch.ones_like(agreement),
        }[self.settings.control_variate]
        left = advantages - eta * predicted
        left = left - self.sync.mean(left.mean())
        log_probs, unit = old.log_prob(rollout.actions), self.q.unit

        def surrogate(new: Distribution) -> Tensor:
            sampled = left * (new.log_prob(rollout.actions) - log_probs).exp()
            expected = eta * (slopes * (new.mode() - old.mode())).sum(-1)
            return (sampled + expected).mean() / unit

        return surrogate

    def slopes(self, rollout: Rollout, means: Tensor) -> Tensor:
        """[T, B, width]: of Q along the action, at the policy's mean."""
        at = means.detach().flatten(0, 1).requires_grad_()
        values = self.q(self.network.scale_rows(rollout.observations), at)
        return torch.autograd.grad(values.sum(), at)[0].view_as(means)

    def state(self) -> State:
        scale = State(summed=dict(self.q.named_buffers("q")), merges=merges_of(self.q, "q"))
        return super().state() | self.critic.state() | scale

    def _at_the_mean(self, observations: dict[str, Tensor]) -> NextStep:
        return NextStep(self.network.distribution(observations).mode()[0])
