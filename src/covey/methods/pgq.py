"""PGQ (O'Donoghue et al. 2017): A3C, with Q-learning from replay on the Q that its policy implies.

Q(s, a) = β (log π(a|s) + H(π(·|s))) + V(s), where β is the entropy weight.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from covey.errors import SettingError
from covey.methods.a3c import AsynchronousSettings, advantage_terms
from covey.methods.actor_critic import descend
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.method import Method, Parts
from covey.methods.replaying import Replayer, ReplaySettings
from covey.methods.rollout import Rollout
from covey.ops.values import implied_values
from covey.settings import setting
from covey.spaces.combinations import require_discrete

if TYPE_CHECKING:
    from covey.memory.sum_tree import Slots


@dataclass(frozen=True)
class PGQSettings(ReplaySettings, AsynchronousSettings):
    """pgq"""

    q_weight: float = setting(0.5, "Weight of the Q-learning loss (η). 0 leaves a3c.", low=0)

    def __post_init__(self) -> None:
        if not self.entropy_weight:
            raise SettingError(
                "entropy_weight",
                "pgq reads action values off the policy in units of entropy_weight, which must "
                "therefore be above 0. Raise it, or use --method a3c.",
            )


class PGQ(Method):
    Settings = PGQSettings
    settings: PGQSettings

    def __init__(self, parts: Parts, settings: PGQSettings, sync: Sync) -> None:
        require_discrete(parts.blueprint.spaces.action)
        super().__init__(parts, settings, sync)
        self._replayer = Replayer(parts, settings, sync)
        self.replay = self._replayer.replay

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        self._replayer.add(rollout)
        terms, q_losses = advantage_terms(self, rollout), []

        def add_q_loss(slots: "Slots") -> Metrics:
            loss, errors = self.q_loss(slots, step)
            q_losses.append(loss)
            return {"q_error": errors.abs().mean().item()}

        metrics = self._replayer.learn(rollout.steps, step, add_q_loss)
        loss = self._replayer.mean_loss(q_losses, rollout.steps)
        return descend(self, step, *terms, other_losses=[loss]) | metrics

    def q_loss(self, slots: "Slots", step: int) -> tuple[Tensor, Tensor]:
        """The loss of one batch, and its errors in the critic's unit."""
        settings, replay, critic = self.settings, self.replay, self.network.critic
        temperature = settings.entropy_weight_at(step, self.budget) * critic.unit
        policy, values, _ = self.network(replay.observations(slots))
        log_probs = policy.log_prob(replay.actions(slots).unsqueeze(0))
        with torch.no_grad():
            rewards, discounts, ends = replay.windows(slots, 1, settings.gamma)
            following, next_values, _ = self.network(replay.observations(ends))
            likeliest, next_values = following.log_prob(following.mode()), critic.limit(next_values)
            best = implied_values(likeliest, following.entropy(), next_values, temperature)
            q = implied_values(log_probs, policy.entropy(), critic.limit(values), temperature)
            errors = (rewards + discounts * best - q) / critic.unit
            errors.clamp_(-critic.error_limit, critic.error_limit)
        # The square of the error would scale the policy's step by β, so the error is held still.
        moved = log_probs + settings.value_weight * values / critic.unit
        return -settings.q_weight * (errors * moved).mean(), errors

    def state(self) -> State:
        return super().state() | self._replayer.state()
