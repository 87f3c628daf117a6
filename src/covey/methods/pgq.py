"""PGQ (O'Donoghue et al. 2017): A3C, with Q-learning from replay on the Q that its policy implies.

Q(s, a) = β (log π(a|s) + H(π(·|s))) + V(s), where β is the entropy weight.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.data.transitions import Transitions
from covey.errors import SettingError
from covey.methods.a3c import AdvantageActorCritic, AdvantageSettings
from covey.methods.common.gradient import Loss
from covey.methods.common.replay import ExperienceReplay, ReplaySettings
from covey.ops.values import implied_values
from covey.utils.settings import setting


@dataclass(frozen=True)
class PGQSettings(AdvantageSettings, ReplaySettings):
    """PGQ"""

    q_weight: float = setting(0.5, "Weight of the Q-learning loss (η). 0 leaves a3c.", low=0)

    def __post_init__(self) -> None:
        if not self.entropy_weight:
            raise SettingError(
                "entropy_weight",
                "pgq reads action values off the policy in units of entropy_weight, which must "
                "therefore be above 0.",
                "Raise it, or use --method a3c.",
            )


class PGQ(AdvantageActorCritic):
    """a3c with Q-learning from replay (O'Donoghue et al. 2017)."""

    Settings = PGQSettings
    settings: PGQSettings
    action_kind, defaults_from = "discrete", ("a3c",)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.replay = ExperienceReplay(self)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.replay.add(rollout)
        return self.gradient_step(self.joint_loss, rollout, step)

    def joint_loss(self, rollout: Rollout, step: int) -> Loss:
        loss = self.loss(rollout, step)
        q_losses = [self.q_loss(batch, step) for batch in self.replay.sample(rollout.steps, step)]
        return loss.plus(*self.replay.average(q_losses, rollout.steps))

    def q_loss(self, batch: Transitions, step: int) -> tuple[Metrics, Tensor]:
        settings, scale = self.settings, self.network.critic.scale
        temperature = settings.entropy_weight_at(self.lr_scale(step)) * scale.size()
        policy, values, _ = self.network(batch.observations)
        log_probs = policy.log_prob(batch.actions.unsqueeze(0))
        with torch.no_grad():
            following, next_values, _ = self.network(batch.next_observations)
            likeliest, next_values = following.log_prob(following.mode()), scale.limit(next_values)
            best = implied_values(likeliest, following.entropy(), next_values, temperature)
            q = implied_values(log_probs, policy.entropy(), scale.limit(values), temperature)
            td_errors = (batch.rewards + batch.discounts * best - q) / scale.size()
            td_errors.clamp_(-scale.error_limit, scale.error_limit)
        # The square of the error would scale the policy's step by β, so the error is held still.
        moved = log_probs + settings.value_weight * values / scale.size()
        metrics = {"q_error": td_errors.abs().mean().item()}
        return metrics, -settings.q_weight * (td_errors * moved).mean()
