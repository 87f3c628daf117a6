"""Neural episodic control (Pritzel et al. 2017).

Each action has a memory of keys and values, and Q is the average value of the keys nearest to the
observation's. A step's return is written there as soon as it is known, so one success is enough to
change the policy. Replay then trains the encoder, and the entries that were read, on those returns.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from covey import ops
from covey.data.metrics import Metrics, mean_metrics
from covey.data.rollout import Rollout
from covey.data.state import State
from covey.data.transitions import Slots, Transitions
from covey.methods.common.gradient import Loss
from covey.methods.common.replay import ExperienceReplay, ReplaySettings
from covey.methods.common.value_based import ValueMethod, ValueSettings, mean_q_loss
from covey.methods.nec.network import EpisodicHead, EpisodicPolicy, EpisodicSettings
from covey.nets.q_policy import ActionValues
from covey.ops.values import kernel_average
from covey.spaces import MASK
from covey.utils.settings import key_setting, setting


@dataclass(frozen=True)
class NECSettings(ValueSettings, EpisodicSettings, ReplaySettings):
    """NEC"""

    n_step: int = key_setting(100, "Rewards in a return before it bootstraps.", low=1, high=1000)
    write_rate: float = setting(
        0.1, "How far a repeated observation's value moves to its new return (α).", low=0, high=1
    )
    memory_lr: float = setting(
        0.01, "The rate of gradient descent on the keys and values that were read.", low=0, high=100
    )


class NEC(ValueMethod):
    """Neural episodic control (Pritzel et al. 2017)."""

    Settings, policy_class, sync_modes = NECSettings, EpisodicPolicy, ("local",)
    settings: NECSettings

    def __init__(self, *args: Any) -> None:
        from covey.methods.nec.writer import EpisodicWriter  # Numba is slow to load

        super().__init__(*args)
        self.memory: EpisodicHead = self.network.head
        self._writer = EpisodicWriter(self.memory)
        self.replay = ExperienceReplay(self, self.settings.n_step, needs_returns=True)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        # A memory's value is an average, which no loss can shield from a stray reward.
        self.replay.add(replace(rollout, rewards=self.scale.clip_strays(rollout.rewards)))
        if len(due := self.replay.buffer.due_a_return(self.settings.n_step)):
            self._write_returns(due)
        batches = self.replay.sample(rollout.steps, step)
        metrics = mean_metrics([self.gradient_step(self.loss, batch, step) for batch in batches])
        return metrics | {"memories": self.memory.sizes.sum().item()}

    def loss(self, batch: Transitions, step: int) -> Loss:
        """The entries that it reads are no optimiser's, so it takes their own step too."""
        memory, scale = self.memory, self.scale.size()
        queries = self._keys(batch.observations)
        actions = self.network.combinations.index(batch.actions)
        neighbors = memory.search(queries, actions)
        entries = (actions.unsqueeze(1), neighbors.slots)
        keys = memory.keys[entries].requires_grad_()
        values = (memory.values[entries] / scale).requires_grad_()
        q = kernel_average(queries, keys, values, neighbors.exists)
        losses = ops.value_loss(q, batch.returns / scale)

        by_keys, by_values = torch.autograd.grad(losses.sum(), (keys, values), retain_graph=True)
        if (by_keys.sum() + by_values.sum()).isfinite():
            rate = self.settings.memory_lr * self.lr_scale(step)
            self._writer.add_to_entries(entries, -rate * by_keys, -rate * scale * by_values)
            self._writer.mark_used(entries[0], neighbors)
        return mean_q_loss(losses, q * scale)

    def state(self) -> State:
        records = {f"memory.{name}": record for name, record in self._writer.records.items()}
        return super().state() | State(replicated=records)

    @torch.no_grad()
    def _write_returns(self, slots: Slots) -> None:
        self._take_newest_weights()
        settings, buffer, options = self.settings, self.replay.buffer, self.network.combinations
        returns, discounts, ends = buffer.windows(slots, settings.n_step, settings.gamma)
        if (goes_on := discounts > 0).any():
            following = buffer.observations(ends[goes_on.numpy()])
            q, neighbors = self.memory.read_all(self._keys(following))
            self._writer.mark_used(torch.arange(options.count).unsqueeze(1), neighbors)
            best = ActionValues(q, options.legal(following[MASK][0]), options).best()
            returns[goes_on] += discounts[goes_on] * best
        observations, actions = buffer.observations(slots), options.index(buffer.actions(slots))
        keys = self._keys(observations)
        self._writer.write(observations, actions, keys, returns, settings.write_rate)
        buffer.give_returns(slots, returns)

    def _keys(self, observations: Mapping[str, Tensor]) -> Tensor:
        keys: Tensor = self.memory.embed(self.network.encode(observations))
        return keys
