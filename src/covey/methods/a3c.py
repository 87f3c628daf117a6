"""Advantage actor-critic (Mnih et al. 2016), with GAE (Schulman et al. 2016).

Each worker copies the shared weights, acts for T steps, and applies its clipped gradient. Under
`hogwild` it does so without waiting or locking, which is A3C. Under `lockstep` the workers'
gradients are averaged into one update, which is A2C. docs/actor-critic.md lists where the defaults
depart from the paper.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

from torch import Tensor

from covey import ops
from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.errors import InputError
from covey.exploration.epsilon_greedy import EpsilonGreedy, EpsilonSettings
from covey.methods.base import ASYNCHRONOUS, Estimate
from covey.methods.common.actor_critic import (
    ActorCriticSettings,
    actor_critic_loss,
    truncated_importance_weights,
)
from covey.methods.common.gradient import GradientMethod, GradientSettings, Loss
from covey.methods.common.nexting import Nexting, first_image
from covey.nets import Actor
from covey.spaces import ActionDecoder
from covey.spaces.combinations import Combinations
from covey.utils.settings import setting


@dataclass(frozen=True)
class AdvantageSettings(GradientSettings, ActorCriticSettings):
    """Advantage actor-critic"""

    fresh_gradients: bool = setting(
        True, "Take the gradient at the newest shared weights, not the ones that acted."
    )


class AdvantageActorCritic(GradientMethod):
    """The update, which other papers add to."""

    settings: AdvantageSettings
    sync_modes, observes_first = ASYNCHRONOUS, True

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        return self.gradient_step(self.loss, rollout, step)

    def loss(self, rollout: Rollout, step: int, durations: Tensor | None = None) -> Loss:
        policy, values, advantages, returns, scale = self.estimate_advantages(
            rollout, self.settings.gae_lambda, durations
        )
        log_probs = policy.log_prob(rollout.actions)
        if self.is_off_policy:
            advantages *= truncated_importance_weights(log_probs, rollout)
        policy_losses = ops.policy_gradient_loss(log_probs, advantages / scale)
        value_losses = ops.value_loss(values / scale, returns / scale)
        valid = rollout.valid_rows
        return actor_critic_loss(self, step, valid, policy_losses, value_losses, policy.entropy())

    @property
    def is_off_policy(self) -> bool:
        return self.is_racing and self.settings.fresh_gradients

    def _take_newest_weights(self) -> None:
        if self.settings.fresh_gradients:
            self.optimizer.pull()


@dataclass(frozen=True)
class A3CSettings(AdvantageSettings, EpsilonSettings):
    """Additions to A3C"""

    optimism: float = setting(
        0.0, "Good surprises count this share more, and bad ones this share less.", low=0, below=1
    )
    nexting_weight: float = setting(
        0.0, "Weight of predicting where an image is about to change, which trains features.", low=0
    )
    epsilon_greedy: bool = setting(
        False, "Act at random with probability epsilon, else greedily, in place of sampling."
    )


class A3C(AdvantageActorCritic):
    """Asynchronous advantage actor-critic (Mnih et al. 2016)."""

    Settings = A3CSettings
    # Dense networks learn by this twin of the code above, unless compile=false.
    compiled_learner = "covey.methods.compiled.a3c:CompiledA3C"
    settings: A3CSettings

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        actions, is_greedy = self.network.spaces.action, self.settings.epsilon_greedy
        if is_greedy and not ActionDecoder(actions).is_one_choice:
            raise InputError(
                f"epsilon_greedy needs Discrete actions, but these are {actions}.",
                "Use --set epsilon_greedy=false, and actions are sampled from the policy.",
            )
        self._options = Combinations(actions) if is_greedy else None
        image = first_image(self) if self.settings.nexting_weight else None
        self.nexting = Nexting(self, image) if image else None

    def loss(self, rollout: Rollout, step: int, durations: Tensor | None = None) -> Loss:
        if not self.nexting:
            return super().loss(rollout, step, durations)
        seen: list[Tensor] = []
        with self.network.encoder.register_forward_hook(lambda *call: seen.append(call[-1])):
            loss = super().loss(rollout, step, durations)
        error = self.nexting.loss(seen[0], rollout)
        return loss.plus({"nexting_loss": error.item()}, self.settings.nexting_weight * error)

    def estimate_advantages(
        self, rollout: Rollout, gae_lambda: float, durations: Tensor | None = None
    ) -> Estimate:
        """With optimism, the critic learns an upper expectile, and the policy will take a risk."""
        estimate = super().estimate_advantages(rollout, gae_lambda, durations)
        hope = self.settings.optimism * estimate.advantages.abs()
        return estimate._replace(
            advantages=estimate.advantages + hope, returns=estimate.returns + hope
        )

    def update(self, rollout: Rollout, step: int) -> Metrics:
        metrics = super().update(rollout, step)
        if self._options:
            metrics["epsilon"] = self.settings.epsilons(step, self.envs, self.budget).mean()
        return metrics

    def actor(self, step: int) -> Actor:
        if self._options is None:
            return super().actor(step)
        epsilons = self.settings.epsilons(step, self.envs, self.budget)
        return EpsilonGreedy(super().actor(step), self._options, epsilons)

    def is_scored(self, env: int) -> bool:
        return not self.settings.epsilon_greedy or self.settings.explores_least(env)

    @property
    def is_off_policy(self) -> bool:
        return self.settings.epsilon_greedy or super().is_off_policy


class A3CLSTM(A3C):
    """a3c with an LSTM, for tasks that need memory."""

    defaults_from: ClassVar[tuple[str, ...]] = ("a3c",)
    fixed_settings: ClassVar = {"recurrent": True}


class A2C(A3C):
    """Synchronous advantage actor-critic (Mnih et al. 2016; Wu et al. 2017)."""

    defaults_from, sync_modes = ("a3c",), ("lockstep", "hogwild", "server", "local")
