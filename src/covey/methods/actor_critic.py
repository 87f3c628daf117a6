"""What the actor-critic methods share: a loss of three terms, and its schedule."""

from dataclasses import dataclass

from torch import Tensor

from covey import ops
from covey.methods.interfaces import Metrics
from covey.methods.method import Method, MethodSettings
from covey.settings import setting


@dataclass(frozen=True)
class ActorCriticSettings(MethodSettings):
    """Actor-critic methods"""

    gae_lambda: float = setting(
        0.9, "0 trusts the critic after one step; 1 gives the n-step return.", low=0, high=1
    )
    value_weight: float = setting(1.0, "Weight of half the squared value error.", low=0)
    entropy_weight: float = setting(0.01, "Weight of the entropy bonus, which explores.", low=0)
    loss_reduction: str = setting(
        "mean", "How the losses of a rollout's steps are joined.", choices=("mean", "sum")
    )
    schedule_steps: int = setting(
        500_000, "The learning rate falls linearly, as if to reach zero at this step.", low=1
    )
    schedule_floor: float = setting(
        0.1, "The share of the learning rate at which its fall stops.", low=0, high=1
    )
    anneal_entropy: bool = setting(True, "entropy_weight falls with the learning rate.")

    def decay(self, step: int) -> float:
        return ops.linear_decay(step, self.schedule_steps, self.schedule_floor)


def descend(
    method: Method, step: int, policy_losses: Tensor, value_losses: Tensor, entropies: Tensor
) -> Metrics:
    """One optimiser step on the three terms, each given for every sample."""
    settings: ActorCriticSettings = method.settings
    decay, samples = settings.decay(step), max(1, policy_losses.numel())
    policy_loss, value_loss, entropy = (
        term.sum() / samples for term in (policy_losses, value_losses, entropies)
    )
    entropy_weight = settings.entropy_weight * (decay if settings.anneal_entropy else 1)
    loss = policy_loss + settings.value_weight * value_loss - entropy_weight * entropy
    if settings.loss_reduction == "sum":
        loss = loss * samples
    return method.optimizer.minimize(loss, lr_scale=decay) | {
        "policy_loss": policy_loss.item(),
        "value_loss": value_loss.item(),
        "entropy": entropy.item(),
    }
