"""What Gymnasium's spaces mean to covey. Both environments and networks read them from here."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym

from covey.spaces.actions import ActionDecoder
from covey.spaces.observations import Field, ObservationReader, Observations

__all__ = ["ActionDecoder", "Field", "ObservationReader", "Observations", "Spaces"]


@dataclass(frozen=True)
class Spaces:
    """What a policy sees and what it chooses."""

    observation: gym.Space[Any]
    action: gym.Space[Any]
