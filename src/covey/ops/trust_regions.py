"""The maths of a natural gradient."""

from collections.abc import Callable

import torch
from torch import Tensor

from covey.ops.distributions import Categorical, Distribution, Gaussian, Joint, MultiCategorical

_SETTLED = 1e-10  # of the squared residual that the solver starts with


def kl_divergence(old: Distribution, new: Distribution) -> Tensor:
    """KL(old ‖ new) for each of a batch, with `old` held still."""
    match old, new:
        case Categorical(theirs), Categorical(ours):
            log_probs = theirs.detach().log_softmax(-1)
            return (log_probs.exp() * (log_probs - ours.log_softmax(-1))).sum(-1)
        case Gaussian(old_mean, old_log_std), Gaussian(mean, log_std):
            log_ratios = old_log_std.detach() - log_std
            shifts = (old_mean.detach() - mean) / log_std.exp()
            return (((2 * log_ratios).expm1() + shifts.square()) / 2 - log_ratios).sum(-1)
        case MultiCategorical(old_choices), MultiCategorical(choices):
            return kl_divergence(old_choices, choices).sum(-1)
        case Joint(old_parts), Joint(parts):
            return torch.stack(list(map(kl_divergence, old_parts, parts))).sum(0)
    raise TypeError(f"There is no KL divergence from {type(old)} to {type(new)}.")


def conjugate_gradient(multiply: Callable[[Tensor], Tensor], b: Tensor, iterations: int) -> Tensor:
    """Nearly the x for which A x = b, given only products with a positive definite A."""
    x, residual, direction = torch.zeros_like(b), b, b
    error = first_error = residual @ residual
    for _ in range(iterations):
        if not error > _SETTLED * first_error:
            break
        product = multiply(direction)
        length = error / (direction @ product)
        x, residual = x + length * direction, residual - length * product
        error, last_error = residual @ residual, error
        direction = residual + error / last_error * direction
    return x
