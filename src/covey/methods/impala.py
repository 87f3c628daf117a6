"""IMPALA (Espeholt et al. 2018): actor-critic on rollouts from a policy that has since moved on.

The learner recomputes the probabilities and values, and V-trace corrects for the difference from
the probabilities that the actors recorded. `gae_lambda` is the paper's lambda.
"""

from covey import ops
from covey.methods.actor_critic import ActorCriticSettings, descend
from covey.methods.interfaces import Metrics
from covey.methods.method import Method
from covey.methods.rollout import Rollout


class Impala(Method):
    Settings = ActorCriticSettings
    settings: ActorCriticSettings

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        distribution, values, next_values = self.unroll(rollout)
        log_probs = distribution.log_prob(rollout.actions)
        ratios = (log_probs.detach() - rollout.log_probs).exp()
        targets, advantages = ops.v_trace(
            rollout.rewards,
            values,
            next_values,
            rollout.terminated,
            rollout.truncated,
            ratios,
            self.settings.gamma,
            self.settings.gae_lambda,
        )
        unit = self.observe_returns(targets)
        metrics = descend(
            self,
            step,
            ops.policy_gradient_loss(log_probs, advantages / unit),
            ops.value_loss(values / unit, targets / unit),
            distribution.entropy(),
        )
        return metrics | {"rho": ratios.clamp(max=1).mean().item()}
