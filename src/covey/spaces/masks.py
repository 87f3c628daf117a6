"""Action masks: true for each option of each discrete choice that is legal now."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, MultiBinary, Tuple
from numpy.typing import NDArray

from covey.errors import InputError
from covey.spaces.actions import ActionDecoder, options_of
from covey.spaces.observations import leaves_of

MASK = "action_mask"
"""Its key in an observation, in `info`, and in a batch of observations."""


class MaskFinder:
    """Looks in the three places where environments keep a mask."""

    def __init__(self, env: gym.Env[Any, Any] | None = None) -> None:
        self.ask: Callable[[], Any] | None = None
        if env is not None and env.has_wrapper_attr("action_masks"):
            self.ask = env.get_wrapper_attr("action_masks")

    def __call__(self, observation: Any, info: Mapping[str, Any]) -> Any:
        """The mask as the environment gives it, or None."""
        if isinstance(observation, dict) and MASK in observation:
            return observation[MASK]
        return info[MASK] if MASK in info else self.ask and self.ask()


class MaskReader:
    """Reads a mask, flat or nested like the actions, as one row with the choices end to end."""

    def __init__(self, space: gym.Space[Any]) -> None:
        self._space = space
        choices = ActionDecoder(space).choices
        self.size = sum(choices)
        self._firsts = np.cumsum([0, *choices[:-1]])

    def __call__(self, mask: Any, ended: bool = False) -> NDArray[np.bool_]:
        """`ended` allows a mask with nothing legal, as is usual once an episode is over."""
        try:
            legal = _flatten(self._space, mask)
        except (LookupError, TypeError, ValueError):
            legal = None
        if legal is None or len(legal) != self.size or self.size == 0:
            raise InputError(
                f"An action mask for {self._space} needs {self.size} entries, one for each "
                f"discrete option, but it is {mask!r}.",
                "Make it true for each that is legal.",
            )
        return self.complete(legal, bool(ended))

    def complete(self, legal: NDArray[np.bool_], ended: Any) -> NDArray[np.bool_]:
        """Leave something legal in each choice of a flat mask, or of a batch of them."""
        has_legal = np.logical_or.reduceat(legal, self._firsts, axis=-1)
        if has_legal.all():
            return legal
        if not (ended | has_legal.any(-1)).all():
            raise InputError(
                "The action mask has nothing legal.",
                "Keep at least one entry true, or end the episode there.",
            )
        # As in Gymnasium's own sampling, a choice with nothing legal takes its first option.
        legal[..., self._firsts] |= ~has_legal
        return legal


def _flatten(space: gym.Space[Any] | None, mask: Any) -> NDArray[np.bool_]:
    if isinstance(space, Dict) and isinstance(mask, Mapping):
        parts = [_flatten(child, mask.get(key)) for key, child in space.items()]
    elif isinstance(space, Tuple) and isinstance(mask, tuple) and len(mask) == len(space):
        parts = [_flatten(*pair) for pair in zip(space.spaces, mask, strict=True)]
    elif mask is None and space is not None:  # this part of a nested action is free
        return np.ones(sum(sum(options_of(leaf.space)) for leaf in leaves_of(space)), bool)
    elif isinstance(mask, list | tuple) and not np.isscalar(mask[0]):
        parts = [_flatten(None, part) for part in mask]
    else:
        parts = [np.ravel(mask).astype(float) != 0]
    legal = np.concatenate(parts)
    if isinstance(space, MultiBinary) and len(legal) == len(options_of(space)):
        return np.stack([np.ones_like(legal), legal], axis=1).ravel()  # "may be switched on"
    return legal
