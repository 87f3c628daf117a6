"""The learning rate's schedule, and how a batch's losses are joined."""

from dataclasses import dataclass

from torch import Tensor

from covey import ops
from covey.methods.method import MethodSettings
from covey.settings import setting


@dataclass(frozen=True)
class ScheduleSettings(MethodSettings):
    """Every built-in method but cem"""

    loss_reduction: str = setting(
        "mean", "How the losses of a batch's steps are joined.", choices=("mean", "sum")
    )
    schedule_steps: int = setting(
        500_000, "The learning rate falls linearly, as if to reach zero at this step.", low=1
    )
    schedule_floor: float = setting(
        0.1, "The share of the learning rate at which its fall stops.", low=0, high=1
    )

    def decay(self, step: int) -> float:
        return ops.linear_decay(step, self.schedule_steps, self.schedule_floor)

    def joined(self, mean_loss: Tensor, samples: int) -> Tensor:
        return mean_loss * samples if self.loss_reduction == "sum" else mean_loss
