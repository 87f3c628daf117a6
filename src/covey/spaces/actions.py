"""From a policy's choices to members of the environment's action space."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from covey.errors import InputError
from covey.spaces.observations import leaves_of


class ActionDecoder:
    """To a policy, any action is a row: discrete choices first, then continuous numbers.

    Choices count from 0, and [-1, 1] spans each bounded number's range.
    """

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space, self._is_nested = space, isinstance(space, Dict | Tuple)
        self.fields = list(leaves_of(space))
        for field in self.fields:
            if not isinstance(field.space, Box | Discrete | MultiBinary | MultiDiscrete):
                raise InputError(
                    f"covey cannot choose an action from {field.space}.",
                    "Use Discrete, MultiDiscrete, MultiBinary or Box, alone or inside a Dict or "
                    "Tuple.",
                )
        self.choices = [count for field in self.fields for count in options_of(field.space)]
        """How many options each discrete choice has."""
        self.numbers = sum(math.prod(f.shape) for f in self.fields if isinstance(f.space, Box))
        self.width = len(self.choices) + self.numbers
        if self.width == 0:
            raise InputError(
                f"The action space {space} is empty.", "Give the agent something to do."
            )
        self.is_one_choice = len(self.choices) == self.width == 1
        self.shape = () if self.is_one_choice else (self.width,)
        """Of a row. A lone choice is a bare index."""

        is_index = isinstance(space, Discrete) and space.start == 0
        self._as_drawn: Any = space.dtype if is_index else np.dtype(object)
        """Rows of this type are members already."""

        self.parts: list[Choices | Numbers] = []
        starts = {Choices: 0, Numbers: len(self.choices)}
        for field in self.fields:
            kind = Numbers if isinstance(field.space, Box) else Choices
            first, starts[kind] = starts[kind], starts[kind] + math.prod(field.shape)
            self.parts.append(kind(field.space, slice(first, starts[kind])))

    @property
    def is_bounded(self) -> bool:
        return all(part.is_bounded for part in self.parts if isinstance(part, Numbers))

    def __call__(self, actions: NDArray[Any]) -> Sequence[Any]:
        """A member of the space for each of a batch of rows."""
        if actions.dtype == self._as_drawn:
            return list(actions.ravel())
        rows = actions.reshape(len(actions), -1)
        columns = [part.members(part(rows)) for part in self.parts]
        if not self._is_nested:
            return columns[0]
        return [_assemble(self._space, iter(leaves)) for leaves in zip(*columns, strict=True)]

    def random(self, legal: Any, rng: np.random.Generator) -> NDArray[np.float64]:
        """One row, drawn uniformly from what the flat mask allows."""
        bounds = [0, *accumulate(self.choices)]
        draws: NDArray[np.float64] = rng.random(bounds[-1] + self.numbers)
        if self.choices:
            draws[: bounds[-1]] += legal
        choices = [draws[first:last].argmax() for first, last in pairwise(bounds)]
        return np.array([*choices, *(2 * draws[bounds[-1] :] - 1)], np.float64)

    def batch(self, actions: NDArray[Any]) -> Any:
        """The same, as a vector environment takes them: an array for each field."""
        rows = actions.reshape(len(actions), -1)
        return _assemble(self._space, (part(rows) for part in self.parts))


def options_of(space: gym.Space[Any]) -> list[int]:
    """The number of options in each choice that a space with no nesting holds."""
    match space:
        case Discrete():
            return [int(space.n)]
        case MultiDiscrete():
            return [int(count) for count in space.nvec.flat]
        case MultiBinary():
            return [2] * math.prod(space.shape)
    return []


class Choices:
    """Decodes one discrete field."""

    def __init__(self, space: Any, columns: slice) -> None:
        self._space, self.columns = space, columns
        self.start = np.asarray(getattr(space, "start", 0)).astype(np.int64)

    def __call__(self, rows: NDArray[Any]) -> Any:
        indices = rows[:, self.columns].astype(np.int64).reshape(len(rows), *self._space.shape)
        return (indices + self.start).astype(self._space.dtype, copy=False)

    @staticmethod
    def members(batch: NDArray[Any]) -> list[Any]:
        return list(batch)


class Numbers:
    """Decodes one Box."""

    def __init__(self, space: Any, columns: slice) -> None:
        self._space, self.columns = space, columns
        # Bounds such as the largest float32 are a way of writing "none".
        low, high = space.low.astype(np.float64), space.high.astype(np.float64)
        has_low, has_high = low > -1e30, high < 1e30
        # With one bound, [-1, 1] lies just inside it, or every draw might be clipped alike.
        low = np.where(has_low & (has_high | (low > -1)), low, np.minimum(high - 2, -1))
        high = np.where(has_high & (has_low | (high < 1)), high, low + 2)
        self.is_bounded = bool((has_low & has_high).all())
        self.centre, self.radius = (high + low) / 2, (high - low) / 2
        self.is_whole = not np.issubdtype(space.dtype, np.floating)

    def __call__(self, rows: NDArray[Any]) -> Any:
        space = self._space
        drawn = rows[:, self.columns].reshape(len(rows), *space.shape)
        values = self.centre + self.radius * drawn
        values = values.round() if self.is_whole else values
        return np.minimum(np.maximum(values, space.low), space.high).astype(space.dtype)

    @staticmethod
    def members(batch: NDArray[Any]) -> list[Any]:
        return [batch[row, ...] for row in range(len(batch))]  # arrays, even of shape ()


def _assemble(space: gym.Space[Any], leaves: Iterator[Any]) -> Any:
    if isinstance(space, Dict):
        return {key: _assemble(child, leaves) for key, child in space.items()}
    if isinstance(space, Tuple):
        return tuple(_assemble(child, leaves) for child in space.spaces)
    return next(leaves)
