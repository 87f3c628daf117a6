"""Neural episodic control (Pritzel et al. 2017).

Each action has a memory of keys and values, and Q is the average value of the keys nearest to the
observation's. A step's return is written there as soon as it is known, so one success is enough to
change the policy. Replay then trains the encoder, and the entries that were read, on those returns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from covey import ops
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Parts
from covey.methods.replaying import Replayer, ReplaySettings
from covey.methods.rollout import Rollout
from covey.methods.value_method import ValueMethod, ValueSettings
from covey.nets.episodic import EpisodicHead, EpisodicSettings
from covey.nets.q_policy import ActionValues
from covey.ops.values import kernel_average
from covey.settings import setting
from covey.spaces import MASK

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots


@dataclass(frozen=True)
class NECSettings(EpisodicSettings, ReplaySettings, ValueSettings):
    """nec"""

    n_step: int = setting(100, "Rewards in a return before it bootstraps.", low=1, high=1000)
    write_rate: float = setting(
        0.1, "How far a repeated observation's value moves to its new return (α).", low=0, high=1
    )
    memory_lr: float = setting(
        0.01, "The rate of gradient descent on the keys and values that were read.", low=0, high=100
    )


class NEC(ValueMethod):
    Settings = NECSettings
    settings: NECSettings

    def __init__(self, parts: Parts, settings: NECSettings, sync: Sync) -> None:
        from covey.memory.episodic import EpisodicWriter

        super().__init__(parts, settings, sync)
        assert isinstance(self.network.head, EpisodicHead)
        self.memory, self._writer = self.network.head, EpisodicWriter(self.network.head)
        self._replayer = Replayer(parts, settings, sync, settings.n_step, needs_returns=True)
        self.replay = self._replayer.replay

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        # A memory's value is an average, which no loss can shield from a stray reward.
        self._replayer.add(replace(rollout, rewards=self.memory.scale.tame(rollout.rewards)))
        if len(due := self.replay.due_a_return(self.settings.n_step)):
            self._remember(due)
        metrics = self._replayer.learn(rollout.steps, step, partial(self.learn_from, step=step))
        return metrics | {"memories": self.memory.sizes.sum().item()}

    def learn_from(self, slots: "Slots", step: int) -> Metrics:
        self.optimizer.pull()
        memory, unit = self.memory, self.unit
        queries, actions = self._keys(self.replay.observations(slots)), self._actions(slots)
        neighbors = memory.search(queries, actions)
        entries = (actions.unsqueeze(1), neighbors.slots)
        keys = memory.keys[entries].requires_grad_()
        values = (memory.values[entries] / unit).requires_grad_()
        q = kernel_average(queries, keys, values, neighbors.exists)
        losses = ops.value_loss(q, self.replay.returns(slots) / unit)

        key_slopes, value_slopes = torch.autograd.grad(
            losses.sum(), (keys, values), retain_graph=True
        )
        metrics = self.descend(losses, q * unit, step)
        if not metrics["dropped_updates"]:
            rate = self.settings.memory_lr * self.settings.decay(step, self.budget)
            self._writer.nudge(entries, -rate * key_slopes, -rate * unit * value_slopes)
            self._writer.mark_used(entries[0], neighbors)
        return metrics

    def state(self) -> State:
        records = {f"memory.{name}": each for name, each in self._writer.records.items()}
        return super().state() | self._replayer.state() | State(replicated=records)

    @torch.no_grad()
    def _remember(self, slots: "Slots") -> None:
        self.optimizer.pull()
        settings, replay, combinations = self.settings, self.replay, self.network.combinations
        returns, discounts, ends = replay.windows(slots, settings.n_step, settings.gamma)
        if (goes_on := discounts > 0).any():
            following = replay.observations(ends[goes_on.numpy()])
            q, neighbors = self.memory.read_all(self._keys(following))
            self._writer.mark_used(torch.arange(combinations.count).unsqueeze(1), neighbors)
            best = ActionValues(q, combinations.legal(following[MASK][0]), combinations).best()
            returns[goes_on] += discounts[goes_on] * best
        observations = replay.observations(slots)
        keys = self._keys(observations)
        self._writer.write(observations, self._actions(slots), keys, returns, settings.write_rate)
        replay.give_returns(slots, returns)

    def _keys(self, observations: Mapping[str, Tensor]) -> Tensor:
        keys: Tensor = self.memory.embed(self.network.encode(observations))
        return keys

    def _actions(self, slots: "Slots") -> Tensor:
        return self.network.combinations.index(self.replay.actions(slots))
