"""The asynchronous value methods of Mnih et al. 2016. Many environments stand in for replay.

q:        y = r + γ max Q⁻(s', ·)
sarsa:    y = r + γ Q⁻(s', a'), where a' is the action that was really taken next
nstep-q:  y = the rewards up to the rollout's end, and then max Q⁻

`dueling` is nstep-q with a dueling head.
"""

import numpy as np
import torch
from torch import Tensor

from covey import ops
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Parts
from covey.methods.rollout import Rollout, states_before
from covey.methods.value_method import TargetMethod, TargetSettings
from covey.nets.q_policy import ActionValues
from covey.ops.returns import n_step_returns


class _AsynchronousQ(TargetMethod):
    Settings = TargetSettings
    settings: TargetSettings

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        targets = self.targets(rollout, step)
        self.optimizer.pull()
        q = self.network.action_values(rollout.observations, rollout.initial_state, rollout.reset)
        return self.regress(q.of(rollout.actions).flatten(), targets.flatten(), step)

    def targets(self, rollout: Rollout, step: int) -> Tensor:
        raise NotImplementedError

    def regress(self, values: Tensor, targets: Tensor, step: int) -> Metrics:
        return self.descend(ops.value_loss(values / self.unit, targets / self.unit), values, step)

    @torch.no_grad()
    def next_values(self, rollout: Rollout, step: int, rows: Tensor) -> ActionValues:
        """Q⁻(s', ·) for the K steps where `rows` is true, shaped [1, K, actions]."""
        following = {name: each[rows][None] for name, each in rollout.next_observations.items()}
        return self.target.at(step).action_values(following, rollout.states[rows])

    def discounts(self, rollout: Rollout) -> Tensor:
        return self.settings.gamma * ~rollout.terminated


class OneStepQ(_AsynchronousQ):
    def targets(self, rollout: Rollout, step: int) -> Tensor:
        best = self.next_values(rollout, step, torch.ones_like(rollout.ended)).best()
        return rollout.rewards + self.discounts(rollout) * best.view_as(rollout.rewards)


class NStepQ(_AsynchronousQ):
    def targets(self, rollout: Rollout, step: int) -> Tensor:
        is_last = rollout.ended
        is_last[-1] = True
        best = torch.zeros_like(rollout.rewards)
        best[is_last] = self.next_values(rollout, step, is_last).best()[0]
        return n_step_returns(
            rollout.rewards, best, rollout.terminated, rollout.truncated, self.settings.gamma
        )


class Sarsa(_AsynchronousQ):
    """A rollout's last step waits for the next rollout, whose first action is its a'."""

    def __init__(self, parts: Parts, settings: TargetSettings, sync: Sync) -> None:
        super().__init__(parts, settings, sync)
        envs, combinations = parts.envs, self.network.combinations
        blank = parts.blueprint.spaces.blank_observations(envs)
        self._held = {name: torch.from_numpy(each) for name, each in blank.items()} | {
            "state": self.network.initial_state(envs),
            "action": torch.from_numpy(combinations.actions[[0] * envs]),
            "reset": torch.zeros(envs, dtype=torch.bool),
            "targets": torch.zeros(envs, combinations.count),
            "exists": torch.zeros((), dtype=torch.bool),
        }

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        held, candidates = self._held, self._targets_by_next_action(rollout, step)

        def one_step_back(name: str, rows: Tensor) -> Tensor:
            return torch.cat([held[name].unsqueeze(0), rows[:-1]])

        next_actions = self.network.combinations.index(rollout.actions).unsqueeze(2)
        targets = one_step_back("targets", candidates).gather(2, next_actions).squeeze(2)
        self.optimizer.pull()
        values = self.network.action_values(
            {name: one_step_back(name, rows) for name, rows in rollout.observations.items()},
            held["state"],
            one_step_back("reset", rollout.reset),
        ).of(one_step_back("action", rollout.actions))
        first = 0 if held["exists"] else 1
        metrics = self.regress(values[first:].flatten(), targets[first:].flatten(), step)

        last = rollout.observations | {"state": states_before(rollout)[:-1], "targets": candidates}
        for name, rows in (last | {"action": rollout.actions, "reset": rollout.reset}).items():
            held[name].copy_(rows[-1])
        held["exists"].fill_(True)
        return metrics

    def state(self) -> State:
        held = {f"held.{name}": each for name, each in self._held.items()}
        return super().state() | State(private=held)

    def _targets_by_next_action(self, rollout: Rollout, step: int) -> Tensor:
        """[T, B, actions]: what each step's target is, for each action that may follow it."""
        q = self.next_values(rollout, step, torch.ones_like(rollout.ended)).q
        q = q.view(*rollout.rewards.shape, -1)
        if rollout.truncated.any():  # no action follows, so the actor is asked for one
            shown, rng = rollout.next_observations, np.random.default_rng((step, self.sync.worker))
            actor = self.actor(step)
            for t in rollout.truncated.any(1).nonzero()[:, 0]:
                row = {name: each[t].numpy() for name, each in shown.items()}
                actions = torch.from_numpy(actor.act(row, rollout.states[t], rng).actions)
                drawn = q[t].gather(1, self.network.combinations.index(actions).unsqueeze(1))
                q[t] = drawn.where(rollout.truncated[t].unsqueeze(1), q[t])
        return rollout.rewards.unsqueeze(2) + self.discounts(rollout).unsqueeze(2) * q
