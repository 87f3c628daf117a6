"""The actor-critic methods on each kind of space, with their default settings."""

from typing import Any

from harness.trials import METHOD_SEEDS, Trial
from tasks import ACTIONS, OBSERVATIONS, ReadOff

PLANNERS = ("a3c-repeat", "a3c-sequence")
ACTOR_CRITICS = ("a3c", "a2c", "ppo", "impala", "a3c-lstm", *PLANNERS)


def spaces() -> list[Trial]:
    """Steps until each method reads the right action off each kind of space."""
    kinds = [{"sees": kind} for kind in OBSERVATIONS]
    kinds += [{"does": kind} for kind in ACTIONS if kind != "discrete"] + [{"masked": True}]

    def options(method: str, kind: dict[str, Any]) -> dict[str, Any]:
        is_continuous = kind.get("does") in ("box", "nested")
        if method == "ppo":
            steps = 49_152  # whole rollouts within 50k
        elif is_continuous and method not in PLANNERS:
            steps = 100_000
        else:
            steps = 200_000
        # Sampling keeps a continuous action's training score low, so there it cannot stop the run.
        target = {} if is_continuous else {"target_score": 0.9}
        return {"method": method, "env_args": kind, "steps": steps} | target

    return [
        Trial({"method": method, **kind}, ReadOff, options(method, kind), METHOD_SEEDS[:1])
        for method in ACTOR_CRITICS
        for kind in kinds
    ]
