"""What each of A3C's mechanisms gains, on tasks that take seconds. These count steps, not time."""

import statistics
import tempfile
from typing import Any

from corridor import Corridor

import covey

SEEDS = (101, 102, 103)

TRIALS: list[tuple[Any, int, dict[str, dict[str, Any]]]] = [
    (
        Corridor,
        20_000,
        {
            "entropy_weight=0": {"entropy_weight": 0},
            "defaults": {},
            "entropy_weight=0.3": {"entropy_weight": 0.3},
        },
    ),
    (
        "Pendulum-v1",
        100_000,
        {
            "defaults": {},
            "gae_lambda=1": {"gae_lambda": 1},
            "value_weight=0": {"value_weight": 0},
            "optimizer=adam": {"optimizer": "adam"},
            "normalize_returns=false": {"normalize_returns": False},
        },
    ),
]


def ablations() -> dict[str, Any]:
    """Each variant's evaluation score after a fixed number of steps."""
    rows = []
    for env, steps, variants in TRIALS:
        for name, settings in variants.items():
            scores = [_score(env, steps, seed, settings) for seed in SEEDS]
            task = getattr(env, "__name__", env)
            row = {"task": task, "steps": steps, "variant": name, "seeds": SEEDS, "scores": scores}
            rows.append(row | {"median": statistics.median(scores)})
            print(rows[-1], flush=True)
    return {"rows": rows}


def _score(env: Any, steps: int, seed: int, settings: dict[str, Any]) -> float:
    with tempfile.TemporaryDirectory() as out:
        run = covey.train(env, steps=steps, seed=seed, settings=settings, out=out, quiet=True)
        return round(covey.evaluate(run.agent, 20).mean, 2)
