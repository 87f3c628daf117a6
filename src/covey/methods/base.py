"""`Method`: what every method has, the ones that users write too."""

import math
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, NamedTuple

import torch
from torch import Tensor, nn

from covey.data.demonstrations import Demonstrations
from covey.data.metrics import Metrics, explained_variance
from covey.data.rollout import Rollout, advantages_of, next_outputs
from covey.data.state import Component, State, optimizer_state
from covey.exploration.bonus import Bonus, BonusSettings
from covey.exploration.novelty import Novelty
from covey.methods.plateau import Plateau
from covey.nets import Actor, Policy, PolicySpec
from covey.nets.fastest import fastest_actor, is_dense
from covey.nets.return_scale import ReturnScale
from covey.ops import Distribution
from covey.ops.merges import merges_of
from covey.optim import OptimizerGroup, OptimizerSettings, Sync
from covey.optim.optimizer import Optimizer
from covey.spaces import Spaces
from covey.spaces.goals import ACHIEVED, DESIRED
from covey.utils.budget import Budget
from covey.utils.settings import key_setting, setting
from covey.utils.user_code import Plugin

ASYNCHRONOUS: tuple[str, ...] = ("hogwild", "lockstep", "server", "local")
"""The `sync_modes` of a method whose workers each learn from their own environments."""
SYNCHRONOUS: tuple[str, ...] = ("lockstep", "local")
"""Those of a method that makes one update from all its workers' steps."""


@dataclass(frozen=True)
class MethodSettings:
    """Rollouts and rewards"""

    rollout_steps: int = key_setting(
        32, "Steps of each environment between updates (T).", low=1, high=100_000
    )
    gamma: float = key_setting(0.99, "The discount on each later step's reward.", low=0, high=1)
    clip_rewards: bool = setting(False, "Learn from rewards clipped to [-1, 1]. Scores stay raw.")
    noise_color: float = setting(
        0.0,
        "How alike the exploration of successive steps is: 0 is white noise, and 1 pink.",
        low=0,
        high=2,
    )
    novelty: float = setting(
        0.0,
        "The bonus for an observation's first visit, in usual rewards. It falls as 1/√n.",
        low=0,
    )


@dataclass(frozen=True)
class MethodSpec:
    """What a run gives any method to build itself from."""

    policy: PolicySpec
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
    demonstrations: Demonstrations | None = None
    other_teams: Sequence["MethodSpec"] = ()
    """In a game whose agents have unlike spaces, those of the methods that learn beside it."""


class Estimate(NamedTuple):
    """[T, B], in reward units. Only the first two carry a gradient."""

    distribution: Distribution
    values: Tensor
    advantages: Tensor
    returns: Tensor
    scale: float
    """Of the returns. Divide all three by it, and the loss suits rewards of any size."""


class Method:
    """A learning method: a network, its optimiser, and `learn`, which a subclass writes.

    `step` is always the run's step count, summed over workers.
    """

    Settings: ClassVar[type[MethodSettings]] = MethodSettings
    """A frozen dataclass. Each of its fields is a setting that users can give."""
    policy_class: ClassVar[type[Policy]] = Policy
    action_kind: ClassVar[Literal["any", "discrete", "continuous"]] = "any"
    sync_modes: ClassVar[tuple[str, ...]] = ("lockstep", "hogwild", "central", "server", "local")
    """Those that suit it. Several workers use the first unless told."""
    defaults_from: ClassVar[tuple[str, ...]] = ()
    """The methods whose tables in a preset lie beneath its own, the most particular last."""
    fixed_settings: ClassVar[Mapping[str, Any]] = {}
    """What its name promises, beside what its base classes do."""
    ignored_settings: ClassVar[tuple[str, ...]] = ()
    """Those of the common settings that do nothing in it, and so are refused."""
    needed_settings: ClassVar[tuple[str, ...]] = ()
    """Those that it uses even where their own `needs` are not met."""
    observes_first: ClassVar[bool] = False
    """Whether a rollout joins the observations' statistics before `learn`, and not after. After,
    `learn` sees just what the actor saw, as a ratio of probabilities needs."""
    needs_whole_episodes: ClassVar[bool] = False
    """Whether each column of its rollouts must follow one environment, from rollout to rollout."""
    compiled_learner: ClassVar[str] = ""
    """The `module:Class` that has its `learn` in kernels. A subclass that adds code has none."""

    def __init__(self, spec: MethodSpec, settings: Any, sync: Sync) -> None:
        self.spec, self.settings, self.sync, self.budget = spec, settings, sync, spec.budget
        self.is_racing = spec.workers > 1 and sync.is_asynchronous
        """Whether other workers change the weights while this one acts."""
        self.envs = range(sync.worker * spec.envs, (sync.worker + 1) * spec.envs)
        self.network = spec.policy.build().to(torch.get_default_device())
        if spec.first_weights:
            self.network.load_state_dict(spec.first_weights, strict=False)
        self.optimizer = self._build_optimizers()
        self._current_actor = fastest_actor(self.network)
        self._bonus = None
        if spec.bonus:
            spaces = spec.policy.spaces
            self._bonus = Bonus(spec.bonus, spaces, spec.frame_stack, spec.bonus_settings, sync)
        self._novelty = Novelty(settings.novelty, spec.policy.spaces) if settings.novelty else None
        self._plateau = Plateau(spec.budget.patience, sync) if spec.budget.patience else None
        self._is_observed, self._critic_metrics = False, Metrics()
        self._scaled_by: Tensor | None = None
        self.compute_reward: Callable[..., Any] | None = None
        """That of a goal-conditioned environment, once a worker has built any."""

    @classmethod
    def build_policy(cls, spec: PolicySpec) -> Policy:
        """Training builds its network with this, and so does loading a model file."""
        if head := getattr(cls, "Head", None):
            return Policy(spec, lambda size: head(size, spec.spaces.action))
        return cls.policy_class(spec)

    @classmethod
    def notes_on_spaces(cls, spaces: Spaces) -> list[str]:
        """What the user should know of how it will treat them."""
        return []

    @classmethod
    def wants_same_starts(cls, settings: Any) -> bool:
        """Whether every environment should have the same seeds."""
        return False

    @property
    def policy(self) -> Policy:
        """The policy to evaluate and save, up to date with `state()`."""
        self.optimizer.pull()
        return self.network

    @property
    def teams(self) -> Sequence["Method"]:
        """Those that each learn one of the run's policies."""
        return [self]

    def actor(self, step: int) -> Actor:
        """What collects the next rollout."""
        self.optimizer.pull()
        return self._current_actor()

    def is_scored(self, env: int) -> bool:
        """Whether that environment's episodes count in the run's score."""
        return True

    @property
    def last_step(self) -> float:
        """Where the run will end, once its score has stopped rising. Until then it is infinite."""
        return self._plateau.end if self._plateau else math.inf

    def follow_scores(self, scores: Sequence[float], step: int) -> None:
        """The worker loop gives it those of each rollout's episodes."""
        if self._plateau:
            self._plateau.follow(scores, step)

    def update(self, rollout: Rollout, step: int) -> Metrics:
        """What the worker loop calls: `learn`, and all that every method does around it."""
        rewards, metrics = self._clip(rollout.rewards), Metrics()
        if self._bonus:
            extra, metrics = self._bonus.update(rollout)
            rewards = self._clip(rewards + extra)
        if self._novelty:
            rewards = rewards + self._novelty.update(replace(rollout, rewards=rewards))
        rollout = replace(rollout, rewards=rewards)
        self._is_observed, self._critic_metrics = False, {}
        if self.observes_first:
            self.observe(rollout)
        metrics = {**(self._compiled or self).learn(rollout, step), **metrics}
        if not self._is_observed:
            self.observe(rollout)
        for component in self._components():
            metrics |= component.metrics()
        return self._critic_metrics | metrics

    def learn(self, rollout: Rollout, step: int) -> Metrics:
        """Improve the network from a rollout, and return numbers to log."""
        raise NotImplementedError

    def observe(self, rollout: Rollout) -> None:
        """Take a rollout into the statistics that standardise observations. It is done for you
        after `learn`, unless that has called this.
        """
        self._is_observed, observations = True, rollout.observations
        if isinstance(valid := rollout.valid_rows, Tensor):
            observations = {name: rows[valid].unsqueeze(1) for name, rows in observations.items()}
        if getattr(self.settings, "hindsight", None):  # any achieved goal is replayed as desired
            goals = torch.cat([observations[DESIRED], observations[ACHIEVED]])
            observations = observations | {DESIRED: goals}
        self.network.observe(observations, self.sync.gather)

    def unroll(self, rollout: Rollout) -> tuple[Distribution, Tensor, Tensor]:
        """The [T, B] action distributions and values, and the true next observations' values,
        which carry no gradient. All are of the newest weights.
        """
        self._take_newest_weights()
        network, scale = self.network, self.network.critic.scale
        state = rollout.initial_state if rollout.initial_state.numel() else None
        distribution, values, states = network(rollout.observations, state, rollout.reset)
        next_values = next_outputs(rollout, values, states, lambda *row: network(*row).values)
        if rollout.rewards is not self._scaled_by:  # or a stray would seem to recur
            self._scaled_by = rollout.rewards
            self.observe_rewards(scale, rollout.rewards)
        # Both, since an advantage sums their differences and would magnify any mismatch.
        return distribution, scale.limit(values), scale.limit(next_values)

    def estimate_advantages(
        self, rollout: Rollout, gae_lambda: float, durations: Tensor | None = None
    ) -> Estimate:
        """`unroll`, generalised advantage estimation and `observe_returns`, in one call.

        With `durations`, each row is a decision that lasted that many steps.
        """
        distribution, values, next_values = self.unroll(rollout)
        gamma, valid = self.settings.gamma, rollout.valid_rows
        advantages = advantages_of(rollout, values, next_values, gamma, gae_lambda, durations)
        returns = advantages + values.detach()
        self._critic_metrics = explained_variance(values.detach()[valid], returns[valid])
        scale = self.observe_returns(returns[valid])
        return Estimate(distribution, values, advantages, returns, scale)

    def observe_returns(self, returns: Tensor) -> float:
        """Take the critic's targets into its statistics, and return the scale for its errors."""
        return self.network.critic.scale.observe_returns(returns, self.sync.gather)

    def observe_rewards(self, scale: ReturnScale, rewards: Tensor) -> None:
        scale.observe_rewards(rewards, self.settings.gamma, self.sync.gather)

    def state(self) -> State:
        """Every array that the method keeps. A subclass adds any of its own to these."""
        state = State(summed=dict(self.network.named_buffers()), merges=merges_of(self.network))
        for prefix, optimizer in self.optimizer.members.items():
            state |= optimizer_state(optimizer, prefix)
        for component in self._components():
            state |= component.state()
        return state

    def restore_policy(self, tensors: Mapping[str, Tensor]) -> None:
        """Go back to an earlier `policy.state_dict()`."""
        self.policy.load_state_dict(tensors)
        for optimizer in self.optimizer.members.values():
            optimizer.push()

    def build_optimizer(
        self,
        weights: Iterable[nn.Parameter],
        settings: OptimizerSettings,
        matrices: Sequence[nn.Parameter] = (),
    ) -> Optimizer:
        optimizer = self.sync.optimizer(weights, settings, matrices)
        optimizer.may_compile = self.network.settings.compile
        return optimizer

    @cached_property
    def _compiled(self) -> Any:
        network, lineage = self.network, type(self).__mro__
        owner = next(kind for kind in lineage if "compiled_learner" in vars(kind))
        additions = [{**vars(kind)} for kind in set(lineage) - set(owner.__mro__)]
        additions.append({name: part for name, part in vars(self).items() if hasattr(owner, name)})
        is_changed = any(map(_has_code, additions))
        is_flat = is_dense(network) and all(len(one.shape) == 1 for one in network.inputs)  # type: ignore[arg-type]
        is_plain = is_flat and not network.settings.recurrent and torch.empty(0).is_cpu
        if not (self.compiled_learner and network.settings.compile and is_plain) or is_changed:
            return None
        learner = pkgutil.resolve_name(self.compiled_learner)  # not sooner: Numba is slow to load
        return learner(self) if learner.suits(self) else None

    def _take_newest_weights(self) -> None:
        self.optimizer.pull()

    def _components(self) -> list[Component]:
        return [part for part in vars(self).values() if isinstance(part, Component)]

    def _clip(self, rewards: Tensor) -> Tensor:
        return rewards.clamp(-1, 1) if self.settings.clip_rewards else rewards

    def _parameter_groups(self) -> dict[str, tuple[list[nn.Parameter], float]]:
        """The weights that have an optimiser and a rate of their own, by its state's prefix."""
        settings = self.spec.optimization
        critic = self.network.critic_parameters() if self.network.settings.separate_critic else []
        return {"critic_": (critic, settings.critic_lr or settings.lr)} if critic else {}

    def _build_optimizers(self) -> OptimizerGroup:
        settings, groups = self.spec.optimization, self._parameter_groups()
        prefixes = {weight: prefix for prefix, (weights, _) in groups.items() for weight in weights}
        rates = {"": settings.lr} | {prefix: lr for prefix, (_, lr) in groups.items()}
        members = {}
        for prefix, lr in rates.items():
            own = partial(filter, lambda weight, prefix=prefix: prefixes.get(weight, "") == prefix)
            weights, matrices = own(self.network.parameters()), own(self.network.hidden_matrices())
            members[prefix] = self.build_optimizer(
                weights, replace(settings, lr=lr), list(matrices)
            )
        return OptimizerGroup(members)


def _has_code(attributes: Mapping[str, Any]) -> bool:
    declarations = "Settings", "__annotate_func__"  # Python 3.14 keeps annotations as a function
    parts = (part for name, part in attributes.items() if name not in declarations)
    return any(callable(part) or hasattr(part, "__get__") for part in parts)
