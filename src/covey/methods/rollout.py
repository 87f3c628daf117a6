"""The experience that a method learns from."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rollout:
    """T steps of B environments. Row t holds an observation, its action and what came of it.

    After an episode's last row comes the first of the next, so the true next observation is
    stored apart there. Observations are dictionaries with a tensor for each field.
    """

    observations: dict[str, Tensor]
    """[T, B, ...]"""
    actions: Tensor
    """[T, B, ...], as the policy drew them: not yet scaled or clipped to the action space."""
    rewards: Tensor
    """[T, B]"""
    terminated: Tensor
    """[T, B]: the episode reached an end with no future."""
    truncated: Tensor
    """[T, B]: the episode was cut short, by a time limit for instance."""
    last_observations: dict[str, Tensor]
    """[B, ...]: row T, with which the next rollout begins."""
    final_observations: dict[str, Tensor]
    """[K, ...]: one for each true in `ended`, in row order."""
    initial_state: Tensor
    """[B, ...]: the actor's state before row 0."""

    @property
    def ended(self) -> Tensor:
        return self.terminated | self.truncated

    @property
    def steps(self) -> int:
        return self.rewards.numel()

    @torch.no_grad()
    def next_values(
        self, values: Tensor, evaluate: Callable[[dict[str, Tensor]], Tensor]
    ) -> Tensor:
        """[T, B] values of the true next observations, given those of `observations`.

        `evaluate` takes [1, N, ...] observations. It sees only those that no row holds.
        """
        unseen = {
            name: torch.cat([last, self.final_observations[name]]).unsqueeze(0)
            for name, last in self.last_observations.items()
        }
        batch = values.shape[1]
        unseen_values = evaluate(unseen)
        next_values = torch.cat([values[1:], unseen_values[:, :batch]])
        next_values[self.ended] = unseen_values[0, batch:]
        return next_values
