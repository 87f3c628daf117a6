"""Networks: input scaling, encoders, recurrent cores, heads, and the `Policy` that joins them."""

from covey.nets.policy import Actor, Choice, Policy, Prediction
from covey.nets.settings import NetworkSettings
from covey.nets.spec import PolicySpec

__all__ = ["Actor", "Choice", "NetworkSettings", "Policy", "PolicySpec", "Prediction"]
