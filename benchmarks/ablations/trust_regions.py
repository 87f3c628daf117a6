"""trpo's bound and qprop's variance, measured from outside the methods."""

from typing import Any

import torch
from harness.in_process import at_work
from harness.trials import SEEDS
from torch import Tensor, distributions

from covey.data.rollout import Rollout, advantages_of
from covey.methods.base import Estimate


def kl_audit() -> dict[str, Any]:
    """Every step of 100k of trpo, with the KL divergence taken by torch.distributions."""

    def audit(env: str) -> dict[str, Any]:
        method, collect = at_work(env, SEEDS[0], method="trpo")
        improve, shares = method.improve, []

        @torch.no_grad()
        def policy(rollout: Rollout) -> distributions.Distribution:
            ours = method.network.distribution(rollout.observations)
            if hasattr(ours, "log_std"):
                return distributions.Independent(
                    distributions.Normal(ours.mode(), ours.log_std.exp()), 1
                )
            return distributions.Categorical(logits=ours.logits)

        def audited(rollout: Rollout, *rest: Any) -> dict[str, float]:
            old, metrics = policy(rollout), improve(rollout, *rest)
            if metrics["accepted"]:
                kl = distributions.kl_divergence(old, policy(rollout)).mean().item()
                shares.append(kl / metrics["kl_bound"])
            return metrics

        method.improve = audited
        steps = range(0, 100_000, method.settings.rollout_steps * len(method.envs))
        for step in steps:
            method.update(collect(step).rollout, step)
        counts = {"env": env, "updates": len(steps), "accepted": len(shares)}
        return counts | {"largest_share_of_bound": round(max(shares), 4)}

    return {"rows": [audit(env) for env in ("CartPole-v1", "Pendulum-v1", "HalfCheetah-v5")]}


def gradient_variance() -> dict[str, Any]:
    """qprop's gradient and trpo's, over the same 40 batches of Pendulum from one frozen policy."""
    rows = []
    for seed in SEEDS:
        method, collect = at_work("Pendulum-v1", seed, method="qprop")
        step = 0
        for pause in (10_000, 20_000, 40_000):
            while step < pause:
                method.update(rollout := collect(step).rollout, step)
                step += rollout.steps
            samples = torch.stack([_gradients(method, collect(step).rollout) for _ in range(40)])
            variances, square_means = samples.var(0).sum(1), samples.mean(0).square().sum(1)
            relative = variances / square_means
            ratios = {"qprop_over_trpo": variances, "relative_to_each_mean": relative}
            rounded = {name: round((pair[0] / pair[1]).item(), 3) for name, pair in ratios.items()}
            rows.append({"seed": seed, "steps": pause} | rounded)
    return {"rows": rows}


def _gradients(method: Any, rollout: Rollout) -> Tensor:
    """[2, weights], with and without the control variate, on the same return scale."""
    settings = method.settings
    with torch.no_grad():
        old, values, next_values = method.unroll(rollout)
    advantages = advantages_of(rollout, values, next_values, settings.gamma, settings.gae_lambda)
    scale = method.q.scale.size()
    centred = (advantages - advantages.mean()) / scale
    # Not `estimate_advantages`, which would move the statistics of a policy that must stay frozen.
    estimate = Estimate(old, values, advantages, advantages + values, scale)
    surrogates = (
        method.surrogate(rollout, estimate),
        lambda new: (centred * new.log_prob(rollout.actions)).mean(),
    )
    gradient, policy = method.actor_weights.gradient, method.network.distribution
    return torch.stack(
        [gradient(surrogate(policy(rollout.observations))).clone() for surrogate in surrogates]
    )
