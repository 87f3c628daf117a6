"""Training FeUdal networks (Vezhnevets et al. 2017).

The manager turns its goals towards the ways that its state moved when things went well: the
transition policy gradient. The worker is an A3C that is also paid for following the goals.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from covey import ops
from covey.data.metrics import Metrics, explained_variance
from covey.data.rollout import Rollout, advantages_of, next_outputs
from covey.errors import SettingError
from covey.methods.base import ASYNCHRONOUS
from covey.methods.common.actor_critic import (
    ActorCriticSettings,
    actor_critic_loss,
    truncated_importance_weights,
)
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss
from covey.methods.feudal.network import FeudalOutput, FeudalPolicy, HierarchySettings
from covey.nets.heads import ValueHead
from covey.spaces import MASK
from covey.utils.settings import setting


@dataclass(frozen=True)
class FeudalSettings(GradientSettings, ActorCriticSettings, HierarchySettings):
    """FeUdal's manager and worker"""

    manager_gamma: float | None = setting(
        None,
        "The manager's discount. Unset: it looks five times as far as the worker's, gamma.",
        low=0,
        high=1,
    )
    intrinsic_weight: float = setting(0.1, "The worker's reward for following goals (α).", low=0)
    manager_lr_ratio: float = setting(
        0.05, "The rate of the weights that make goals, as a share of lr.", above=0, high=100
    )
    random_goals: float = setting(0.05, "The chance of a random goal at a step.", low=0, high=1)

    def __post_init__(self) -> None:
        if self.rollout_steps < self.horizon:
            raise SettingError(
                "rollout_steps",
                f"The manager learns from the {self.horizon} steps after each goal, which a "
                f"rollout of {self.rollout_steps} cannot hold.",
                "Raise rollout_steps, or lower horizon.",
            )

    @property
    def manager_discount(self) -> float:
        """The paper has 0.99 over a worker's 0.95."""
        return 1 - (1 - self.gamma) / 5 if self.manager_gamma is None else self.manager_gamma


def intrinsic_rewards(arrivals: Tensor, places: Tensor, goals: Tensor) -> Tensor:
    """How well [..., d] states follow the [..., c, d] goals that were set at those places."""
    return cosine_similarity(arrivals.unsqueeze(-2) - places, goals, dim=-1).mean(-1)


def goal_agreements(output: FeudalOutput, arrivals: Tensor, reset: Tensor, horizon: int) -> Tensor:
    """[T, B]: the cosine of each goal and the next `horizon` steps' move, or 0 if it is unknown."""
    if (known := len(reset) - horizon + 1) < 1:  # a run's last rollout may be cut short
        return output.goals.sum(-1) * 0
    moves = arrivals[horizon - 1 :] - output.places[:known].detach()
    episodes = reset.cumsum(0) - reset.long()
    is_whole = episodes[horizon - 1 :] == episodes[:known]
    cosines = cosine_similarity(moves, output.goals[:known], dim=-1) * is_whole
    return torch.nn.functional.pad(cosines, (0, 0, 0, horizon - 1))


class Feudal(GradientMethod):
    """A manager that sets goals for a worker (Vezhnevets et al. 2017)."""

    Settings, policy_class, defaults_from = FeudalSettings, FeudalPolicy, ("a3c", "a3c-lstm")
    sync_modes, observes_first = ASYNCHRONOUS, True
    fixed_settings: ClassVar = {"recurrent": True, "separate_critic": False}
    settings: FeudalSettings
    network: FeudalPolicy

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.network.random_goal_chance = self.settings.random_goals

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        return self.gradient_step(self.loss, rollout, step)

    def loss(self, rollout: Rollout, step: int) -> Loss:
        settings, network, valid = self.settings, self.network, rollout.valid_rows
        followed = network.core.history(rollout.states).goals[..., -1, :]
        output = network.hierarchy(
            rollout.observations, rollout.initial_state, rollout.reset, followed
        )
        outputs = self._outputs(output)
        following = next_outputs(
            rollout, outputs, output.states, lambda *row: self._outputs(network.hierarchy(*row))
        )
        arrivals = following[..., 2:]

        # Each action is paid for the state that it leads to.
        history, last = network.core.history(output.states), slice(-settings.horizon, None)
        intrinsic = rollout.valid * intrinsic_rewards(
            arrivals, history.places[:, :, last], history.goals[:, :, last]
        )
        paid = replace(rollout, rewards=rollout.rewards + settings.intrinsic_weight * intrinsic)
        advantages, value_losses, _ = self._criticize(
            network.critic, paid, outputs[..., 0], following[..., 0], settings.gamma
        )
        manager_advantages, manager_value_losses, metrics = self._criticize(
            network.manager_critic,
            rollout,
            outputs[..., 1],
            following[..., 1],
            settings.manager_discount,
        )
        agreements = goal_agreements(output, arrivals, rollout.reset, settings.horizon)
        # A goal's last step must be a transition too.
        agreements = agreements * rollout.valid.roll(1 - settings.horizon, 0)
        known = max(1, agreements[settings.horizon - 1 :].numel())
        goal_loss = ops.policy_gradient_loss(agreements, manager_advantages).sum() / known
        manager_value_loss = manager_value_losses[valid].mean()
        manager_loss = goal_loss + settings.value_weight * manager_value_loss

        policy = network.actor(output.preferences, rollout.observations.get(MASK))
        log_probs = policy.log_prob(rollout.actions)
        if self.is_racing:
            advantages = advantages * truncated_importance_weights(log_probs, rollout)
        policy_losses = ops.policy_gradient_loss(log_probs, advantages)
        metrics |= {
            "goal_loss": goal_loss.item(),
            "manager_value_loss": manager_value_loss.item(),
            "intrinsic_reward": intrinsic[valid].mean().item(),
        }
        loss = actor_critic_loss(self, step, valid, policy_losses, value_losses, policy.entropy())
        return loss.plus(metrics, manager_loss)

    def _parameter_groups(self) -> dict[str, tuple[list[nn.Parameter], float]]:
        core, lr = self.network.core, self.spec.optimization.lr * self.settings.manager_lr_ratio
        return {"manager_": ([*core.place.parameters(), *core.manager.parameters()], lr)}

    def _outputs(self, output: FeudalOutput) -> Tensor:
        """[T, B, 2 + d]: the worker's value, the manager's, and its state."""
        worker = self.network.critic(output.worker_features)
        manager = self.network.manager_critic(output.manager_features)
        return torch.cat([torch.stack([worker, manager], dim=2), output.places], dim=2)

    def _criticize(
        self, critic: ValueHead, rollout: Rollout, values: Tensor, next_values: Tensor, gamma: float
    ) -> tuple[Tensor, Tensor, Metrics]:
        """Advantages and value losses, over that critic's scale, and how well it fits."""
        critic.scale.observe_rewards(rollout.rewards, gamma, self.sync.gather)
        values, next_values = critic.scale.limit(values), critic.scale.limit(next_values)
        advantages = advantages_of(rollout, values, next_values, gamma, self.settings.gae_lambda)
        returns, valid = advantages + values.detach(), rollout.valid_rows
        scale = critic.scale.observe_returns(returns[valid], self.sync.gather)
        fit = explained_variance(values.detach()[valid], returns[valid])
        return advantages / scale, ops.value_loss(values / scale, returns / scale), fit
