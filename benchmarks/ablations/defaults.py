"""Each of covey's own choices, on a task that gets it, beside the same run without."""

from functools import partial
from typing import Any

from gauntlet.envs import cliff_walking, control, minatar, positions
from harness.command import ATARI_SEEDS, PONG
from harness.trials import Trial


def defaults() -> list[Trial]:
    """What novelty, memory traces, a long view, convolved grids and pink noise each gain."""
    short_view = {"gamma": 0.99, "gae_lambda": 0.95, "rollout_steps": 64, "envs_per_worker": 16}
    hill, white = "MountainCarContinuous-v0", {"noise_color": 0}
    return [
        *_pair("MountainCarContinuous", hill, 60_000, {"novelty": 0}),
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
        *_pair("ball_in_cup-catch", partial(control, "ball_in_cup-catch"), 30_000, white),
        *_pair("CliffWalking, by `q`", cliff_walking, 150_000, white, method="q"),
        *_pair("CliffWalking, by `sarsa`", cliff_walking, 150_000, white, method="sarsa"),
        *_pair("MountainCarContinuous, by `sac`", hill, 20_000, white, method="sac"),
    ]


def pong_additions() -> list[Trial]:
    """What nexting and optimism each gain in 250k steps of Pong."""
    options, neither = {"steps": 250_000, "workers": 1}, {"nexting_weight": 0, "optimism": 0}
    variants = {"Defaults": {}, **{f"`{name}=0`": {name: 0} for name in neither}, "Both 0": neither}
    return [
        Trial({"variant": name}, PONG, options | {"settings": settings}, ATARI_SEEDS)
        for name, settings in variants.items()
    ]


def _pair(
    task: str, env: Any, steps: int, without: dict[str, Any], name: str = "", **options: Any
) -> list[Trial]:
    name = name or ", ".join(f"{key}={str(value).lower()}" for key, value in without.items())
    return [
        Trial(
            {"task": task, "variant": variant},
            env,
            {"steps": steps, "workers": 1, "settings": settings, **options},
        )
        for variant, settings in (("defaults", {}), (name, without))
    ]
