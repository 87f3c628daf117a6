"""`Method`: what every method has, the ones that users write too."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from covey.methods.bonus import Bonus, BonusSettings
from covey.methods.budget import Budget
from covey.methods.interfaces import Metrics, State, Sync, optimizer_state
from covey.methods.rollout import Rollout, one_step_on
from covey.nets import Actor, Blueprint, Policy
from covey.nets.fastest import fastest_actor
from covey.ops import Distribution
from covey.ops.merges import merges_of
from covey.optim import OptimizerGroup, OptimizerSettings
from covey.settings import setting
from covey.user_code import Plugin

if TYPE_CHECKING:
    from covey.memory.replay import Replay


@dataclass(frozen=True)
class MethodSettings:
    """Every method"""

    rollout_steps: int = setting(
        32, "Steps of each environment between updates (T).", low=1, high=100_000
    )
    gamma: float = setting(0.99, "The discount on each later step's reward.", low=0, high=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1]. Scores stay raw.")


@dataclass(frozen=True)
class Parts:
    """What a run gives any method to build itself from."""

    blueprint: Blueprint
    optimization: OptimizerSettings
    envs: int
    """B: the environments in one worker's rollout."""
    workers: int
    frame_stack: int
    """How many successive frames an observation holds, where covey stacks them. Else 1."""
    bonus: Plugin | str | None
    bonus_settings: BonusSettings
    first_weights: Mapping[str, Tensor] | None
    budget: Budget


class Share(NamedTuple):
    weights: list[nn.Parameter]
    lr: float


class Method:
    """A learning method: a network, its optimiser, and `learn`, which a subclass writes.

    `step` is always the run's step count, summed over workers.
    """

    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    """A frozen dataclass. Each of its fields is a setting that users can give."""
    replay: "Replay"
    """Only in a method that has one."""

    def __init__(self, parts: Parts, settings: Any, sync: Sync) -> None:
        self.settings, self.sync, self.budget = settings, sync, parts.budget
        self.has_rivals = parts.workers > 1 and sync.is_asynchronous
        """Whether other workers change the weights while this one acts."""
        self.envs = range(sync.worker * parts.envs, (sync.worker + 1) * parts.envs)
        self.network = parts.blueprint.build().to(torch.get_default_device())
        if parts.first_weights:
            self.network.load_state_dict(parts.first_weights)
        apart = self._weights_apart(parts.optimization)
        self.optimizer = _optimize(self.network, parts.optimization, apart, sync)
        self._current_actor = fastest_actor(self.network)
        self._bonus = None
        if parts.bonus:
            spaces = parts.blueprint.spaces
            self._bonus = Bonus(parts.bonus, spaces, parts.frame_stack, parts.bonus_settings, sync)

    @property
    def policy(self) -> Policy:
        """The policy to evaluate and save, up to date with `state()`."""
        self.optimizer.pull()
        return self.network

    def adopt(self, tensors: Mapping[str, Tensor]) -> None:
        """Go back to an earlier `policy.state_dict()`."""
        self.policy.load_state_dict(tensors)
        for optimizer in self.optimizer.members.values():
            optimizer.push()

    def actor(self, step: int) -> Actor:
        """What collects the next rollout."""
        self.optimizer.pull()
        return self._current_actor()

    def is_scored(self, env: int) -> bool:
        """Whether that environment's episodes count in the run's score."""
        return True

    def update(self, rollout: Rollout, step: int) -> Metrics:
        """What the worker loop calls: `learn`, on rewards that are clipped and hold any bonus."""
        rewards = self._clip(rollout.rewards)
        metrics: Metrics = {}
        if self._bonus:
            extra, metrics = self._bonus.update(rollout)
            rewards = self._clip(rewards + extra)
        return {**self.learn(replace(rollout, rewards=rewards), step), **metrics}

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        """Improve the network from a rollout, and return numbers to log."""
        raise NotImplementedError

    def observe(self, rollout: Rollout) -> None:
        """Take a rollout into the running statistics that scale observations."""
        self.network.observe(rollout.observations, self.sync.gather)

    def observe_returns(self, returns: Tensor) -> float:
        """Take value targets into the critic's statistics, and return the unit for its errors."""
        self.network.critic.observe(returns, self.sync.gather)
        return self.network.critic.unit

    def unroll(self, rollout: Rollout, newest: bool = True) -> tuple[Distribution, Tensor, Tensor]:
        """The [T, B] action distributions and values, and the true next observations' values.

        The last carry no gradient. `newest` first takes in other workers' updates since acting.
        """
        if newest:
            self.optimizer.pull()
        network = self.network
        distribution, values, states = network(
            rollout.observations, rollout.initial_state, rollout.reset
        )
        next_values = one_step_on(rollout, values, states, lambda *row: network(*row).values)
        critic = network.critic
        critic.observe_rewards(rollout.rewards, self.settings.gamma, self.sync.gather)
        # Both, since an advantage sums their differences and would magnify any mismatch.
        return distribution, critic.limit(values), critic.limit(next_values)

    def state(self) -> State:
        """Every array that the method keeps. A subclass adds its own to these."""
        state = State(summed=dict(self.network.named_buffers()), merges=merges_of(self.network))
        for prefix, optimizer in self.optimizer.members.items():
            state |= optimizer_state(optimizer, prefix)
        return state | self._bonus.state() if self._bonus else state

    def _clip(self, rewards: Tensor) -> Tensor:
        return rewards.clamp(-1, 1) if self.settings.clip_rewards else rewards

    def _weights_apart(self, settings: OptimizerSettings) -> dict[str, Share]:
        """Those that have an optimiser of their own, by the prefix of its state."""
        if not self.network.settings.separate_critic:
            return {}
        critic = self.network.critic_parameters()
        return {"critic_": Share(critic, settings.critic_lr or settings.lr)} if critic else {}


def _optimize(
    network: Policy, settings: OptimizerSettings, apart: dict[str, Share], sync: Sync
) -> OptimizerGroup:
    owners = {each: prefix for prefix, share in apart.items() for each in share.weights}
    rates = {"": settings.lr} | {prefix: share.lr for prefix, share in apart.items()}
    return OptimizerGroup(
        {
            prefix: sync.optimizer(
                [each for each in network.parameters() if owners.get(each, "") == prefix],
                replace(settings, lr=lr),
                [each for each in network.hidden_matrices() if owners.get(each, "") == prefix],
            )
            for prefix, lr in rates.items()
        }
    )
