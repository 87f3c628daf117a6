"""Networks: input scaling, encoders, action heads, and the `Policy` that joins them."""

from covey.nets.policy import Policy, Prediction
from covey.nets.settings import NetworkSettings

__all__ = ["NetworkSettings", "Policy", "Prediction"]
