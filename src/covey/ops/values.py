"""The maths of action values and of counts."""

import torch
from torch import Tensor

_KERNEL_FLOOR = 1e-3


def dueling_values(state_values: Tensor, advantages: Tensor) -> Tensor:
    """Q = V + A - mean A (Wang et al. 2016), from [..., 1] and [..., actions]."""
    return state_values + advantages - advantages.mean(-1, keepdim=True)


def implied_values(
    log_probs: Tensor, entropies: Tensor, state_values: Tensor, temperature: float
) -> Tensor:
    """The Q whose softmax is the policy, and whose mean is V (O'Donoghue et al. 2017)."""
    return temperature * (log_probs + entropies) + state_values


def kernel_average(queries: Tensor, keys: Tensor, values: Tensor, exists: Tensor) -> Tensor:
    """The mean of [..., p] values, each weighted by its key's nearness (Pritzel et al. 2017).

    Where no entry exists, it is zero.
    """
    nearness = exists / ((queries.unsqueeze(-2) - keys).square().sum(-1) + _KERNEL_FLOOR)
    return (nearness * values).sum(-1) / nearness.sum(-1).clamp(min=1e-30)


def count_bonus(gains: Tensor, log_probs_after: Tensor) -> Tensor:
    """1 / sqrt(pseudo-count + 0.01), from a density model's prediction gains and log ρ'.

    The count is ρ (1 - ρ') / (ρ' - ρ) (Bellemare et al. 2016). No gain means no bonus.
    """
    counts = -torch.expm1(log_probs_after) / torch.expm1(gains)
    return (counts + 0.01).rsqrt().where(gains > 0, 0)
