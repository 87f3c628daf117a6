"""Pure maths: no state and no I/O. Time comes first in every shape."""

from covey.ops.distributions import Categorical, Distribution, Gaussian
from covey.ops.losses import policy_gradient_loss, value_loss
from covey.ops.matrices import orthogonalize
from covey.ops.returns import generalized_advantages
from covey.ops.schedules import linear_decay

__all__ = [
    "Categorical",
    "Distribution",
    "Gaussian",
    "generalized_advantages",
    "linear_decay",
    "orthogonalize",
    "policy_gradient_loss",
    "value_loss",
]
