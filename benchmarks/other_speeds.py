"""trpo and sac beside Stable-Baselines3's. Every time is of the whole command."""

import statistics
from typing import Any

from baselines import peer_command
from harness import as_flags, train
from trials import SEEDS

_SB3_SAC = {
    "hidden_sizes": [256, 256],
    "q_sizes": [256, 256],
    "batch_size": 256,
    "replay_ratio": 256,
    "rollout_steps": 1,
    "replay_warmup": 100,
    "optimizer": "adam",
    "lr": 1e-3,
}


def trpo_speed() -> dict[str, Any]:
    """Steps a second on HalfCheetah. Each contender runs for about a minute."""
    rows = [{"name": "sb3_contrib"} | peer_command("sb3", "trpo", 100_000, SEEDS[0])]
    for name, flags in {"covey": (), "covey_two_workers": ("--workers", 2)}.items():
        flags += ("--method", "trpo", "--time", 45, "--seed", SEEDS[0])
        with train("HalfCheetah-v5", *flags) as run:
            rows.append({"name": name} | run.timed_facts())
    rates = [row["steps"] / row["seconds"] for row in rows]
    ratios = [{"over_sb3": round(rate / rates[0], 2)} for rate in rates]
    return {"rows": [row | ratio for row, ratio in zip(rows, ratios, strict=True)]}


def sac_speed() -> dict[str, Any]:
    """Seconds until Pendulum scores -250."""
    rows = [
        {
            "sb3": peer_command("sb3", "sac", 20_000, seed, -250),
            "covey": _covey_sac("--seed", seed, "--target-score", -250),
        }
        for seed in SEEDS
    ]
    medians = {name: statistics.median(row[name]["seconds"] for row in rows) for name in rows[0]}
    return {"to_the_score": rows, "median_seconds": medians}


def sac_same_network() -> dict[str, Any]:
    """Seconds for 3,000 steps with Stable-Baselines3's network and batch. It uses both cores."""
    flags = ("--steps", 3000, "--seed", SEEDS[0], *as_flags(_SB3_SAC))
    ours = [_covey_sac(*flags, "--workers", workers) for workers in (1, 2)]
    return {"sb3": peer_command("sb3", "sac", 3000, SEEDS[0]), "covey": ours}


def _covey_sac(*flags: object) -> dict[str, Any]:
    with train("Pendulum-v1", "--method", "sac", *flags) as run:
        return run.timed_facts()
