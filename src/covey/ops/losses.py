"""Losses for each step. The method decides whether to sum or average them."""

from torch import Tensor, nn

from covey.ops.shapes import require_same_shape


def policy_gradient_loss(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """Descending this makes actions with a positive advantage likelier (Williams 1992)."""
    require_same_shape(log_probs, advantages)
    return -log_probs * advantages.detach()


def value_loss(values: Tensor, targets: Tensor) -> Tensor:
    """Half the squared error, with the targets held still."""
    require_same_shape(values, targets)
    return 0.5 * (targets.detach() - values).square()


def huber_loss(values: Tensor, targets: Tensor, limit: float = 1.0) -> Tensor:
    """`value_loss` up to an error of `limit`, and no steeper beyond."""
    require_same_shape(values, targets)
    return nn.functional.huber_loss(values, targets.detach(), reduction="none", delta=limit)


def clipped_surrogate_loss(ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """PPO's objective, negated (Schulman et al. 2017). `ratios` are new over old probabilities.

    Moving a probability more than `clip_range` the way its advantage points gains nothing more.
    """
    require_same_shape(ratios, advantages)
    advantages = advantages.detach()
    clipped = ratios.clamp(1 - clip_range, 1 + clip_range)
    return -(ratios * advantages).minimum(clipped * advantages)
