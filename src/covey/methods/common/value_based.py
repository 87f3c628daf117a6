"""What the value methods share: they explore around a greedy policy, and regress Q on targets."""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.exploration.boltzmann import Boltzmann
from covey.exploration.epsilon_greedy import EpsilonGreedy, EpsilonSettings
from covey.methods.base import ASYNCHRONOUS
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss
from covey.methods.common.target_network import PeriodicTargetNetwork
from covey.nets import Actor
from covey.nets.q_policy import QPolicy
from covey.nets.return_scale import RewardSpread
from covey.utils.settings import key_setting, setting


@dataclass(frozen=True)
class ValueSettings(GradientSettings, EpsilonSettings):
    """Value methods"""

    temperature: float | None = setting(
        None, "Draw actions from softmax(Q / temperature), and use no epsilon.", above=0
    )


@dataclass(frozen=True)
class TargetSettings:
    """The target network"""

    target_steps: int = key_setting(1000, "Steps between refreshes of the target network.", low=1)


class ValueMethod(GradientMethod):
    policy_class: ClassVar[type[QPolicy]] = QPolicy
    action_kind, sync_modes, observes_first = "discrete", ASYNCHRONOUS, True
    fixed_settings: ClassVar = {"separate_critic": False}
    settings: ValueSettings
    network: QPolicy

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.scale: RewardSpread = self.network.head.scale
        self.optimizer.members[""].mark_outputs(self.network.head.outputs(), self.scale.size)

    def build_target_network(self, period: int) -> PeriodicTargetNetwork[QPolicy]:
        return PeriodicTargetNetwork(self.network, self.optimizer.members[""], period)

    def actor(self, step: int) -> Actor:
        greedy, settings = super().actor(step), self.settings
        if settings.temperature:
            return Boltzmann(self.network, settings.temperature)
        epsilons = settings.epsilons(step, self.envs, self.budget)
        return EpsilonGreedy(greedy, self.network.combinations, epsilons)

    def is_scored(self, env: int) -> bool:
        return bool(self.settings.temperature or self.settings.explores_least(env))

    def update(self, rollout: Rollout, step: int) -> Metrics:
        # Not every rollout earns an optimiser step, but every row of the log has the rate.
        lr = self.spec.optimization.lr * self.lr_scale(step)
        metrics = super().update(rollout, step) | {"lr": lr}
        if self.settings.temperature:
            return metrics
        return metrics | {"epsilon": self.settings.epsilons(step, self.envs, self.budget).mean()}

    def observe(self, rollout: Rollout) -> None:
        super().observe(rollout)
        self.observe_rewards(self.scale, rollout.rewards)


def mean_q_loss(losses: Tensor, q: Tensor) -> Loss:
    """From each sample's loss, and the action value that it is for."""
    samples = max(1, losses.numel())
    loss = losses.sum() / samples
    return Loss(loss, samples, {"value_loss": loss.item(), "q": q.sum().item() / samples})
