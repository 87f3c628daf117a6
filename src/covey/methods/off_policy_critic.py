"""Training action critics from replay, as qprop and sac both do."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor

from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Parts
from covey.methods.replaying import Replayer, ReplaySettings
from covey.methods.rollout import Rollout
from covey.methods.target_network import LaggingCopy
from covey.nets import Policy
from covey.nets.action_critics import ActionCritics
from covey.ops.losses import huber_loss
from covey.optim import Optimizer
from covey.settings import setting

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots


@dataclass(frozen=True)
class OffPolicySettings(ReplaySettings):
    """qprop and sac"""

    target_rate: float = setting(
        0.005, "How far the target critics move to the critics at each update (τ).", above=0, high=1
    )


class NextStep(NamedTuple):
    """What a policy would do with [N] observations."""

    actions: Tensor
    bonuses: Tensor | float = 0.0
    """Added to the actions' values."""


class OffPolicyCritic:
    def __init__(
        self,
        policy: Policy,
        critics: ActionCritics,
        optimizer: Optimizer,
        parts: Parts,
        settings: OffPolicySettings,
        sync: Sync,
    ) -> None:
        self._policy, self._critics, self._optimizer = policy, critics, optimizer
        self._settings, self._sync, self._budget = settings, sync, parts.budget
        optimizer.mark_outputs(critics.outputs())
        self.replayer = Replayer(parts, settings, sync)
        self.target = LaggingCopy(critics, optimizer)

    def add(self, rollout: Rollout) -> None:
        self._critics.scale.observe(rollout.rewards, self._settings.gamma, self._sync.gather)
        self.replayer.add(rollout)

    @torch.no_grad()
    def targets(self, slots: "Slots", choose: Callable[[dict[str, Tensor]], NextStep]) -> Tensor:
        """r + γ (min Q⁻(s', a') + bonus), where `choose` gives a' and the bonus."""
        replay = self.replayer.replay
        rewards, discounts, ends = replay.windows(slots, 1, self._settings.gamma)
        actions, bonuses = choose(following := replay.observations(ends))
        values: Tensor = self.target.latest()(self._policy.scale_rows(following), actions)
        return rewards + discounts * (values.amin(0) + bonuses)

    def regress(self, slots: "Slots", targets: Tensor, step: int) -> Metrics:
        """One optimiser step, which the critics and their moving averages then show."""
        replay, settings, unit = self.replayer.replay, self._settings, self._critics.unit
        inputs = self._policy.scale_rows(replay.observations(slots))
        values = self._critics(inputs, replay.actions(slots))
        limit = self._critics.scale.error_limit
        loss = huber_loss(values / unit, (targets / unit).expand_as(values), limit).mean()
        metrics = self._optimizer.minimize(
            settings.joined(loss, len(slots)), settings.decay(step, self._budget), unit
        )
        self._optimizer.pull()
        self.target.follow(settings.target_rate)
        metrics = {f"q_{name}": value for name, value in metrics.items()}
        return metrics | {"q_loss": loss.item(), "q": values.mean().item()}

    def state(self) -> State:
        return self.replayer.state() | self.target.state()
