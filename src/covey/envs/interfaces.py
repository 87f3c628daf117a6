"""`Envs`: a batch of environments that step together."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from covey.spaces import Observations

OnFailure: TypeAlias = Callable[[int, str], None]
"""Hears of an environment's failure: its index, and the traceback."""

_LONGEST_INFO_TEXT = 200


class Episode(NamedTuple):
    """A finished episode: a whole game, with its raw score."""

    env: int
    score: float
    length: int
    truncated: bool
    info: tuple[float | str | None, ...] = ()
    """The fields of its last `info` that the run records."""


class Episodes(NamedTuple):
    """The fields of K finished episodes, as arrays."""

    env: NDArray[np.int64]
    score: NDArray[np.float64]
    length: NDArray[np.int64]
    truncated: NDArray[np.bool_]
    info: NDArray[np.object_]
    """[K, fields]"""

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "Episodes":
        types = (np.int64, np.float64, np.int64, bool, object)
        columns = zip(*episodes, strict=True) if episodes else [()] * len(types)
        return cls(*map(np.array, columns, types))

    def one_by_one(self) -> list[Episode]:
        *columns, info = (column.tolist() for column in self)
        return list(map(Episode, *columns, map(tuple, info)))


NO_EPISODES = Episodes.of([])


def logged_value(value: Any) -> float | str | None:
    """An `info` field as a number or short text, which can go to another process and a table."""
    if isinstance(value, np.ndarray | np.generic) and value.size == 1:
        value = value.item()
    if isinstance(value, bool):
        return int(value)
    if value is None or type(value) in (int, float):
        return value  # type: ignore[no-any-return]
    return str(value)[:_LONGEST_INFO_TEXT]


class Step(NamedTuple):
    """What came of one action in each environment. It is arrays alone, [B] unless noted."""

    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    truncated: NDArray[np.bool_]
    valid: NDArray[np.bool_]
    """False where no action was taken: see `Rollout.valid`."""
    reset: NDArray[np.bool_]
    """A new episode began. After a lost life, which counts as terminated, none does."""
    lost: NDArray[np.bool_]
    """It ended, and its final observation is unknown. A failure is such a truncation."""
    final_observations: Observations
    """[K, ...]: of the environments that terminated or were truncated, in order."""
    episodes: Episodes


class Envs(Protocol):
    """An environment that ends is reset in the same step, or in later ones that are not valid."""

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
