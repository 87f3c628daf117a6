"""What Gymnasium's spaces mean to covey. Both environments and networks read them from here."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from covey.spaces.actions import ActionDecoder
from covey.spaces.masks import MASK, MaskFinder, MaskReader
from covey.spaces.observations import Field, ObservationReader, Observations

__all__ = [
    "MASK",
    "ActionDecoder",
    "Field",
    "MaskFinder",
    "MaskReader",
    "ObservationReader",
    "Observations",
    "Spaces",
]


@dataclass(frozen=True)
class Spaces:
    """What a policy sees and what it chooses."""

    observation: gym.Space[Any]
    action: gym.Space[Any]

    @property
    def has_images(self) -> bool:
        return any(field.image_shape for field in ObservationReader(self.observation).fields)

    def fits(self, other: "Spaces") -> bool:
        """Whether a policy for one can play the other, by its fields' names and shapes."""
        return self._layout() == other._layout()

    def blank_observations(self, rows: int) -> Observations:
        """Zeros, or each field's first category, with any mask allowing everything."""
        reader = ObservationReader(self.observation)
        blank = reader.allocate(rows)
        for field in reader.fields:
            blank[field.name][:] = getattr(field.space, "start", 0)
        if options := sum(ActionDecoder(self.action).choices):
            blank[MASK] = np.ones((rows, options), bool)
        return blank

    def _layout(self) -> object:
        fields = ObservationReader(self.observation).fields
        return {f.name: f.space if f.is_categorical else f.shape for f in fields}, self.action
