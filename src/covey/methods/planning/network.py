"""A policy that decides on several steps at once, and keeps the pending ones in its state."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from covey.methods.planning.heads import RepeatHead, SequenceHead
from covey.nets.policy import Encode, Fields, Policy
from covey.nets.spec import PolicySpec
from covey.spaces import MASK, ActionDecoder
from covey.utils.settings import setting

_LONGEST_PLAN = 1000


@dataclass(frozen=True)
class RepeatOptions:
    """Repeated actions"""

    max_repeat: int = setting(
        8, "The most steps that one action may last (W).", low=1, high=_LONGEST_PLAN
    )


@dataclass(frozen=True)
class SequenceOptions:
    """Sequences of actions"""

    max_sequence: int = setting(4, "The most actions in one plan (L).", low=1, high=_LONGEST_PLAN)


class PlanState(NamedTuple):
    """The parts of a planning policy's state."""

    memory: Tensor
    plan: Tensor
    taken: Tensor
    """How many of the plan's steps have been taken. So 1 after a decision, and 0 before any."""

    @property
    def is_done(self) -> Tensor:
        return (self.taken == 0) | (self.taken > self.plan[..., -1])


class PlanningPolicy(Policy):
    """`forward` gives distributions over plans. `act` gives one step's action, like any policy's.

    The network, and so its memory, runs only where a decision is due: when the last plan is
    done, or when its next action has become illegal.
    """

    actor: RepeatHead | SequenceHead

    def __init__(
        self, spec: PolicySpec, head: type[RepeatHead | SequenceHead], longest: int
    ) -> None:
        actions = ActionDecoder(spec.spaces.action)
        super().__init__(spec, lambda size: head(size, actions, longest, spec.network))
        self._actions = actions
        self._first_options = np.cumsum([0, *actions.choices[:-1]]).tolist()
        self.plan_size = self.actor.slots * actions.width + 1

    def initial_state(self, batch: int) -> Tensor:
        return torch.zeros(batch, self.memory_size + self.plan_size + 1)

    def split(self, state: Tensor) -> PlanState:
        memory, plan, taken = state.split([self.memory_size, self.plan_size, 1], dim=-1)
        return PlanState(memory, plan, taken.squeeze(-1))

    def decide(
        self, observations: Fields, state: Tensor, rng: np.random.Generator | None, encode: Encode
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A step has no probability of its own, so the log-probabilities are NaN."""
        parts = self.split(state)
        due = parts.is_done
        if MASK in observations:
            options = self._upcoming(state)[:, : len(self._actions.choices)].long()
            places = options + options.new_tensor(self._first_options)
            due = due | ~observations[MASK].gather(1, places).all(1)
        if torch.compiler.is_exporting() or due.any():
            distribution, memory = self._consider(observations, parts.memory, encode)
            plan = distribution.mode() if rng is None else distribution.sample(rng)
            fresh = torch.cat([memory, plan, torch.zeros_like(state[:, :1])], dim=1)
            state = fresh.where(due.unsqueeze(1), state)
        actions = self._upcoming(state).reshape(-1, *self._actions.shape)
        state = torch.cat([state[:, :-1], state[:, -1:] + 1], dim=1)
        return actions, torch.full_like(parts.taken, torch.nan), state

    def _upcoming(self, state: Tensor) -> Tensor:
        width = self._actions.width
        slot = state[:, -1:].long().clamp(max=self.actor.slots - 1)
        return state.gather(1, self.memory_size + slot * width + torch.arange(width))


class RepeatPolicy(PlanningPolicy):
    kind, Options = "repeat", RepeatOptions
    actor: RepeatHead

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec, RepeatHead, spec.options.max_repeat)


class SequencePolicy(PlanningPolicy):
    kind, Options = "sequence", SequenceOptions

    def __init__(self, spec: PolicySpec) -> None:
        super().__init__(spec, SequenceHead, spec.options.max_sequence)
