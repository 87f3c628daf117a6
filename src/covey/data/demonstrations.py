"""Episodes that somebody else played, as the rows that a replay holds."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from covey.data.ring import Columns
from covey.spaces import Observations
from covey.spaces.traces import Traces, begin, follow


@dataclass(frozen=True)
class Demonstrations:
    """A row for each observation, with the step that led to it. An episode's first has none."""

    observations: Observations
    actions: NDArray[np.float32]
    """As a policy would have drawn them."""
    rewards: NDArray[np.float32]
    terminated: NDArray[np.bool_]
    is_linked: NDArray[np.bool_]
    """A step led to it from the row before."""

    def describe(self) -> str:
        steps, episodes = self.is_linked.sum(), (~self.is_linked).sum()
        score = self.rewards[self.is_linked].sum() / episodes
        return f"{episodes:,} demonstrations of {steps:,} steps in all, which score {score:,.4g}"

    def decisions(self) -> tuple[Observations, NDArray[Any]]:
        """What was seen before each step, and what was done."""
        steps = np.flatnonzero(self.is_linked)
        seen = {name: rows[steps - 1] for name, rows in self.observations.items()}
        return seen, self.actions[steps]

    def last_rows(self, most: int) -> tuple[Columns, NDArray[np.bool_]]:
        """For a replay, and which of them are linked."""
        steps = {"action": self.actions, "reward": self.rewards, "terminated": self.terminated}
        is_linked = self.is_linked[-most:].copy()
        is_linked[0] = False
        return {name: rows[-most:] for name, rows in (self.observations | steps).items()}, is_linked

    def with_traces(self, traces: Traces) -> "Demonstrations":
        features = traces.features(self.observations)
        memory = begin(features)
        for row in np.flatnonzero(self.is_linked):
            memory[row] = follow(memory[[row - 1]], features[[row]])
        return replace(self, observations=traces(self.observations, None) | {"obs": memory})
