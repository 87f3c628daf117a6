"""Spaces as plain JSON data, so that a model file needs no pickle."""

import math
import operator
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple
from numpy.typing import NDArray

from covey.errors import InputError

MOST_ONE_HOT = 512
MOST_INPUTS = 2**24
_LARGEST = {"observation": MOST_INPUTS, "action": 2**20}


def describe_space(space: gym.Space[Any]) -> dict[str, Any]:
    match space:
        case Box():
            bounds = {"low": _describe_bound(space.low), "high": _describe_bound(space.high)}
            return {"type": "Box", "shape": space.shape, "dtype": str(space.dtype), **bounds}
        case Discrete():
            counts = {"n": int(space.n), "start": int(space.start)}
            return {"type": "Discrete", "dtype": str(space.dtype), **counts}
        case MultiDiscrete():
            arrays = {"nvec": space.nvec.tolist(), "start": space.start.tolist()}
            return {"type": "MultiDiscrete", "dtype": str(space.dtype), **arrays}
        case MultiBinary():
            return {"type": "MultiBinary", "n": space.n}
        case Dict():  # as pairs, since the order of the keys is the order of the inputs
            items = [(key, describe_space(child)) for key, child in space.items()]
            return {"type": "Dict", "items": items}
        case Tuple():
            return {"type": "Tuple", "items": [describe_space(child) for child in space.spaces]}
    return {"type": "Unused"}


def rebuild_spaces(observation: dict[str, Any], action: dict[str, Any]) -> list[gym.Space[Any]]:
    """The sizes are checked first, since a few bytes can claim more than any memory."""
    if problem := _excess(observation, action):
        raise ValueError(problem)
    return [_rebuild(observation), _rebuild(action)]


def require_storable(observation: gym.Space[Any], action: gym.Space[Any]) -> None:
    if problem := _excess(describe_space(observation), describe_space(action)):
        raise InputError(f"The environment is too large: {problem}.", "Shrink it with a wrapper.")


def _excess(*descriptions: dict[str, Any]) -> str | None:
    for (kind, largest), data in zip(_LARGEST.items(), descriptions, strict=True):
        if (size := _size(data, is_compact=kind == "observation")) > largest:
            return f"its {kind} space has {size:,} numbers or options, and the most is {largest:,}"
    return None


def _size(data: dict[str, Any], is_compact: bool) -> int:
    """A network gets one of very many categories in a few hundred numbers."""
    most = MOST_ONE_HOT if is_compact else math.inf

    def counts(name: str) -> list[int]:
        return [abs(operator.index(entry)) for entry in np.array(data[name], object).flat]

    match data["type"]:
        case "Box":
            return math.prod(counts("shape"))
        case "MultiBinary":
            return math.prod(counts("n"))
        case "Discrete" | "MultiDiscrete":
            return int(sum(min(count, most) for count in counts("nvec" if "nvec" in data else "n")))
        case "Dict":
            return sum(_size(child, is_compact) for _, child in data["items"])
        case "Tuple":
            return sum(_size(child, is_compact) for child in data["items"])
    return 0


def _rebuild(data: dict[str, Any]) -> gym.Space[Any]:
    match data["type"]:
        case "Box":
            shape, dtype = tuple(data["shape"]), np.dtype(data["dtype"]).type
            low, high = (_rebuild_bound(data[side], shape, dtype) for side in ("low", "high"))
            return Box(low, high, shape, dtype)
        case "Discrete":
            return Discrete(data["n"], start=data["start"], dtype=data["dtype"])
        case "MultiDiscrete":
            return MultiDiscrete(data["nvec"], data["dtype"], start=data["start"])
        case "MultiBinary":
            return MultiBinary(data["n"])
        case "Dict":
            return Dict([(key, _rebuild(child)) for key, child in data["items"]])
        case "Tuple":
            return Tuple(map(_rebuild, data["items"]))
        case "Unused":  # holds the place of a field that the policy does not read
            return Text(1)
    raise ValueError(f"unknown space {data['type']!r}")


def _describe_bound(bound: NDArray[Any]) -> list[Any]:
    """One number if all are equal, as in an image. JSON has no infinity, so that is text."""
    values = bound.ravel()[:1] if (bound == bound.flat[:1]).all() else bound.ravel()
    return [value if np.isfinite(value) else str(value) for value in values.tolist()]


def _rebuild_bound(values: list[Any], shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    numbers = [float(value) if isinstance(value, str) else value for value in values]
    if len(numbers) == 1:
        return np.full(shape, numbers[0], dtype)
    return np.array(numbers, dtype).reshape(shape)
