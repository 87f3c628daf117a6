"""Advantage actor-critic (Mnih et al. 2016), with GAE (Schulman et al. 2016).

Each worker copies the shared weights, acts for T steps, and applies its clipped gradient. Under
`hogwild` it does so without waiting or locking, which is A3C. Under `lockstep` the workers'
gradients are averaged into one update, which is A2C. docs/methods.md lists where the defaults
depart from the paper.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from covey import ops
from covey.errors import InputError
from covey.methods.actor_critic import ActorCriticSettings, descend
from covey.methods.exploration import EpsilonGreedy
from covey.methods.interfaces import Metrics, Sync
from covey.methods.method import Method, Parts
from covey.methods.rollout import Rollout
from covey.nets import Actor
from covey.settings import setting
from covey.spaces import ActionDecoder


@dataclass(frozen=True)
class AsynchronousSettings(ActorCriticSettings):
    """The a3c family and a2c"""

    fresh_gradients: bool = setting(
        True, "Take the gradient at the newest shared weights, not the ones that acted."
    )


@dataclass(frozen=True)
class A3CSettings(AsynchronousSettings):
    """a3c, a3c-lstm and a2c"""

    epsilon_greedy: bool = setting(
        False, "Act at random with probability epsilon, else greedily, in place of sampling."
    )
    epsilon_start: float = setting(1.0, "Epsilon at the first step.", low=0, high=1)
    epsilon_end: float = setting(0.1, "Epsilon from epsilon_steps on.", low=0, high=1)
    epsilon_steps: int = setting(1_000_000, "Epsilon moves linearly over this many steps.", low=1)

    def epsilon(self, step: int) -> float:
        left = ops.linear_decay(step, self.epsilon_steps, floor=0)
        return self.epsilon_end + (self.epsilon_start - self.epsilon_end) * left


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

    def actor(self, step: int) -> Actor:
        actor, settings = super().actor(step), self.settings
        return EpsilonGreedy(actor, settings.epsilon(step)) if settings.epsilon_greedy else actor

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        self.observe(rollout)
        if not self.settings.epsilon_greedy:
            return advantage_update(self, rollout, step)
        metrics = advantage_update(self, rollout, step, off_policy=True)
        return metrics | {"epsilon": self.settings.epsilon(step)}


def advantage_update(
    method: Method,
    rollout: Rollout,
    step: int,
    durations: Tensor | None = None,
    off_policy: bool = False,
) -> Metrics:
    """The A3C update. With `durations`, each row is a decision that lasted that many steps."""
    settings: AsynchronousSettings = method.settings
    distribution, values, next_values = method.unroll(rollout, newest=settings.fresh_gradients)
    advantages = ops.generalized_advantages(
        rollout.rewards,
        values,
        next_values,
        rollout.terminated,
        rollout.truncated,
        settings.gamma,
        settings.gae_lambda,
        durations,
    )
    returns = advantages + values.detach()
    real = ... if durations is None else durations > 0
    unit = method.observe_returns(returns[real])

    log_probs = distribution.log_prob(rollout.actions)
    if off_policy:  # not in the paper: an action counts no more than the policy would draw it
        advantages *= torch.exp(log_probs.detach() - rollout.log_probs).clamp(max=1)
    return descend(
        method,
        step,
        ops.policy_gradient_loss(log_probs, advantages / unit)[real],
        ops.value_loss(values / unit, returns / unit)[real],
        distribution.entropy()[real],
    )
