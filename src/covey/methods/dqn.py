"""Deep Q-networks (Mnih et al. 2015), and what may be added to them.

Double Q-learning: van Hasselt et al. 2016. Prioritised replay: Schaul et al. 2016. The mixed Monte
Carlo target: Bellemare et al. 2016.
"""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from covey import ops
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Parts
from covey.methods.replaying import Replayer, ReplaySettings
from covey.methods.rollout import Rollout
from covey.methods.value_method import TargetMethod, TargetSettings
from covey.ops.losses import huber_loss
from covey.settings import setting

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots

_LEAST_PRIORITY = 1e-6


@dataclass(frozen=True)
class DQNSettings(ReplaySettings, TargetSettings):
    """The dqn family"""

    double: bool = setting(True, "The network picks the next action, and the target values it.")
    n_step: int = setting(3, "Rewards in a target before it bootstraps.", low=1, high=1000)
    monte_carlo_weight: float = setting(
        0.0,
        "The share of a target that is the episode's own return (η). Above 0, a step is replayed "
        "only once its episode has ended.",
        low=0,
        high=1,
    )
    prioritized: bool = setting(False, "Replay steps more often the larger their last error.")
    priority_exponent: float = setting(0.6, "0 is uniform, 1 in proportion (α).", low=0, high=1)
    importance_exponent: float = setting(
        0.4,
        "How far the loss undoes that bias (β). It rises to 1 by schedule_steps.",
        low=0,
        high=1,
    )


class DQN(TargetMethod):
    Settings = DQNSettings
    settings: DQNSettings

    def __init__(self, parts: Parts, settings: DQNSettings, sync: Sync) -> None:
        super().__init__(parts, settings, sync)
        needs_returns = settings.monte_carlo_weight > 0
        self._replayer = Replayer(parts, settings, sync, settings.n_step, needs_returns)
        self.replay = self._replayer.replay

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        rows_before, arrivals = self.replay.ring.count, self._replayer.add(rollout)
        if self.settings.monte_carlo_weight:
            is_end = rollout.ended
            # An episode that never ends is cut now and then, or it would never be replayed.
            quarter = self.replay.ring.capacity // 4
            is_end[-1] |= self.replay.ring.count // quarter > rows_before // quarter
            if len(ends := arrivals[is_end.numpy()]):
                self.replay.sum_returns(ends, self._bootstrap(ends, step), self.settings.gamma)
        return self._replayer.learn(rollout.steps, step, partial(self.learn_from, step=step))

    def learn_from(self, slots: "Slots", step: int) -> Metrics:
        replay, targets = self.replay, self.targets(slots, step)
        q = self.network.action_values(replay.observations(slots))
        [values] = q.of(replay.actions(slots).unsqueeze(0))
        losses = huber_loss(values / self.unit, targets / self.unit)
        if self.settings.prioritized:
            losses = losses * self.importance(slots, step)
            errors = ((targets - values.detach()).abs() / self.unit).nan_to_num(1.0, 1.0)
            # Or a stray reward would be drawn above all else, and every new step with it.
            errors.clamp_(max=self.network.head.scale.error_limit)
            replay.reweigh(slots, (errors + _LEAST_PRIORITY) ** self.settings.priority_exponent)
        return self.descend(losses, values, step)

    def targets(self, slots: "Slots", step: int) -> Tensor:
        settings = self.settings
        rewards, discounts, ends = self.replay.windows(slots, settings.n_step, settings.gamma)
        targets = rewards + discounts * self._bootstrap(ends, step)
        if settings.monte_carlo_weight:
            return targets.lerp(self.replay.returns(slots), settings.monte_carlo_weight)
        return targets

    def importance(self, slots: "Slots", step: int) -> Tensor:
        """(size P)^-β over the batch's largest, in which the size and the total weight cancel."""
        left = ops.linear_decay(step, self.budget.fit(self.settings, "schedule_steps"), floor=0)
        beta = 1 - (1 - self.settings.importance_exponent) * left
        weights = self.replay.weights(slots)
        return (weights.min() / weights).pow(beta).float()

    def state(self) -> State:
        return super().state() | self._replayer.state()

    @torch.no_grad()
    def _bootstrap(self, slots: "Slots", step: int) -> Tensor:
        """It also takes in other workers' updates."""
        self.optimizer.pull()
        observations = self.replay.observations(slots)
        q = self.target.at(step).action_values(observations)
        if self.settings.double:
            return q.of(self.network.action_values(observations).mode())[0]
        return q.best()[0]
