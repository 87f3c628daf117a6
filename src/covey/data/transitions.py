"""What is drawn from a replay."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

if TYPE_CHECKING:  # Numba is slow to load
    from covey.data.replay import Replay

Slots: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class Transitions:
    """N transitions of up to `n_step` steps, which stop at their episode's end.

    The value of each is `rewards + discounts * value(next_observations)`. A field is read from
    the replay when it is first used, so use the batch before more is added.
    """

    replay: "Replay"
    slots: Slots
    n_step: int
    gamma: float

    def __len__(self) -> int:
        return len(self.slots)

    @cached_property
    def observations(self) -> dict[str, Tensor]:
        """[1, N, ...]: one row, as a policy takes it."""
        return self.replay.observations(self.slots)

    @cached_property
    def next_observations(self) -> dict[str, Tensor]:
        return self.replay.observations(self._windows.ends)

    @cached_property
    def actions(self) -> Tensor:
        """[N, ...]"""
        return self.replay.actions(self.slots)

    @property
    def rewards(self) -> Tensor:
        """[N]: the discounted sum over the steps."""
        return self._windows.rewards

    @property
    def discounts(self) -> Tensor:
        """[N]: γ to the power of the steps, or 0 after a termination."""
        return self._windows.discounts

    @property
    def returns(self) -> Tensor:
        """[N]: those that the method has stored with the steps."""
        return self.replay.returns(self.slots)

    @property
    def priorities(self) -> Tensor:
        """[N]: in proportion to each one's chance of being drawn."""
        return self.replay.priorities(self.slots)

    def set_priorities(self, priorities: Tensor) -> None:
        self.replay.set_priorities(self.slots, priorities)

    @cached_property
    def _windows(self) -> "Windows":
        return self.replay.windows(self.slots, self.n_step, self.gamma)


class Windows(NamedTuple):
    rewards: Tensor
    discounts: Tensor
    ends: Slots


class Sequences(NamedTuple):
    """N runs of up to S steps. A run whose episode has ended stays on its last observation."""

    observations: dict[str, Tensor]
    """[S + 1, N, ...]"""
    valid: Tensor
    """[S, N], like the rest."""
    actions: Tensor
    rewards: Tensor
    terminated: Tensor
