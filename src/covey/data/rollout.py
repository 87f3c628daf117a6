"""The experience that a method learns from."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import EllipsisType
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from covey import ops

Rows: TypeAlias = Tensor | EllipsisType
"""An index into [T, B] tensors. `...` is every row, and costs nothing."""


@dataclass(frozen=True, init=False)
class Rollout:
    """T steps of B environments. Row t holds an observation, its action and what came of it.

    After an episode's last row comes the first of the next, so the true next observation is
    stored apart there. Observations are dictionaries of unscaled tensors: `obs`, or `obs.a.b` for
    each nested field, and `action_mask` if any action is discrete.

    To build one, give `observations`, `next_observations`, `actions`, `log_probs`, `rewards`,
    `terminated` and `truncated`.
    """

    observations: dict[str, Tensor]
    """[T, B, ...]"""
    actions: Tensor
    """[T, B, ...], as the policy drew them: not yet scaled or clipped to the action space."""
    log_probs: Tensor
    """[T, B]: of each action, under the actor that drew it."""
    rewards: Tensor
    """[T, B]"""
    terminated: Tensor
    """[T, B]: the episode reached an end with no future."""
    truncated: Tensor
    """[T, B]: the episode was cut short, by a time limit for instance."""
    valid: Tensor
    """[T, B]: false for a row that is no transition. Such rows pay nothing and end nothing. They
    come between an episode's last step and its `reset`, which is then on the last of them."""
    reset: Tensor
    """[T, B]: a new episode follows. A lost life is terminated, but not reset."""
    last_observations: dict[str, Tensor]
    """[B, ...]: row T, with which the next rollout begins."""
    final_observations: dict[str, Tensor]
    """[K, ...]: one for each true in `ended`, in row order."""
    initial_state: Tensor
    """[B, ...]: the actor's state before row 0."""
    states: Tensor
    """[T, B, ...]: the actor's state after each row, before a reset clears it."""

    def __init__(self, next_observations: dict[str, Tensor] | None = None, **fields: Any) -> None:
        if next_observations is not None:
            ended, given = fields["terminated"] | fields["truncated"], next_observations.items()
            fields = {
                "next_observations": next_observations,
                "valid": torch.ones_like(ended),
                "reset": ended,
                "last_observations": {name: rows[-1] for name, rows in given},
                "final_observations": {name: rows[ended] for name, rows in given},
                "initial_state": torch.zeros(ended.shape[1], 0),
                "states": torch.zeros(*ended.shape, 0),
            } | fields
        if wrong := (fields.keys() - {"next_observations"}) ^ Rollout.__annotations__.keys():
            raise TypeError(f"These fields of a Rollout are missing or unknown: {sorted(wrong)}")
        vars(self).update(fields)

    @cached_property
    def valid_rows(self) -> Rows:
        return ... if self.steps == self.size else self.valid

    @property
    def ended(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def size(self) -> int:
        """T times B, which is the same for all the workers that update in step."""
        return self.rewards.numel()

    @cached_property
    def steps(self) -> int:
        """How many of its rows are valid."""
        return int(np.count_nonzero(self.valid.numpy(force=True)))

    @cached_property
    def next_observations(self) -> dict[str, Tensor]:
        """[T, B, ...]: what each action led to, never the first observation of a new episode."""
        following = {}
        for name, rows in self.observations.items():
            following[name] = torch.cat([rows[1:], self.last_observations[name].unsqueeze(0)])
            following[name][self.ended] = self.final_observations[name]
        return following


def states_before(rollout: Rollout) -> Tensor:
    """[T + 1, B, ...]: the state with which the actor met each row, and will meet row T."""
    carried = rollout.states * ~rollout.reset.unsqueeze(2)
    return torch.cat([rollout.initial_state.unsqueeze(0), carried])


@torch.no_grad()
def next_outputs(
    rollout: Rollout,
    outputs: Tensor,
    states: Tensor,
    evaluate: Callable[[dict[str, Tensor], Tensor], Tensor],
) -> Tensor:
    """A network's `outputs` for the true next observations, given those for the rollout's own.

    Only the observations that no row holds are passed to `evaluate`, as one row with its state.
    """
    ended, batch = rollout.ended, outputs.shape[1]
    unseen = {
        name: torch.cat([last, rollout.final_observations[name]]).unsqueeze(0)
        for name, last in rollout.last_observations.items()
    }
    [theirs] = evaluate(unseen, torch.cat([states[-1], states[ended]]))
    following = torch.cat([outputs[1:], theirs[None, :batch]])
    following[ended] = theirs[batch:]
    return following


def advantages_of(
    rollout: Rollout,
    values: Tensor,
    next_values: Tensor,
    gamma: float,
    gae_lambda: float,
    durations: Tensor | None = None,
) -> Tensor:
    """GAE, which is zero in any row that is not valid."""
    ends = rollout.terminated, rollout.truncated
    return rollout.valid * ops.generalized_advantages(
        rollout.rewards, values, next_values, *ends, gamma, gae_lambda, durations
    )
