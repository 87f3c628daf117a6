"""Networks: input scaling, encoders, action heads, and the `Policy` that joins them."""

from covey.nets.policy import Actor, Policy, Prediction
from covey.nets.settings import NetworkSettings

__all__ = ["Actor", "NetworkSettings", "Policy", "Prediction"]
