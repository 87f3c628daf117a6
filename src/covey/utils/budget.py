"""How long a run will last, for whatever must be done by its end."""

import math
from collections.abc import Collection
from dataclasses import dataclass

SHARES = {"schedule_steps": 1.0, "epsilon_steps": 0.5, "replay_warmup": 0.25}
"""The settings that may follow the budget, and the most of it that each then takes."""
COOLING_SHARE = 0.25
"""The rate falls over this last part of a run. A fall over all would halve what is learned."""


@dataclass
class Budget:
    steps: float = math.inf
    """The run's total. Under a time limit it is an estimate, renewed before each update."""
    followers: Collection[str] = ()
    is_warm_start: bool = False
    patience: int = 0
    """Above 0, the run lasts while its score rises, so `steps` is infinite at first."""

    def fit(self, settings: object, name: str) -> float:
        """That setting's number of steps, cut to its share if it follows the budget."""
        most = SHARES[name] * self.steps if name in self.followers else math.inf
        return min(float(getattr(settings, name)), most)
