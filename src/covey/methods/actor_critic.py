"""What the actor-critic methods share: a loss of three terms, and its schedule."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from covey.methods.budget import Budget
from covey.methods.interfaces import Metrics
from covey.methods.method import Method
from covey.methods.rollout import Rollout
from covey.methods.schedule import ScheduleSettings
from covey.settings import setting


@dataclass(frozen=True)
class ActorCriticSettings(ScheduleSettings):
    """Actor-critic methods"""

    gae_lambda: float = setting(
        0.9, "0 trusts the critic after one step; 1 gives the n-step return.", low=0, high=1
    )
    value_weight: float = setting(1.0, "Weight of half the squared value error.", low=0)
    entropy_weight: float = setting(0.01, "Weight of the entropy bonus, which explores.", low=0)
    anneal_entropy: bool = setting(True, "entropy_weight falls with the learning rate.")

    def entropy_weight_at(self, step: int, budget: Budget) -> float:
        return self.entropy_weight * (self.decay(step, budget) if self.anneal_entropy else 1)


def likelihood_weights(log_probs: Tensor, rollout: Rollout) -> Tensor:
    """min(1, π/μ): an action counts no more than the policy would now draw it.

    The papers have no such weight. Without it, an action that other workers have already ruled out
    is pushed down without end, and with many workers the policy collapses.
    """
    return (log_probs.detach() - rollout.log_probs).clamp(max=0).exp()


def descend(
    method: Method,
    step: int,
    policy_losses: Tensor,
    value_losses: Tensor,
    entropies: Tensor,
    other_losses: Sequence[Tensor] = (),
) -> Metrics:
    """One optimiser step on the three terms, each given for every sample, and on other means."""
    settings: ActorCriticSettings = method.settings
    samples = max(1, policy_losses.numel())
    policy_loss, value_loss, entropy = (
        term.sum() / samples for term in (policy_losses, value_losses, entropies)
    )
    entropy_weight = settings.entropy_weight_at(step, method.budget)
    loss = policy_loss + settings.value_weight * value_loss - entropy_weight * entropy
    loss = settings.joined(sum(other_losses, loss), samples)
    return method.optimizer.minimize(loss, lr_scale=settings.decay(step, method.budget)) | {
        "policy_loss": policy_loss.item(),
        "value_loss": value_loss.item(),
        "entropy": entropy.item(),
    }
