"""`Envs`: a batch of environments that step together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.spaces import Observations

OnFailure: TypeAlias = Callable[[int, str], None]
"""Hears of an environment's failure: its index, and the traceback."""


class Episode(NamedTuple):
    """A finished episode: a whole game, with its raw score."""

    env: int
    score: float
    length: int
    truncated: bool
    info: tuple[float | str | None, ...] = ()
    """The fields of its last `info` that the run records."""


class Step(NamedTuple):
    """What came of one action in each environment. Arrays are [B]."""

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    reset: NDArray[np.bool_]
    """A new episode began. After a lost life, which counts as terminated, none does."""
    lost: NDArray[np.bool_]
    """The environment failed. That counts as a truncation, whose final observation is unknown."""
    final_observations: list[Observations]
    """A batch of one for each environment that terminated or was truncated, in order."""
    episodes: list[Episode]


class Envs(Protocol):
    """An environment that ends is reset within the same step, so no step is spent on a reset."""

    @property
    def observations(self) -> Observations:
        """What each environment shows now, and its mask. The next `step` overwrites the arrays."""

    def step(self, actions: NDArray[Any]) -> Step:
        """Take one action in each environment, given as the policy drew them."""

    def snapshot(self) -> dict[str, Any]:
        """The open episodes, as plain data and arrays."""

    def restore(self, saved: Mapping[str, Any], seconds: float | None) -> dict[int, str]:
        """Go back to a snapshot. Returns the rows that began afresh, and why.

        `seconds` allows taking the episodes' actions again. None allows it only in a simulation.
        """

    def close(self) -> None: ...


class NotRestorable(Exception):
    """A saved episode cannot go on. The message says why."""


class Clonable(ABC):
    """An environment that can save its state, so that its episodes need no replaying."""

    @abstractmethod
    def clone(self) -> dict[str, Any]: ...

    @abstractmethod
    def restore(self, clone: Mapping[str, Any]) -> Any:
        """Returns the observation at that state, or raises `NotRestorable`."""
