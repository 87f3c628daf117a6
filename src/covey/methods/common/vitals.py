"""Signs of a network's health, to tell why a run stalls or falls. docs/metrics.md reads them."""

import torch
from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.nets import Policy

_MOST_ROWS = 512
_DEAD = 0.1  # of the mean deviation of a layer's units


class Vitals:
    """Made before an update, and read after it."""

    def __init__(self, policy: Policy, rollout: Rollout) -> None:
        self._rollout, valid = rollout, rollout.valid
        self._seen = {
            name: rows[valid][None, :_MOST_ROWS] for name, rows in rollout.observations.items()
        }
        self._inputs, self._log_probs = self._inputs_of(policy), self._log_probs_of(policy)

    @torch.no_grad()
    def after_update(self, policy: Policy) -> Metrics:
        features = policy.encode(self._seen)
        if not features.isfinite().all():
            return {}
        metrics = {
            "dead_units": dead_share(features),
            "feature_rank": effective_rank(features),
            "input_drift": (self._inputs_of(policy) - self._inputs).abs().max().item(),
        }
        if len(self._log_probs):
            log_ratios = self._log_probs_of(policy) - self._log_probs
            metrics["update_kl"] = (log_ratios.expm1() - log_ratios).mean().item()
        return metrics

    def _inputs_of(self, policy: Policy) -> Tensor:
        return torch.cat([part.flatten() for part in policy.scale_rows(self._seen)])

    @torch.no_grad()
    def _log_probs_of(self, policy: Policy) -> Tensor:
        """Nothing, for a policy whose draws are not the rollout's actions."""
        if type(policy) is not Policy:
            return torch.zeros(0)
        rollout = self._rollout
        drawn_from = policy.distribution(rollout.observations, rollout.initial_state, rollout.reset)
        return drawn_from.log_prob(rollout.actions)[rollout.valid]


def dead_share(features: Tensor) -> float:
    """Of the columns, those that hardly vary. After Sokar et al. 2023, who go by their size."""
    deviations = features.std(0)
    return (deviations <= _DEAD * deviations.mean()).float().mean().item()


def effective_rank(features: Tensor) -> float:
    """e to the entropy of the singular values (Roy and Vetterli 2007), about the mean row."""
    sizes = torch.linalg.svdvals(features - features.mean(0))
    return float(torch.special.entr(sizes / sizes.sum()).sum().exp()) if sizes.any() else 0.0
