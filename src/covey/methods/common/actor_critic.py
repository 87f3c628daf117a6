"""The loss that actor-critic methods share: the policy's, the critic's, and an entropy bonus."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor

from covey.data.rollout import Rollout, Rows
from covey.methods.common.gradient import GradientMethod, Loss
from covey.utils.settings import key_setting, setting


@dataclass(frozen=True)
class ActorCriticSettings:
    """Actor-critic"""

    gae_lambda: float = key_setting(
        0.9, "0 trusts the critic after one step; 1 gives the n-step return.", low=0, high=1
    )
    value_weight: float = setting(1.0, "Weight of half the squared value error.", low=0)
    entropy_weight: float = key_setting(0.01, "Weight of the entropy bonus, which explores.", low=0)
    anneal_entropy: bool = setting(True, "entropy_weight falls with the learning rate.")

    def entropy_weight_at(self, lr_scale: float) -> float:
        return self.entropy_weight * (lr_scale if self.anneal_entropy else 1)


def actor_critic_loss(
    method: GradientMethod,
    step: int,
    valid: Rows,
    policy_losses: Tensor,
    value_losses: Tensor,
    entropies: Tensor,
) -> Loss:
    """The weighted sum of the three terms, each given for every row, over the `valid` ones."""
    settings: Any = method.settings
    terms = [term[valid] for term in (policy_losses, value_losses, entropies)]
    samples = max(1, terms[0].numel())
    policy_loss, value_loss, entropy = (term.sum() / samples for term in terms)
    entropy_weight = settings.entropy_weight_at(method.lr_scale(step))
    loss = policy_loss + settings.value_weight * value_loss - entropy_weight * entropy
    metrics = {"policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
    return Loss(loss, samples, {name: term.item() for name, term in metrics.items()})


def truncated_importance_weights(log_probs: Tensor, rollout: Rollout) -> Tensor:
    """min(1, π/μ): an action counts no more than the policy would now draw it.

    The papers have no such weight. Without it, an action that other workers have already ruled out
    is pushed down without end, and with many workers the policy collapses.
    """
    return (log_probs.detach() - rollout.log_probs).clamp(max=0).exp()
