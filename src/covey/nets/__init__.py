"""Networks: input scaling, encoders, recurrent cores, heads, and the `Policy` that joins them."""

from covey.nets.blueprint import Blueprint
from covey.nets.policy import Actor, Choice, Policy, Prediction
from covey.nets.settings import NetworkSettings

__all__ = ["Actor", "Blueprint", "Choice", "NetworkSettings", "Policy", "Prediction"]
