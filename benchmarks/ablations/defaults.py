"""Each choice that a survey makes, on a task that gets it, beside the same run without."""

from functools import partial
from typing import Any

from gauntlet.envs import cliff_walking, control, minatar, positions
from harness.trials import Trial


def defaults() -> list[Trial]:
    """What novelty, memory traces, a long view and convolved grids each gain."""
    short_view = {"gamma": 0.99, "gae_lambda": 0.95, "rollout_steps": 64, "envs_per_worker": 16}
    return [
        *_pair("MountainCarContinuous", "MountainCarContinuous-v0", 60_000, {"novelty": 0}),
        *_pair("CliffWalking", cliff_walking, 100_000, {"novelty": 0}),
        *_pair(
            "CartPole, positions only",
            partial(positions, "CartPole-v1"),
            60_000,
            {"memory_traces": False},
        ),
        *_pair("Swimmer", "Swimmer-v5", 300_000, short_view, "the usual discount and rollouts"),
        *_pair(
            "MinAtar breakout", partial(minatar, "breakout"), 500_000, {"convolve_grids": False}
        ),
        *_pair(
            "ball_in_cup-catch", partial(control, "ball_in_cup-catch"), 30_000, {"noise_color": 0}
        ),
    ]


def _pair(task: str, env: Any, steps: int, without: dict[str, Any], name: str = "") -> list[Trial]:
    name = name or ", ".join(f"{key}={str(value).lower()}" for key, value in without.items())
    return [
        Trial(
            {"task": task, "variant": variant},
            env,
            {"steps": steps, "workers": 1, "settings": settings},
        )
        for variant, settings in (("defaults", {}), (name, without))
    ]
