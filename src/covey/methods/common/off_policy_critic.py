"""Training critics of continuous actions from replay."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import torch
from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.state import Component, State
from covey.data.transitions import Transitions
from covey.methods.common.gradient import GradientMethod, Loss
from covey.methods.common.target_network import TargetNetwork
from covey.nets.action_critics import ActionCritics
from covey.ops.losses import huber_loss
from covey.optim import Optimizer, OptimizerGroup
from covey.utils.settings import key_setting

NextAction: TypeAlias = Callable[[dict[str, Tensor]], tuple[Tensor, Tensor | float]]
"""What a policy would do with [1, N] observations, and a bonus to add to each action's value."""


@dataclass(frozen=True)
class PolyakSettings:
    """Target critics"""

    target_rate: float = key_setting(
        0.005, "How far the target critics move to the critics at each update (τ).", above=0, high=1
    )


class OffPolicyCritic(Component):
    def __init__(self, method: GradientMethod, critics: ActionCritics, own: Optimizer) -> None:
        self._method, self._critics = method, critics
        own.mark_outputs(critics.outputs(), critics.scale.size)
        self.optimizers, self.target = OptimizerGroup({"q_": own}), TargetNetwork(critics, own)

    def fit(self, batch: Transitions, next_action: NextAction, step: int) -> Metrics:
        """One gradient step, which the targets then follow by Polyak averaging."""
        settings: Any = self._method.settings
        loss = partial(self.loss, next_action=next_action)
        metrics = self._method.gradient_step(loss, batch, step, self.optimizers)
        self.target.polyak_average(settings.target_rate)
        return metrics

    @torch.no_grad()
    def targets(self, batch: Transitions, next_action: NextAction) -> Tensor:
        """r + γ (min Q⁻(s', a') + bonus)"""
        actions, bonuses = next_action(batch.next_observations)
        inputs = self._method.network.scale_rows(batch.next_observations)
        q: Tensor = self.target.latest()(inputs, actions)
        return batch.rewards + batch.discounts * (q.amin(0) + bonuses)

    def loss(self, batch: Transitions, step: int, next_action: NextAction) -> Loss:
        targets, scale = self.targets(batch, next_action), self._critics.scale.size()
        q = self._critics(self._method.network.scale_rows(batch.observations), batch.actions)
        limit = self._critics.scale.error_limit
        loss = huber_loss(q / scale, (targets / scale).expand_as(q), limit).mean()
        return Loss(loss, len(batch), {"q_loss": loss.item(), "q": q.mean().item()})

    def state(self) -> State:
        return self.target.state()
