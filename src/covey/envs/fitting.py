"""Whether an environment is one that an agent can play. Fields go by name, in any order."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Dict, Tuple

from covey.errors import InputError
from covey.spaces import MASK, MaskReader, Spaces
from covey.spaces.actions import options_of
from covey.spaces.observations import leaves_of


def require_fit(name: str, spaces: Spaces, trained: Spaces, trained_on: str) -> None:
    if not spaces.fits(trained):
        raise InputError(
            f"The agent does not fit the environment. {name} has observations "
            f"{spaces.observation} and actions {spaces.action}, but it was trained on "
            f"{trained.observation} and {trained.action}.",
            f"Use an environment like {trained_on} as it was then, or start a new run.",
        )


def ordered_like(spaces: Spaces, trained: Spaces) -> Spaces:
    """The same spaces, with the keys of each Dict in the order that `trained` has."""
    observation = _ordered(spaces.observation, trained.observation)
    return Spaces(observation, _ordered(spaces.action, trained.action))


def in_order(env: gym.Env[Any, Any], trained: Spaces) -> gym.Env[Any, Any]:
    """The environment, with its fields where a network that was built for `trained` has them."""
    own = Spaces(env.observation_space, env.action_space)
    ordered = ordered_like(own, trained)
    return env if _names(own) == _names(ordered) else _Reordered(env, ordered)


def mask_places(own: gym.Space[Any], trained: gym.Space[Any]) -> list[int]:
    """Where each entry of a mask for the `trained` actions lies in one for the environment's."""
    places: dict[str, range] = {}
    for leaf in leaves_of(own):
        first = sum(map(len, places.values()))
        places[leaf.name] = range(first, first + sum(options_of(leaf.space)))
    return [place for leaf in leaves_of(trained) for place in places[leaf.name]]


def _names(spaces: Spaces) -> list[str]:
    return [leaf.name for space in (spaces.observation, spaces.action) for leaf in leaves_of(space)]


def _ordered(space: gym.Space[Any], like: gym.Space[Any]) -> gym.Space[Any]:
    if isinstance(space, Dict) and isinstance(like, Dict) and set(space) == set(like):
        return Dict([(key, _ordered(space[key], like[key])) for key in like])
    if isinstance(space, Tuple) and isinstance(like, Tuple) and len(space) == len(like):
        return Tuple(map(_ordered, space.spaces, like.spaces))
    return space


class _Reordered(gym.Wrapper[Any, Any, Any, Any]):
    """Dictionaries need no change. A mask with its choices end to end does."""

    def __init__(self, env: gym.Env[Any, Any], spaces: Spaces) -> None:
        super().__init__(env)
        self.observation_space, self.action_space = spaces.observation, spaces.action
        self._read_mask = MaskReader(env.action_space)
        self._places = mask_places(env.action_space, spaces.action)
        if env.has_wrapper_attr("action_masks"):
            ask = env.get_wrapper_attr("action_masks")
            self.action_masks = lambda: self._moved(ask())

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._with_mask_moved(observation), self._with_mask_moved(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        observation, info = map(self._with_mask_moved, (observation, info))
        return observation, reward, terminated, truncated, info

    def _with_mask_moved(self, holder: Any) -> Any:
        has_mask = isinstance(holder, dict) and MASK in holder
        return holder | {MASK: self._moved(holder[MASK])} if has_mask else holder

    def _moved(self, mask: Any) -> Any:
        if mask is None or isinstance(mask, dict) or self._places == sorted(self._places):
            return mask
        flat = mask if isinstance(mask, np.ndarray) else self._read_mask(mask, ended=True)
        return flat[self._places]
