"""dqn, trpo and sac beside Stable-Baselines3's. Every time is of the whole command."""

import statistics
from functools import partial
from typing import Any

from harness.baselines import peer_command, peer_rate, shares_of_bare
from harness.command import NATURE_NETWORK, PONG, as_flags, train
from harness.command import SEEDS as PONG_SEEDS
from harness.trials import SEEDS


def dqn_race() -> dict[str, Any]:
    """dqn's steps a second beside Stable-Baselines3's, each replaying 8 steps for one taken."""

    def covey_rate(**settings: object) -> float:
        settings |= {"replay_ratio": 8, "replay_warmup": 0, "replay_size": 100_000}
        flags = as_flags(settings)
        with train(PONG, "--method", "dqn", "--time", 60, "--seed", PONG_SEEDS[0], *flags) as run:
            return run.timed_facts()["steps_per_second"]

    rows = shares_of_bare(
        {
            "sb3_dqn": partial(peer_rate, "sb3", "dqn", 5000),
            "covey": covey_rate,
            "covey_with_its_network": partial(covey_rate, **NATURE_NETWORK),
        }
    )
    theirs = rows[0]["share_of_bare"]
    return {"rows": [row | {"over_sb3": round(row["share_of_bare"] / theirs, 2)} for row in rows]}


def trpo_race() -> dict[str, Any]:
    """Steps a second on HalfCheetah. Each contender runs for about a minute."""
    rows = [{"name": "sb3_contrib"} | peer_command("sb3", "trpo", 100_000, SEEDS[0])]
    for name, flags in {"covey": (), "covey_two_workers": ("--workers", 2)}.items():
        flags += ("--method", "trpo", "--time", 45, "--seed", SEEDS[0])
        with train("HalfCheetah-v5", *flags) as run:
            rows.append({"name": name} | run.timed_facts())
    rates = [row["steps"] / row["seconds"] for row in rows]
    ratios = [{"over_sb3": round(rate / rates[0], 2)} for rate in rates]
    return {"rows": [row | ratio for row, ratio in zip(rows, ratios, strict=True)]}


def sac_race() -> dict[str, Any]:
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


def _covey_sac(*flags: object) -> dict[str, Any]:
    with train("Pendulum-v1", "--method", "sac", *flags) as run:
        return run.timed_facts()
