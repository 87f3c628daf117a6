"""An observation, however it nests, is read as a flat dictionary of arrays."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from covey.errors import InputError

Observations: TypeAlias = dict[str, NDArray[Any]]
"""A batch of observations: one `[B, ...]` array for each field, by the field's name."""

_SMALLEST_IMAGE_SIDE = 16  # anything smaller learns better flattened
_MOST_CHANNELS = 64


@dataclass(frozen=True)
class Field:
    """One leaf of an observation space, and the keys that lead to it."""

    path: tuple[str | int, ...]
    space: gym.Space[Any]

    @property
    def name(self) -> str:
        """`obs` for a plain observation, `obs.a.b` for a nested one."""
        return ".".join(map(str, ("obs", *self.path)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.space.shape or ()

    @property
    def is_categorical(self) -> bool:
        return isinstance(self.space, Discrete | MultiDiscrete)

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """(height, width, channels) if this field is a picture."""
        if not isinstance(self.space, Box) or len(self.shape) not in (2, 3):
            return None
        if self.channels_first:
            channels, height, width = self.shape
        else:
            height, width, channels = (*self.shape, 1)[:3]
        looks_like_pixels = len(self.shape) == 3 or self.space.dtype == np.uint8
        fits = min(height, width) >= _SMALLEST_IMAGE_SIDE and channels <= _MOST_CHANNELS
        return (height, width, channels) if looks_like_pixels and fits else None

    @property
    def channels_first(self) -> bool:
        return len(self.shape) == 3 and self.shape[0] < min(self.shape[2], _SMALLEST_IMAGE_SIDE)

    @property
    def dtype(self) -> type[np.generic]:
        """How a batch stores it. Bytes stay bytes, so that pictures stay small."""
        if self.is_categorical:
            return np.int64
        return np.uint8 if self.space.dtype == np.uint8 else np.float32


class ObservationReader:
    """Copies an environment's observations into rows of a batch."""

    def __init__(self, space: gym.Space[Any]) -> None:
        leaves = list(leaves_of(space))
        usable = Box | Discrete | MultiBinary | MultiDiscrete
        self.fields = [leaf for leaf in leaves if isinstance(leaf.space, usable)]
        self.left_out = [leaf for leaf in leaves if not isinstance(leaf.space, usable)]
        if not self.fields:
            raise InputError(
                f"covey cannot learn from the observation space {space}. Use Box, Discrete, "
                "MultiDiscrete or MultiBinary, alone or inside a Dict or Tuple."
            )
        self._layout = [(field.name, field.path, field.shape) for field in self.fields]

    def allocate(self, rows: int) -> Observations:
        return {field.name: np.zeros((rows, *field.shape), field.dtype) for field in self.fields}

    def write(self, observation: Any, batch: Observations, row: int) -> None:
        for name, path, shape in self._layout:
            value = observation
            try:
                for key in path:
                    value = value[key]
                # Unchecked, a single number would fill the whole row.
                if np.shape(value) != shape:
                    raise ValueError(f"its shape is {np.shape(value)}")
                batch[name][row] = value
            except (LookupError, TypeError, ValueError) as error:
                raise InputError(
                    f"{name} does not fit the observation space, which gives it the shape {shape} "
                    f"({error}). Pass the observation alone, and keep it within its space."
                ) from None


def leaves_of(space: gym.Space[Any], path: tuple[str | int, ...] = ()) -> Iterator[Field]:
    if isinstance(space, Dict):
        for key, child in space.items():
            yield from leaves_of(child, (*path, key))
    elif isinstance(space, Tuple):
        for index, child in enumerate(space.spaces):
            yield from leaves_of(child, (*path, index))
    else:
        yield Field(path, space)
