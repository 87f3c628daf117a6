"""The asynchronous value methods of Mnih et al. 2016. Many environments stand in for replay.

q:        y = r + γ max Q⁻(s', ·)
sarsa:    y = r + γ Q⁻(s', a'), where a' is the action that was really taken next
nstep-q:  y = the rewards up to the rollout's end, and then max Q⁻
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from covey import ops
from covey.data.metrics import Metrics
from covey.data.rollout import Rollout, Rows, states_before
from covey.data.state import State
from covey.methods.common.gradient import Loss
from covey.methods.common.value_based import TargetSettings, ValueMethod, ValueSettings, mean_q_loss
from covey.nets.q_heads import QHeadSettings
from covey.nets.q_policy import ActionValues
from covey.ops.returns import n_step_returns


@dataclass(frozen=True)
class QSettings(ValueSettings, QHeadSettings, TargetSettings):
    """Asynchronous Q-learning"""


class OneStepQ(ValueMethod):
    """Asynchronous one-step Q-learning (Mnih et al. 2016)."""

    Settings = QSettings
    settings: QSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.target = self.build_target_network(self.settings.target_steps)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        return self.gradient_step(self.loss, rollout, step)

    def loss(self, rollout: Rollout, step: int) -> Loss:
        targets = self.targets(rollout, step)
        q = self.network.action_values(rollout.observations, rollout.initial_state, rollout.reset)
        return self.squared_error(q.of(rollout.actions), targets, rollout.valid_rows)

    def targets(self, rollout: Rollout, step: int) -> Tensor:
        best = self.next_values(rollout, step, torch.ones_like(rollout.ended)).best()
        return rollout.rewards + self.discounts(rollout) * best.view_as(rollout.rewards)

    def squared_error(self, q: Tensor, targets: Tensor, valid: Rows) -> Loss:
        scale = self.scale.size()
        return mean_q_loss(ops.value_loss(q[valid] / scale, targets[valid] / scale), q[valid])

    @torch.no_grad()
    def next_values(self, rollout: Rollout, step: int, rows: Tensor) -> ActionValues:
        """Q⁻(s', ·) for the K steps where `rows` is true, shaped [1, K, actions]."""
        following = {name: field[rows][None] for name, field in rollout.next_observations.items()}
        return self.target.at(step).action_values(following, rollout.states[rows])

    def discounts(self, rollout: Rollout) -> Tensor:
        return self.settings.gamma * ~rollout.terminated


class NStepQ(OneStepQ):
    """Asynchronous n-step Q-learning (Mnih et al. 2016)."""

    defaults_from: ClassVar[tuple[str, ...]] = ("q",)

    def targets(self, rollout: Rollout, step: int) -> Tensor:
        is_last = rollout.ended
        is_last[-1] = True
        best = torch.zeros_like(rollout.rewards)
        best[is_last] = self.next_values(rollout, step, is_last).best()[0]
        return n_step_returns(
            rollout.rewards, best, rollout.terminated, rollout.truncated, self.settings.gamma
        )


class DuelingQ(NStepQ):
    """nstep-q with a dueling head (Wang et al. 2016)."""

    defaults_from = ("q", "nstep-q")
    fixed_settings: ClassVar = {"dueling": True}


class Sarsa(OneStepQ):
    """Asynchronous one-step Sarsa (Mnih et al. 2016).

    A rollout's last step is held for the next rollout, whose first action is its a'.
    """

    defaults_from = ("q",)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        envs, combinations = self.spec.envs, self.network.combinations
        blank = self.network.spaces.blank_observations(envs)
        self._held = {name: torch.from_numpy(field) for name, field in blank.items()} | {
            "state": self.network.initial_state(envs),
            "action": torch.from_numpy(combinations.actions[[0] * envs]),
            "reset": torch.zeros(envs, dtype=torch.bool),
            "valid": torch.ones(envs, dtype=torch.bool),
            "targets": torch.zeros(envs, combinations.count),
            "exists": torch.zeros((), dtype=torch.bool),
        }

    def loss(self, rollout: Rollout, step: int) -> Loss:
        held = self._held
        fields = rollout.observations | {"action": rollout.actions, "reset": rollout.reset}
        fields |= {"valid": rollout.valid, "targets": self._targets_by_next_action(rollout, step)}
        before = {name: torch.cat([held[name][None], rows[:-1]]) for name, rows in fields.items()}
        before["valid"][0] &= held["exists"]
        state = held["state"].clone()
        for name, rows in (fields | {"state": states_before(rollout)[:-1]}).items():
            held[name].copy_(rows[-1])
        held["exists"].fill_(True)

        next_actions = self.network.combinations.index(rollout.actions).unsqueeze(2)
        targets = before["targets"].gather(2, next_actions).squeeze(2)
        observations = {name: before[name] for name in rollout.observations}
        q = self.network.action_values(observations, state, before["reset"])
        return self.squared_error(q.of(before["action"]), targets, before["valid"])

    def state(self) -> State:
        held = {f"held.{name}": tensor for name, tensor in self._held.items()}
        return super().state() | State(private=held)

    def _targets_by_next_action(self, rollout: Rollout, step: int) -> Tensor:
        """[T, B, actions]: what each step's target is, for each action that may follow it."""
        q = self.next_values(rollout, step, torch.ones_like(rollout.ended)).q
        q = q.view(*rollout.rewards.shape, -1)
        if rollout.truncated.any():  # no action follows, so the actor is asked for one
            shown, rng = rollout.next_observations, np.random.default_rng((step, self.sync.worker))
            actor = self.actor(step)
            for t in rollout.truncated.any(1).nonzero()[:, 0]:
                row = {name: field[t].numpy() for name, field in shown.items()}
                actions = torch.from_numpy(actor.act(row, rollout.states[t], rng).actions)
                drawn = q[t].gather(1, self.network.combinations.index(actions).unsqueeze(1))
                q[t] = drawn.where(rollout.truncated[t].unsqueeze(1), q[t])
        return rollout.rewards.unsqueeze(2) + self.discounts(rollout).unsqueeze(2) * q
