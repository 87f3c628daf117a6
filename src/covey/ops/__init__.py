"""Pure maths: no state and no I/O. Time comes first in every shape.

The names in `__all__` are public, for methods that users write.
"""

from covey.ops.distributions import Categorical, Distribution, Gaussian
from covey.ops.losses import clipped_surrogate_loss, policy_gradient_loss, value_loss
from covey.ops.returns import generalized_advantages, v_trace
from covey.ops.schedules import linear_decay

__all__ = [
    "Categorical",
    "Distribution",
    "Gaussian",
    "clipped_surrogate_loss",
    "generalized_advantages",
    "linear_decay",
    "policy_gradient_loss",
    "v_trace",
    "value_loss",
]
