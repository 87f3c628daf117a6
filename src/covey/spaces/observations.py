"""An observation, however it nests, is read as a flat dictionary of arrays."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from types import EllipsisType
from typing import TYPE_CHECKING, Any, TypeAlias

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from covey.errors import InputError

if TYPE_CHECKING:
    from torch import Tensor

Observations: TypeAlias = dict[str, NDArray[Any]]
"""A batch of observations: one `[B, ...]` array for each field, by the field's name."""

_SMALLEST_IMAGE_SIDE, _SMALLEST_GRID_SIDE = 16, 5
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
    def bounds(self) -> tuple[Any, Any]:
        """The lowest and the highest values of its space."""
        space: Any = self.space
        if not self.is_categorical:
            return (space.low, space.high) if isinstance(space, Box) else (0, 1)
        low = np.asarray(space.start, np.int64)
        return low, low + (space.n if isinstance(space, Discrete) else space.nvec) - 1

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """(height, width, channels) if this field is an image."""
        looks_like_pixels = len(self.shape) > 2 or self.space.dtype == np.uint8
        return self._planes(_SMALLEST_IMAGE_SIDE) if looks_like_pixels else None

    @property
    def grid_shape(self) -> tuple[int, int, int] | None:
        """The same, if it is a board: too small for an image, with planes that lie in [-1, 1]."""
        space: Any = self.space
        if self.image_shape or len(self.shape) != 3 or not isinstance(space, Box):
            return None
        is_planes = space.low.min() >= -1 and space.high.max() <= 1
        return self._planes(_SMALLEST_GRID_SIDE) if is_planes else None

    @property
    def is_stack(self) -> bool:
        """Whether its first axis counts frames that each have channels."""
        return len(self.shape) == 4

    @property
    def frames(self) -> int:
        return self.shape[0] if self.is_stack else 1

    @property
    def channels_first(self) -> bool:
        return len(self.shape) > 2 and self.shape[-3] < min(self.shape[-1], _SMALLEST_IMAGE_SIDE)

    def as_images(self, values: "Tensor") -> "Tensor":
        """[..., height, width, channels], with any frames side by side, oldest first."""
        if len(self.shape) == 2:
            return values.unsqueeze(-1)
        values = values.movedim(-3, -1) if self.channels_first else values
        return values.movedim(-4, -2).flatten(-2) if self.is_stack else values

    def colors(self, frame_stack: int) -> int:
        """The channels of one frame of an image."""
        assert self.image_shape
        return self.image_shape[-1] // frame_stack // self.frames

    def newest_frame(self, values: "Tensor", frame_stack: int) -> "Tensor":
        """[..., height, width, colors]"""
        return self.as_images(values)[..., -self.colors(frame_stack) :]

    @property
    def dtype(self) -> type[np.generic]:
        """How a batch stores it. Bytes stay bytes, so that images stay small."""
        if self.is_categorical:
            return np.int64
        return np.uint8 if self.space.dtype == np.uint8 else np.float32

    def _planes(self, smallest_side: int) -> tuple[int, int, int] | None:
        if not isinstance(self.space, Box) or len(self.shape) not in (2, 3, 4):
            return None
        if self.channels_first:
            colors, height, width = self.shape[-3:]
        else:
            height, width, colors = (*self.shape[-3:], 1)[:3]
        channels = self.frames * colors
        fits = min(height, width) >= smallest_side and channels <= _MOST_CHANNELS
        return (height, width, channels) if fits else None


class ObservationReader:
    """Copies an environment's observations into rows of a batch, but for the `unread` fields."""

    def __init__(self, space: gym.Space[Any], unread: Collection[str] = ()) -> None:
        leaves = [leaf for leaf in leaves_of(space) if leaf.name not in unread]
        usable = Box | Discrete | MultiBinary | MultiDiscrete
        self.fields = [leaf for leaf in leaves if isinstance(leaf.space, usable)]
        self.left_out = [leaf for leaf in leaves if not isinstance(leaf.space, usable)]
        if not self.fields:
            raise InputError(
                f"covey cannot learn from the observation space {space}.",
                "Use Box, Discrete, MultiDiscrete or MultiBinary, alone or inside a Dict or Tuple.",
            )
        self._layout = [
            (field.name, field.path, field.shape, _value_check(field)) for field in self.fields
        ]

        is_floats = isinstance(space, Box) and self.fields[0].dtype is np.float32
        self.plain_shape = space.shape if is_floats else None
        """That of the space, if it is one array of floats."""

    def allocate(self, rows: int) -> Observations:
        return {field.name: np.zeros((rows, *field.shape), field.dtype) for field in self.fields}

    def read_one(self, observation: Any) -> Observations:
        """As a batch of one."""
        if getattr(observation, "shape", 0) == self.plain_shape and observation.dtype == np.float32:
            return {"obs": np.array(observation)[None]}
        self.write(observation, batch := self.allocate(1), 0)
        return batch

    def read_batch(self, observations: Any, rows: int) -> Observations:
        """New arrays, from those of a vector environment."""
        self.write(observations, batch := self.allocate(rows), ...)
        return batch

    def write(self, observation: Any, batch: Observations, row: int | EllipsisType) -> None:
        """Into that row, or with `...` a batch into them all."""
        for name, path, own_shape, check_values in self._layout:
            value, shape = observation, batch[name].shape if row is ... else own_shape
            try:
                for key in path:
                    value = value[key]
                # Unchecked, a single number would fill the whole row.
                if np.shape(value) != shape:
                    if math.prod(own_shape) != 1 or np.size(value) != math.prod(shape):
                        raise ValueError(f"its shape is {np.shape(value)}")
                    value = np.reshape(value, shape)
                if check_values is None or (problem := check_values(value)) is None:
                    batch[name][row] = value
                    continue
            except (LookupError, TypeError, ValueError) as error:
                what = "a row for every environment" if row is ... else "the observation alone"
                raise InputError(
                    f"{name} does not fit the observation space, which gives it the shape {shape} "
                    f"({error}).",
                    f"Pass {what}, and keep it within its space.",
                ) from None
            raise InputError(f"{name} {problem[0]}", problem[1])


def _value_check(field: Field) -> Callable[[Any], tuple[str, str] | None] | None:
    """Gives a cause and a cure for a value that a batch of whole numbers would store as another."""
    space: Any = field.space
    if field.dtype is np.float32:
        return None
    low, high = field.bounds if field.is_categorical else (0, 255)
    usual = range(int(low), int(high) + 1) if isinstance(space, Discrete) else ()

    def check(value: Any) -> tuple[str, str] | None:
        if usual and isinstance(value, int | np.integer) and int(value) in usual:
            return None
        if (values := np.asarray(value)).dtype == np.uint8 and not field.is_categorical:
            return None
        if not (is_inside := (values >= low) & (values <= high)).all():
            return (
                f"holds {values[~is_inside].flat[0]}, which is outside its space, {space}.",
                "Widen observation_space, or keep the observation within it.",
            )
        # Rounding is no loss to an image that spans many shades.
        is_dim = not field.image_shape or values.max() < 2
        if values.dtype.kind == "f" and is_dim and (fractions := values[values % 1 != 0]).size:
            return (
                f"holds fractions such as {fractions[0]:g}, which {space.dtype} would lose.",
                "Use a Box with dtype=np.float32, or return whole numbers.",
            )
        return None

    return check


def leaves_of(space: gym.Space[Any], path: tuple[str | int, ...] = ()) -> Iterator[Field]:
    if isinstance(space, Dict):
        for key, child in space.items():
            yield from leaves_of(child, (*path, key))
    elif isinstance(space, Tuple):
        for index, child in enumerate(space.spaces):
            yield from leaves_of(child, (*path, index))
    else:
        yield Field(path, space)
