"""Deep Q-networks (Mnih et al. 2015), and what may be added to them.

Double Q-learning: van Hasselt et al. 2016. Prioritised replay: Schaul et al. 2016. The mixed Monte
Carlo target: Bellemare et al. 2016.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from covey import ops
from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Slots, Transitions
from covey.methods.common.gradient import Loss
from covey.methods.common.hindsight import HindsightSettings
from covey.methods.common.replay import ExperienceReplay, ReplaySettings
from covey.methods.common.value_based import TargetSettings, ValueMethod, ValueSettings, mean_q_loss
from covey.nets.q_heads import QHeadSettings
from covey.ops.losses import huber_loss
from covey.utils.settings import key_setting, setting, when

_LEAST_PRIORITY = 1e-6
_EXPONENT = {"low": 0, "high": 1, "needs": [when("prioritized", True)]}


@dataclass(frozen=True)
class DQNSettings(ValueSettings, QHeadSettings, TargetSettings, ReplaySettings, HindsightSettings):
    """DQN"""

    double: bool = setting(True, "The network picks the next action, and the target values it.")
    n_step: int = key_setting(3, "Rewards in a target before it bootstraps.", low=1, high=1000)
    monte_carlo_weight: float = setting(
        0.0,
        "The share of a target that is the episode's own return (η). Above 0, a step is replayed "
        "only once its episode has ended.",
        low=0,
        high=1,
    )
    prioritized: bool = setting(False, "Replay steps more often the larger their last TD error.")
    priority_exponent: float = setting(0.6, "0 is uniform, 1 in proportion (α).", **_EXPONENT)
    importance_exponent: float = setting(
        0.4, "How far the loss undoes that bias (β). It rises to 1 by schedule_steps.", **_EXPONENT
    )


class DQN(ValueMethod):
    """Deep Q-network, double and n-step (Mnih et al. 2015)."""

    Settings = DQNSettings
    # Dense networks learn by this twin of the code below, unless compile=false.
    compiled_learner = "covey.methods.compiled.dqn:CompiledDQN"
    settings: DQNSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        settings = self.settings
        self.target = self.build_target_network(settings.target_steps)
        self.replay = ExperienceReplay(self, settings.n_step, settings.monte_carlo_weight > 0)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        batches = self.remember(rollout, step)
        return mean_metrics([self.gradient_step(self.loss, batch, step) for batch in batches])

    def remember(self, rollout: Rollout, step: int) -> Iterator[Transitions]:
        """Add it to the replay, and give the batches that it has earned."""
        rows_before, arrivals = self.replay.buffer.ring.count, self.replay.add(rollout)
        if self.settings.monte_carlo_weight:
            self._store_returns(rollout, arrivals, rows_before, step)
        return self.replay.sample(rollout.steps, step)

    def loss(self, batch: Transitions, step: int) -> Loss:
        targets, scale = self.targets(batch, step), self.scale.size()
        [q] = self.network.action_values(batch.observations).of(batch.actions.unsqueeze(0))
        losses = huber_loss(q / scale, targets / scale)
        if self.settings.prioritized:
            losses = losses * self.importance_weights(batch, step)
            self.prioritize(batch, (targets - q.detach()) / scale)
        return mean_q_loss(losses, q)

    def targets(self, batch: Transitions, step: int) -> Tensor:
        targets = batch.rewards + batch.discounts * self.next_values(batch.next_observations, step)
        if self.settings.monte_carlo_weight:
            return targets.lerp(batch.returns, self.settings.monte_carlo_weight)
        return targets

    @torch.no_grad()
    def next_values(self, observations: dict[str, Tensor], step: int) -> Tensor:
        q = self.target.at(step).action_values(observations)
        if self.settings.double:
            return q.of(self.network.action_values(observations).mode())[0]
        return q.best()[0]

    def importance_weights(self, batch: Transitions, step: int) -> Tensor:
        """(size P)^-β over the batch's largest, in which the size and the total priority cancel."""
        left = ops.linear_decay(step, self.budget.fit(self.settings, "schedule_steps"), floor=0)
        beta, priorities = 1 - (1 - self.settings.importance_exponent) * left, batch.priorities
        return (priorities.min() / priorities).pow(beta).float()

    def prioritize(self, batch: Transitions, td_errors: Tensor) -> None:
        # Unlimited, a stray reward would be drawn above all else, and every new step with it.
        sizes = td_errors.abs().nan_to_num(1.0, 1.0).clamp(max=self.scale.error_limit)
        batch.set_priorities((sizes + _LEAST_PRIORITY) ** self.settings.priority_exponent)

    def _store_returns(self, rollout: Rollout, arrivals: Slots, before: int, step: int) -> None:
        """Give the steps of each episode that has ended their Monte Carlo returns."""
        buffer, is_end = self.replay.buffer, rollout.ended
        # An episode that never ends is cut now and then, or it would never be replayed.
        quarter = buffer.ring.capacity // 4
        is_end[-1] |= rollout.valid[-1] & (buffer.ring.count // quarter > before // quarter)
        if len(ends := arrivals[is_end.numpy()]):
            values = self.next_values(buffer.observations(ends), step)
            buffer.sum_returns(ends, values, self.settings.gamma)


class PrioritizedDQN(DQN):
    """dqn with prioritised replay (Schaul et al. 2016)."""

    defaults_from = ("dqn",)
    fixed_settings: ClassVar = {"prioritized": True}
