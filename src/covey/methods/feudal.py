"""Training FeUdal networks (Vezhnevets et al. 2017).

The manager turns its goals towards the ways that its state moved when things went well: the
transition policy gradient. The worker is an A3C that is also paid for following the goals.
"""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from covey import ops
from covey.errors import SettingError
from covey.methods.actor_critic import ActorCriticSettings, descend, likelihood_weights
from covey.methods.interfaces import Metrics, Sync
from covey.methods.method import Method, Parts, Share
from covey.methods.rollout import Rollout, advantages_of, one_step_on
from covey.nets.critic import ValueHead
from covey.nets.feudal import FeudalPolicy, HierarchySettings, Thought
from covey.optim import OptimizerSettings
from covey.settings import setting
from covey.spaces import MASK


@dataclass(frozen=True)
class FeudalSettings(HierarchySettings, ActorCriticSettings):
    """feudal"""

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

    @property
    def manager_discount(self) -> float:
        """The paper has 0.99 over a worker's 0.95."""
        return 1 - (1 - self.gamma) / 5 if self.manager_gamma is None else self.manager_gamma


def intrinsic_rewards(arrivals: Tensor, places: Tensor, goals: Tensor) -> Tensor:
    """How well [..., d] states follow the [..., c, d] goals that were set at those places."""
    return cosine_similarity(arrivals.unsqueeze(-2) - places, goals, dim=-1).mean(-1)


def goal_agreements(thought: Thought, arrivals: Tensor, reset: Tensor, horizon: int) -> Tensor:
    """[T, B]: the cosine of each goal and the next `horizon` steps' move, or 0 if it is unknown."""
    if (known := len(reset) - horizon + 1) < 1:  # a run's last rollout may be cut short
        return thought.goals.sum(-1) * 0
    moves = arrivals[horizon - 1 :] - thought.places[:known].detach()
    episodes = reset.cumsum(0) - reset.long()
    is_whole = episodes[horizon - 1 :] == episodes[:known]
    cosines = cosine_similarity(moves, thought.goals[:known], dim=-1) * is_whole
    return torch.nn.functional.pad(cosines, (0, 0, 0, horizon - 1))


class Feudal(Method):
    Settings = FeudalSettings
    settings: FeudalSettings
    network: FeudalPolicy

    def __init__(self, parts: Parts, settings: FeudalSettings, sync: Sync) -> None:
        if settings.rollout_steps < settings.horizon:
            raise SettingError(
                "rollout_steps",
                f"The manager learns from the {settings.horizon} steps after each goal, which a "
                f"rollout of {settings.rollout_steps} cannot hold. Raise rollout_steps, or lower "
                "horizon.",
            )
        super().__init__(parts, settings, sync)
        self.network.random_goal_chance = settings.random_goals

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        self.optimizer.pull()
        settings, network = self.settings, self.network
        followed = network.core.history(rollout.states).goals[..., -1, :]
        thought = network.think(
            rollout.observations, rollout.initial_state, rollout.reset, followed
        )
        outputs = self._outputs(thought)
        following = one_step_on(
            rollout, outputs, thought.states, lambda *row: self._outputs(network.think(*row))
        )
        arrivals = following[..., 2:]

        # Each action is paid for the state that it leads to.
        history, last = network.core.history(thought.states), slice(-settings.horizon, None)
        intrinsic = intrinsic_rewards(
            arrivals, history.places[:, :, last], history.goals[:, :, last]
        )
        paid = replace(rollout, rewards=rollout.rewards + settings.intrinsic_weight * intrinsic)
        advantages, value_losses = self._criticize(
            network.critic, paid, outputs[..., 0], following[..., 0], settings.gamma
        )
        manager_advantages, manager_value_losses = self._criticize(
            network.manager_critic,
            rollout,
            outputs[..., 1],
            following[..., 1],
            settings.manager_discount,
        )
        agreements = goal_agreements(thought, arrivals, rollout.reset, settings.horizon)
        known = max(1, agreements[settings.horizon - 1 :].numel())
        goal_loss = ops.policy_gradient_loss(agreements, manager_advantages).sum() / known
        manager_loss = goal_loss + settings.value_weight * manager_value_losses.mean()

        policy = network.actor(thought.preferences, rollout.observations.get(MASK))
        log_probs = policy.log_prob(rollout.actions)
        if self.has_rivals:
            advantages = advantages * likelihood_weights(log_probs, rollout)
        policy_losses = ops.policy_gradient_loss(log_probs, advantages)
        others = [manager_loss]
        return descend(self, step, policy_losses, value_losses, policy.entropy(), others) | {
            "goal_loss": goal_loss.item(),
            "manager_value_loss": manager_value_losses.mean().item(),
            "intrinsic_reward": intrinsic.mean().item(),
        }

    def _weights_apart(self, settings: OptimizerSettings) -> dict[str, Share]:
        core = self.network.core
        weights = [*core.place.parameters(), *core.manager.parameters()]
        return {"manager_": Share(weights, settings.lr * self.settings.manager_lr_ratio)}

    def _outputs(self, thought: Thought) -> Tensor:
        """[T, B, 2 + d]: the worker's value, the manager's, and its state."""
        worker = self.network.critic(thought.worker_features)
        manager = self.network.manager_critic(thought.manager_features)
        return torch.cat([torch.stack([worker, manager], dim=2), thought.places], dim=2)

    def _criticize(
        self, critic: ValueHead, rollout: Rollout, values: Tensor, next_values: Tensor, gamma: float
    ) -> tuple[Tensor, Tensor]:
        """Advantages and value losses, in that critic's unit."""
        critic.observe_rewards(rollout.rewards, gamma, self.sync.gather)
        values, next_values = critic.limit(values), critic.limit(next_values)
        advantages = advantages_of(rollout, values, next_values, gamma, self.settings.gae_lambda)
        returns = advantages + values.detach()
        critic.observe(returns, self.sync.gather)
        return advantages / critic.unit, ops.value_loss(values / critic.unit, returns / critic.unit)
