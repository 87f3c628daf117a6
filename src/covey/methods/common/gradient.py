"""Learning by gradient descent, at a rate that falls over the run."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, TypeAlias, TypeVar

from torch import Tensor

from covey import ops
from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.methods.base import Method, MethodSettings
from covey.methods.common.imitation import Imitation
from covey.methods.common.vitals import Vitals
from covey.optim import OptimizerGroup
from covey.utils.budget import COOLING_SHARE, Budget
from covey.utils.settings import setting

Batch = TypeVar("Batch")

_WARM_START_SHARE = 0.25
_RAMP = 0.1  # of a warm start's schedule


@dataclass(frozen=True)
class GradientSettings(MethodSettings):
    """Gradient descent"""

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
    schedule_hold: float = setting(
        0.4, "The share at which that fall slows, if it follows a longer budget.", low=0, high=1
    )

    vitals_every: int | None = setting(
        None, "Steps between checks of the network's health, which go into the metrics.", low=0
    )

    def lr_scale(self, step: int, budget: Budget) -> float:
        """A run starts alike under any budget."""
        usual = ops.linear_decay(step, self.schedule_steps, self.schedule_floor)
        if "schedule_steps" not in budget.followers:
            return usual
        left = ops.linear_decay(step, budget.steps, floor=0)
        if budget.patience:
            share = max(usual, self.schedule_hold) * min(1, left / COOLING_SHARE)
        else:
            share = max(min(usual, left / COOLING_SHARE), self.schedule_hold * left)
        if budget.is_warm_start:  # a new optimiser's first steps are full-length, and blind
            ramp = min(1, step / (_RAMP * budget.fit(self, "schedule_steps")))
            return ramp * max(min(share, _WARM_START_SHARE * left), self.schedule_floor)
        return max(share, self.schedule_floor)


class Loss(NamedTuple):
    mean: Tensor
    samples: int
    """How many it is the mean of."""
    metrics: Metrics

    def plus(self, metrics: Metrics, term: Tensor | None = None) -> "Loss":
        mean = self.mean if term is None else self.mean + term
        return Loss(mean, self.samples, self.metrics | metrics)


LossFunction: TypeAlias = Callable[[Batch, int], Loss]
"""Runs the network on a batch, at a step of the run."""


class GradientMethod(Method):
    """Its `learn` hands a loss function and a batch to `gradient_step`."""

    Settings: ClassVar[type[Any]] = GradientSettings
    settings: GradientSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        shown = self.spec.demonstrations
        self._imitation = Imitation(self, shown) if shown else None

    def update(self, rollout: Rollout, step: int) -> Metrics:
        every = self.settings.vitals_every
        is_due = every and rollout.steps > 1 and step % every < rollout.size * self.spec.workers
        vitals = Vitals(self.network, rollout) if is_due else None
        metrics = super().update(rollout, step)
        if vitals:
            metrics |= vitals.after_update(self.policy)
        if self._imitation:
            metrics |= self._imitation.update(step, is_first=step == rollout.size)
        return metrics

    def lr_scale(self, step: int) -> float:
        """The share of the learning rate that is left at that step."""
        return self.settings.lr_scale(step, self.budget)

    def gradient_step(
        self,
        loss: LossFunction[Batch],
        batch: Batch,
        step: int,
        optimizers: OptimizerGroup | None = None,
    ) -> Metrics:
        """Take the newest weights, and move them down the loss: all of them, unless told."""
        optimizers = optimizers or self.optimizer
        self._take_newest_weights()
        gradients, metrics = self.gradient(loss, batch, step, optimizers)
        return optimizers.step(gradients, self.lr_scale(step)) | metrics

    def gradient(
        self, loss: LossFunction[Batch], batch: Batch, step: int, optimizers: OptimizerGroup
    ) -> tuple[list[Tensor], Metrics]:
        """The forward and backward passes: a flat gradient for each optimiser, and metrics."""
        mean, samples, metrics = loss(batch, step)
        is_summed = self.settings.loss_reduction == "sum"
        return optimizers.gradients(mean * samples if is_summed else mean), metrics
