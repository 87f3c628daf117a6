"""Estimates of how much better than expected each step turned out.

All tensors are [T, B]. `next_values` belong to the true next observations, so a time limit
bootstraps from the episode's final one. Termination has no future. Nothing crosses either end.
"""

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
    durations: Tensor | None = None,
) -> Tensor:
    """Generalised advantage estimation (Schulman et al. 2016).

    Adding `values` gives the lambda-return, which at `gae_lambda` = 1 is the n-step return. Where
    a row stands for several steps, `durations` says how many; 0 marks padding at a column's end.
    """
    require_same_shape(rewards, values, next_values, terminated, truncated)
    discounts = ~terminated * (gamma if durations is None else gamma**durations)
    errors = rewards + discounts * next_values - values
    if durations is not None:
        errors *= durations > 0
    return sum_backwards(errors, gae_lambda * discounts * ~truncated)


@torch.no_grad()
def n_step_returns(
    rewards: Tensor, next_values: Tensor, terminated: Tensor, truncated: Tensor, gamma: float
) -> Tensor:
    """The rewards up to the end of the episode or the rollout, and the next value there."""
    require_same_shape(rewards, next_values, terminated, truncated)
    discounts, goes_on = gamma * ~terminated, ~truncated
    goes_on[-1] = False
    return sum_backwards(rewards + discounts * next_values * ~goes_on, discounts * goes_on)


@torch.no_grad()
def v_trace(
    rewards: Tensor,
    values: Tensor,
    next_values: Tensor,
    terminated: Tensor,
    truncated: Tensor,
    ratios: Tensor,
    gamma: float,
    trace_lambda: float = 1.0,
) -> tuple[Tensor, Tensor]:
    """Value targets and advantages from another policy's actions (Espeholt et al. 2018).

    `ratios` are each action's probability now over its probability when it was drawn.
    """
    require_same_shape(rewards, values, next_values, terminated, truncated, ratios)
    rho = ratios.clamp(max=1)
    discounts = gamma * ~terminated
    carried = discounts * ~truncated
    errors = rewards + discounts * next_values - values
    corrections = sum_backwards(rho * errors, trace_lambda * rho * carried)
    errors[:-1] += carried[:-1] * corrections[1:]  # bootstrap from the next target, not value
    return values + corrections, rho * errors


@torch.no_grad()
def fold_steps(
    rewards: Tensor, durations: Tensor, decided: Tensor, gamma: float
) -> tuple[Tensor, Tensor, Tensor]:
    """Join each row where `decided` is true with the rows that follow it, into one decision.

    Returns each row's decision, counted down its column, and then the decisions' discounted
    rewards and durations, as [D, B] padded with zeros.
    """
    require_same_shape(rewards, durations, decided)
    decisions = (decided.cumsum(0) - 1).clamp(min=0)
    elapsed = durations.cumsum(0) - durations
    since_decided = elapsed - (elapsed * decided).cummax(0).values
    blank = rewards.new_zeros(int(decisions.max()) + 1, rewards.shape[1])
    return (
        decisions,
        blank.scatter_add(0, decisions, gamma**since_decided * rewards),
        blank.scatter_add(0, decisions, durations),
    )


def sum_backwards(terms: Tensor, carried: Tensor) -> Tensor:
    """In place, from the last row up: row t gains `carried[t]` times row t + 1."""
    rows, weights = terms.unbind(), carried.unbind()
    for t in reversed(range(len(rows) - 1)):
        rows[t].addcmul_(weights[t], rows[t + 1])
    return terms
