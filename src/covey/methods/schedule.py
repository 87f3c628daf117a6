"""The learning rate's schedule, and how a batch's losses are joined."""

from dataclasses import dataclass

from torch import Tensor

from covey import ops
from covey.methods.budget import Budget
from covey.methods.method import MethodSettings
from covey.settings import setting

_LONG_RUN_SHARE = 0.4  # of the rate: where its fall slows, if the budget reaches further
_COOLING_SHARE = 0.25  # of a short budget: a fall over the whole of it would halve what is learned
_WARM_START_SHARE = 0.25
_RAMP = 0.1  # of a warm start's schedule


@dataclass(frozen=True)
class ScheduleSettings(MethodSettings):
    """Every built-in method but cem"""

    loss_reduction: str = setting(
        "mean", "How the losses of a batch's steps are joined.", choices=("mean", "sum")
    )
    schedule_steps: int = setting(
        500_000,
        "The learning rate falls linearly, as if to reach zero at this step. See follow_budget.",
        low=1,
    )
    schedule_floor: float = setting(
        0.1, "The share of the learning rate at which its fall stops.", low=0, high=1
    )

    def decay(self, step: int, budget: Budget) -> float:
        """The share of the learning rate. A run starts alike under any budget."""
        usual = ops.linear_decay(step, self.schedule_steps, self.schedule_floor)
        if "schedule_steps" not in budget.followers:
            return usual
        left = ops.linear_decay(step, budget.steps, floor=0)
        if budget.is_warm_start:  # a new optimiser's first steps are full-length, and blind
            ramp = min(1, step / (_RAMP * budget.fit(self, "schedule_steps")))
            return ramp * max(self.schedule_floor, _WARM_START_SHARE * left)
        return max(min(usual, left / _COOLING_SHARE), _LONG_RUN_SHARE * left, self.schedule_floor)

    def joined(self, mean_loss: Tensor, samples: int) -> Tensor:
        return mean_loss * samples if self.loss_reduction == "sum" else mean_loss
