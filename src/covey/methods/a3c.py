"""Asynchronous advantage actor-critic (Mnih et al. 2016), with GAE (Schulman et al. 2016).

Each worker copies the shared weights, acts for T steps, and applies its clipped gradient to the
shared weights without a lock. `--preset paper` gives the published settings; docs/a3c.md lists
where the defaults depart from them.
"""

from dataclasses import dataclass, field

from covey import ops
from covey.methods.interfaces import Metrics, State, Sync
from covey.methods.rollout import Rollout
from covey.nets import Actor, NetworkSettings, Policy
from covey.nets.compiled import fastest_actor
from covey.optim import OptimizerSettings
from covey.settings import setting
from covey.spaces import Spaces


@dataclass(frozen=True)
class A3CSettings:
    """The a3c method"""

    rollout_steps: int = setting(
        32, "Steps of each environment between updates (t_max).", low=1, high=100_000
    )
    gamma: float = setting(0.99, "The discount on each later step's reward.", low=0, high=1)
    gae_lambda: float = setting(
        0.9, "0 trusts the critic after one step; 1 gives the n-step return.", low=0, high=1
    )
    value_weight: float = setting(1.0, "Weight of half the squared value error.", low=0)
    entropy_weight: float = setting(0.01, "Weight of the entropy bonus, which explores.", low=0)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1]. Scores stay raw.")
    loss_reduction: str = setting(
        "mean", "How the losses of a rollout's steps are joined.", choices=("mean", "sum")
    )
    fresh_gradients: bool = setting(
        True, "Take the gradient at the newest shared weights, not the ones that acted."
    )
    schedule_steps: int = setting(
        500_000, "The learning rate falls linearly, as if to reach zero at this step.", low=1
    )
    schedule_floor: float = setting(
        0.1, "The share of the learning rate at which its fall stops.", low=0, high=1
    )
    anneal_entropy: bool = setting(True, "entropy_weight falls with the learning rate.")
    network: NetworkSettings = field(default_factory=NetworkSettings)
    optimization: OptimizerSettings = field(default_factory=OptimizerSettings)


class A3C:
    """Asynchronous advantage actor-critic, for discrete and continuous actions."""

    def __init__(self, spaces: Spaces, settings: A3CSettings, sync: Sync) -> None:
        self.settings = settings
        self.rollout_steps = settings.rollout_steps
        self.sync = sync
        self.network = Policy(spaces, settings.network)
        self.optimizer = sync.optimizer(
            self.network.parameters(), settings.optimization, self.network.hidden_matrices()
        )
        self._current_actor = fastest_actor(self.network)

    @property
    def policy(self) -> Policy:
        self.optimizer.pull()
        return self.network

    def actor(self, step: int) -> Actor:
        self.optimizer.pull()
        return self._current_actor()

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        settings, network = self.settings, self.network
        decay = ops.linear_decay(step, settings.schedule_steps, settings.schedule_floor)
        network.observe(rollout.observations, self.sync.gather)
        if settings.fresh_gradients:
            self.optimizer.pull()

        rewards = rollout.rewards.clamp(-1, 1) if settings.clip_rewards else rollout.rewards
        distribution, values = network(rollout.observations)
        next_values = rollout.next_values(values, lambda unseen: network(unseen).values)
        next_values = network.critic.limit(next_values, rewards, settings.gamma, self.sync.gather)
        advantages = ops.generalized_advantages(
            rewards,
            values,
            next_values,
            rollout.terminated,
            rollout.truncated,
            settings.gamma,
            settings.gae_lambda,
        )
        returns = advantages + values.detach()
        network.critic.observe(returns, self.sync.gather)
        unit = network.critic.unit

        log_probs = distribution.log_prob(rollout.actions)
        policy_loss = ops.policy_gradient_loss(log_probs, advantages / unit).mean()
        value_loss = ops.value_loss(values / unit, returns / unit).mean()
        entropy = distribution.entropy().mean()
        entropy_weight = settings.entropy_weight * (decay if settings.anneal_entropy else 1)
        loss = policy_loss + settings.value_weight * value_loss - entropy_weight * entropy
        if settings.loss_reduction == "sum":
            loss = loss * rollout.steps

        return self.optimizer.minimize(loss, lr_scale=decay) | {
            "policy_loss": policy_loss.item(),
            "value_loss": value_loss.item(),
            "entropy": entropy.item(),
        }

    def state(self) -> State:
        return State.of_optimizer(self.optimizer) | State.of_normalizers(self.network)
