"""A policy that takes the action with the highest value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from covey.nets.policy import Fields, Policy
from covey.nets.q_heads import QHead, QHeadSettings
from covey.nets.spec import PolicySpec
from covey.ops import Categorical, Distribution
from covey.spaces.combinations import Combinations

_PLAYING_EPSILON = 0.01


@dataclass(frozen=True)
class ActionValues:
    """Q(s, ·). As a distribution it is all but greedy, which keeps a game from looping."""

    q: Tensor
    """[..., combinations], the illegal ones too."""
    legal: Tensor | None
    combinations: Combinations

    def of(self, actions: Tensor) -> Tensor:
        return self.q.gather(-1, self.combinations.index(actions).unsqueeze(-1)).squeeze(-1)

    def best(self) -> Tensor:
        """The highest value of a legal action."""
        return self._legal_q().amax(-1)

    def softmax(self, temperature: float) -> Categorical:
        """Over the combinations."""
        return Categorical((self.q - self.best().unsqueeze(-1)) / temperature).masked(self.legal)

    def mode(self) -> Tensor:
        return self._as_actions(self._legal_q().argmax(-1))

    def sample(self, rng: np.random.Generator) -> Tensor:
        return self._as_actions(self.playing().sample(rng))

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.playing().log_prob(self.combinations.index(actions))

    def entropy(self) -> Tensor:
        return self.playing().entropy()

    def _legal_q(self) -> Tensor:
        return self.q if self.legal is None else self.q.where(self.legal, -torch.inf)

    def _as_actions(self, indices: Tensor) -> Tensor:
        return torch.from_numpy(self.combinations.actions)[indices]

    def playing(self) -> Categorical:
        """Over the combinations."""
        legal = torch.ones_like(self.q) if self.legal is None else self.legal.float()
        greedy = nn.functional.one_hot(self._legal_q().argmax(-1), self.q.shape[-1])
        chances = torch.lerp(greedy.float(), legal / legal.sum(-1, True), _PLAYING_EPSILON)
        return Categorical(chances.log()).masked(self.legal)


class _GreedyHead(nn.Module):
    def __init__(self, values: nn.Module, combinations: Combinations) -> None:
        super().__init__()
        self.values, self._combinations = values, combinations

    def forward(self, features: Tensor, mask: Tensor | None) -> ActionValues:
        legal = None if mask is None else self._combinations.legal(mask)
        return ActionValues(self.values(features), legal, self._combinations)


class QPolicy(Policy):
    """It has no critic: a state's value is that of its best action."""

    kind = "q"
    Options: ClassVar[type] = QHeadSettings
    Head: ClassVar[Callable[..., nn.Module]] = QHead
    """It needs a `scale`, and `outputs()`."""
    has_critic = False
    actor: _GreedyHead

    def __init__(self, spec: PolicySpec) -> None:
        combinations = Combinations(spec.spaces.action)
        rest = combinations.count, spec.options, spec.network
        super().__init__(spec, lambda size: _GreedyHead(type(self).Head(size, *rest), combinations))
        self.combinations = combinations

    @property
    def head(self) -> Any:
        return self.actor.values

    def action_values(
        self, observations: Fields, state: Tensor | None = None, reset: Tensor | None = None
    ) -> ActionValues:
        values: ActionValues = self(observations, state, reset).distribution
        return values

    def value(self, observations: Fields, state: Tensor) -> Tensor:
        return self.action_values(observations, state).best()

    def _state_values(self, features: Tensor, distribution: Distribution) -> Tensor:
        assert isinstance(distribution, ActionValues)
        return distribution.best().detach()
