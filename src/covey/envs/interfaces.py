"""`Envs`: a batch of environments that step together."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from covey.spaces import Observations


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

    def close(self) -> None: ...
