"""Advantage actor-critic (Mnih et al. 2016), with GAE (Schulman et al. 2016).

Each worker copies the shared weights, acts for T steps, and applies its clipped gradient. Under
`hogwild` it does so without waiting or locking, which is A3C. Under `lockstep` the workers'
gradients are averaged into one update, which is A2C. docs/methods.md lists where the defaults
depart from the paper.
"""

from dataclasses import dataclass

from torch import Tensor

from covey import ops
from covey.errors import InputError
from covey.methods.actor_critic import ActorCriticSettings, descend, likelihood_weights
from covey.methods.exploration import EpsilonGreedy, EpsilonSettings
from covey.methods.interfaces import Metrics, Sync
from covey.methods.method import Method, Parts
from covey.methods.rollout import Rollout, advantages_of
from covey.nets import Actor
from covey.settings import setting
from covey.spaces import ActionDecoder
from covey.spaces.combinations import Combinations


@dataclass(frozen=True)
class AsynchronousSettings(ActorCriticSettings):
    """The a3c family, a2c and pgq"""

    fresh_gradients: bool = setting(
        True, "Take the gradient at the newest shared weights, not the ones that acted."
    )


@dataclass(frozen=True)
class A3CSettings(EpsilonSettings, AsynchronousSettings):
    """a3c, a3c-lstm and a2c"""

    epsilon_greedy: bool = setting(
        False, "Act at random with probability epsilon, else greedily, in place of sampling."
    )


class A3C(Method):
    Settings = A3CSettings
    settings: A3CSettings

    def __init__(self, parts: Parts, settings: A3CSettings, sync: Sync) -> None:
        actions = parts.blueprint.spaces.action
        if settings.epsilon_greedy and not ActionDecoder(actions).is_one_choice:
            raise InputError(
                f"epsilon_greedy needs Discrete actions, but these are {actions}. "
                "Use --set epsilon_greedy=false, and actions are sampled from the policy."
            )
        super().__init__(parts, settings, sync)
        self._options = Combinations(actions) if settings.epsilon_greedy else None

    def actor(self, step: int) -> Actor:
        actor = super().actor(step)
        if self._options is None:
            return actor
        return EpsilonGreedy(
            actor, self._options, self.settings.epsilons(step, self.envs, self.budget)
        )

    def is_scored(self, env: int) -> bool:
        return not self.settings.epsilon_greedy or self.settings.explores_least(env)

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        if not self.settings.epsilon_greedy:
            return descend(self, step, *advantage_terms(self, rollout))
        metrics = descend(self, step, *advantage_terms(self, rollout, off_policy=True))
        return metrics | {"epsilon": self.settings.epsilons(step, self.envs, self.budget).mean()}


def advantage_terms(
    method: Method, rollout: Rollout, durations: Tensor | None = None, off_policy: bool = False
) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's policy loss, value loss and entropy.

    With `durations`, each row is a decision that lasted that many steps.
    """
    settings: AsynchronousSettings = method.settings
    distribution, values, next_values = method.unroll(rollout, newest=settings.fresh_gradients)
    advantages = advantages_of(
        rollout, values, next_values, settings.gamma, settings.gae_lambda, durations
    )
    returns = advantages + values.detach()
    real = ... if durations is None else durations > 0
    unit = method.observe_returns(returns[real])

    log_probs = distribution.log_prob(rollout.actions)
    if off_policy or (method.has_rivals and settings.fresh_gradients):
        advantages *= likelihood_weights(log_probs, rollout)
    return (
        ops.policy_gradient_loss(log_probs, advantages / unit)[real],
        ops.value_loss(values / unit, returns / unit)[real],
        distribution.entropy()[real],
    )
