"""Discrete actions as one numbered list, which is how action values need them."""

import math
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from covey.errors import InputError
from covey.spaces.actions import ActionDecoder

Array = TypeVar("Array", Tensor, NDArray[Any])

_MOST = 4096


class Combinations:
    """Every way to make all of an action's choices. For a lone choice, those are its options."""

    def __init__(self, space: gym.Space[Any]) -> None:
        actions = ActionDecoder(space)
        self._is_one_choice, choices = actions.is_one_choice, actions.choices
        self.count = math.prod(choices)
        if self.count > _MOST and not actions.is_one_choice:
            raise InputError(
                f"The actions {space} have {self.count:,} combinations, and this method learns a "
                f"value for each, up to {_MOST:,}.",
                "Use --method ppo, which makes each choice apart.",
            )
        options = np.stack(np.unravel_index(np.arange(self.count), choices), axis=1)
        self.actions: NDArray[np.int64] = options.reshape(self.count, *actions.shape)
        """Each combination, as the row that `ActionDecoder` takes."""
        self._places = options + np.cumsum([0, *choices[:-1]])
        self._strides = [math.prod(choices[i + 1 :]) for i in range(len(choices))]

    def index(self, actions: Array) -> Array:
        whole: Any = actions.long() if isinstance(actions, Tensor) else actions.astype(np.int64)
        if not self._is_one_choice:
            whole = sum(whole[..., choice] * stride for choice, stride in enumerate(self._strides))
        indices: Array = whole
        return indices

    def legal(self, mask: Array) -> Array:
        """[..., count], from a mask of the options."""
        if self._is_one_choice:
            return mask
        of_each_choice: Any = mask[..., self._places]
        legal: Array = of_each_choice.all(-1)
        return legal
