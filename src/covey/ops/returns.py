"""Estimates of how much better than expected each step turned out."""

import torch
from torch import Tensor

from covey.ops.shapes import require_same_shape


@torch.no_grad()
def generalized_advantages(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    gamma: float,
    gae_lambda: float,
) -> Tensor:
    """Generalised advantage estimation (Schulman et al. 2016). All tensors are [T, B].

    `next_values` belong to the true next observations, so a time limit bootstraps from the
    episode's final one. Termination has no future. Nothing crosses either kind of end. Adding
    `values` gives the lambda-return, which at `gae_lambda` = 1 is the n-step return.
    """
    require_same_shape(rewards, values, next_values, terminated, truncated)
    advantages = rewards + gamma * next_values * ~terminated - values
    carried = gamma * gae_lambda * ~(terminated | truncated)
    rows, weights = advantages.unbind(), carried.unbind()
    for t in reversed(range(len(rows) - 1)):
        rows[t].addcmul_(weights[t], rows[t + 1])
    return advantages
