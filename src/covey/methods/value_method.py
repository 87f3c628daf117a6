"""What the value methods share: they explore around a greedy policy, and regress Q on targets."""

from dataclasses import dataclass

from torch import Tensor

from covey.errors import InputError
from covey.methods.exploration import Boltzmann, EpsilonGreedy, EpsilonSettings
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Method, Parts
from covey.methods.rollout import Rollout
from covey.methods.schedule import ScheduleSettings
from covey.methods.target_network import TargetNetwork
from covey.nets import Actor
from covey.nets.q_heads import QHeadSettings
from covey.nets.q_policy import QPolicy
from covey.settings import setting


@dataclass(frozen=True)
class ValueSettings(EpsilonSettings, ScheduleSettings):
    """Value methods"""

    temperature: float | None = setting(
        None, "Draw actions from softmax(Q / temperature), and use no epsilon.", above=0
    )


@dataclass(frozen=True)
class TargetSettings(QHeadSettings, ValueSettings):
    """q, sarsa, nstep-q, dueling and the dqn family"""

    target_steps: int = setting(1000, "Steps between refreshes of the target network.", low=1)


class ValueMethod(Method):
    network: QPolicy

    def __init__(self, parts: Parts, settings: ValueSettings, sync: Sync) -> None:
        if parts.blueprint.network.separate_critic:
            raise InputError("A value method has no critic. Leave separate_critic out.")
        super().__init__(parts, settings, sync)
        self._first_lr = parts.optimization.lr
        self.optimizer.members[""].mark_outputs(self.network.head.outputs())

    @property
    def unit(self) -> float:
        """Errors divided by this have no reward scale."""
        return self.network.head.scale.unit.item()

    def actor(self, step: int) -> Actor:
        greedy, settings = super().actor(step), self.settings
        if settings.temperature:
            return Boltzmann(self.network, settings.temperature)
        return EpsilonGreedy(
            greedy, self.network.combinations, settings.epsilons(step, self.envs, self.budget)
        )

    def is_scored(self, env: int) -> bool:
        return bool(self.settings.temperature or self.settings.explores_least(env))

    def update(self, rollout: Rollout, step: int) -> Metrics:
        # Not every rollout earns an optimiser step, but every row of the log has the rate.
        metrics = super().update(rollout, step) | {
            "lr": self._first_lr * self.settings.decay(step, self.budget)
        }
        if self.settings.temperature:
            return metrics
        return metrics | {"epsilon": self.settings.epsilons(step, self.envs, self.budget).mean()}

    def observe(self, rollout: Rollout) -> None:
        super().observe(rollout)
        self.network.head.scale.observe(rollout.rewards, self.settings.gamma, self.sync.gather)

    def descend(self, losses: Tensor, values: Tensor, step: int) -> Metrics:
        """One optimiser step on each sample's loss. `values` are the Qs that were regressed."""
        settings, samples = self.settings, max(1, len(losses))
        loss = losses.sum() / samples
        metrics = self.optimizer.members[""].minimize(
            settings.joined(loss, samples), settings.decay(step, self.budget), self.unit
        )
        return metrics | {"value_loss": loss.item(), "q": values.sum().item() / samples}


class TargetMethod(ValueMethod):
    """A value method whose targets come from an older copy of the network."""

    def __init__(self, parts: Parts, settings: TargetSettings, sync: Sync) -> None:
        super().__init__(parts, settings, sync)
        [optimizer] = self.optimizer.members.values()
        self.target = TargetNetwork(self.network, optimizer, settings.target_steps)

    def state(self) -> State:
        return super().state() | self.target.state()
