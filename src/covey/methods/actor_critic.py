"""What the actor-critic methods share: a loss of three terms, and its schedule."""

from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor

from covey.methods.interfaces import Metrics
from covey.methods.method import Method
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

    def entropy_weight_at(self, step: int) -> float:
        return self.entropy_weight * (self.decay(step) if self.anneal_entropy else 1)


def descend(
    method: Method,
    step: int,
    policy_losses: Tensor,
    value_losses: Tensor,
    entropies: Tensor,
    other_losses: Sequence[Tensor] = (),
) -> Metrics:
    """One optimiser step on the three terms, each given for every sample, and on any others."""
    settings: ActorCriticSettings = method.settings
    samples = max(1, policy_losses.numel())
    policy_loss, value_loss, entropy = (
        term.sum() / samples for term in (policy_losses, value_losses, entropies)
    )
    entropy_weight = settings.entropy_weight_at(step)
    loss = policy_loss + settings.value_weight * value_loss - entropy_weight * entropy
    loss = sum(other_losses, settings.joined(loss, samples))
    return method.optimizer.minimize(loss, lr_scale=settings.decay(step)) | {
        "policy_loss": policy_loss.item(),
        "value_loss": value_loss.item(),
        "entropy": entropy.item(),
    }
