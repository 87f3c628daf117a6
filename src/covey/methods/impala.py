"""IMPALA (Espeholt et al. 2018): actor-critic on rollouts from a policy that has since moved on.

The learner recomputes the probabilities and values, and V-trace corrects for the difference from
the probabilities that the actors recorded. `gae_lambda` is the paper's lambda.
"""

from dataclasses import dataclass

from covey import ops
from covey.data.metrics import Metrics, explained_variance
from covey.data.rollout import Rollout
from covey.methods.common.actor_critic import ActorCriticSettings, actor_critic_loss
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss


@dataclass(frozen=True)
class ImpalaSettings(GradientSettings, ActorCriticSettings):
    """IMPALA"""


class Impala(GradientMethod):
    """Actors and one learner, with V-trace (Espeholt et al. 2018)."""

    Settings = ImpalaSettings
    settings: ImpalaSettings
    sync_modes, observes_first = ("central", "hogwild", "lockstep", "server", "local"), True

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        return self.gradient_step(self.loss, rollout, step)

    def loss(self, rollout: Rollout, step: int) -> Loss:
        settings, valid = self.settings, rollout.valid_rows
        policy, values, next_values = self.unroll(rollout)
        log_probs = policy.log_prob(rollout.actions)
        ratios = (log_probs.detach() - rollout.log_probs).exp()
        ends = rollout.terminated, rollout.truncated
        targets, advantages = ops.v_trace(
            rollout.rewards, values, next_values, *ends, ratios, settings.gamma, settings.gae_lambda
        )
        scale = self.observe_returns(targets[valid])
        policy_losses = ops.policy_gradient_loss(log_probs, advantages / scale)
        value_losses = ops.value_loss(values / scale, targets / scale)
        loss = actor_critic_loss(self, step, valid, policy_losses, value_losses, policy.entropy())
        rho = {"rho": ratios[valid].clamp(max=1).mean().item()}
        return loss.plus(rho | explained_variance(values.detach()[valid], targets[valid]))
