"""Pong: the time to a score of 18, and the steps a second behind it."""

from functools import partial
from typing import Any

import torch
from harness.baselines import (
    bare_emulator_rate,
    peer_rate,
    sample_factory,
    sb3_ppo_estimate,
    shares_of_bare,
)
from harness.command import ATARI_SEEDS, PONG, SEEDS, Trained, train
from harness.results import cpu_name
from harness.rows import Heat, Row

from covey.utils.system import usable_cores

_NO_FRAMESKIP = "PongNoFrameskip-v4"
PUBLISHED_PPO_STEPS = 2_100_000
"""To 18 on that game, in the run that Stable-Baselines3's zoo publishes."""


def _to_18(env: str, seed: int, *flags: object) -> dict[str, Any]:
    bare_before = bare_emulator_rate(usable_cores())
    with train(env, "--target-score", 18, "--seed", seed, *flags) as run:
        bare = (bare_before + bare_emulator_rate(usable_cores())) / 2
        facts = run.timed_facts()
        facts["bare_emulator"] = round(bare)
        facts["share_of_bare"] = round(facts["steps_per_second"] / bare, 3)
        return facts | _outcome(run)


def _outcome(run: Trained) -> dict[str, Any]:
    return {"eval": run.evaluate(), "curve": run.curve(), "vitals": run.vitals()}


def _no_frameskip_to_18(seed: int) -> dict[str, Any]:
    return _to_18(_NO_FRAMESKIP, seed, "--set", "noop_max=30")


def pong_deterministic() -> list[Heat]:
    """Steps and time to 18 on the defaults, for ten seeds."""

    def row(seed: int) -> Row:
        return {"seeds": [seed], "cpu": cpu_name(), "covey": _to_18(PONG, seed)}

    return [Heat({"seed": seed}, partial(row, seed)) for seed in ATARI_SEEDS]


def pong_workers() -> list[Heat]:
    """Steps to 18 for more workers than cores. Others may share the machine."""

    def row(workers: int, seed: int) -> Row:
        with train(PONG, "--target-score", 18, "--workers", workers, "--seed", seed) as run:
            return {"seeds": [seed], "covey": run.facts() | _outcome(run)}

    return [
        Heat({"workers": workers, "seed": seed}, partial(row, workers, seed))
        for seed in ATARI_SEEDS[:3]
        for workers in (16, 8, 4)
    ]


def pong_no_frameskip() -> list[Heat]:
    """The same on the game that published figures are for, with a fresh estimate for each seed."""

    def row(seed: int) -> Row:
        ours, theirs = (
            _no_frameskip_to_18(seed),
            sb3_ppo_estimate(_NO_FRAMESKIP, seed, PUBLISHED_PPO_STEPS),
        )
        return {"seeds": [seed], "cpu": cpu_name(), "covey": ours, "stable_baselines3": theirs}

    return [Heat({"seed": seed}, partial(row, seed)) for seed in ATARI_SEEDS[:5]]


def pong_sample_factory() -> dict[str, Any]:
    """Twenty minutes of Sample Factory, which this installs, and covey on the same Pong."""
    theirs = sample_factory(SEEDS[0], seconds=1200)
    return {"sample_factory": theirs, "covey": _no_frameskip_to_18(SEEDS[0])}


def throughput() -> dict[str, Any]:
    """Steps a second on Pong, start-up included. Each contender runs for about half a minute."""

    def covey_rate(*flags: object) -> float:
        with train(PONG, "--time", 30, "--seed", SEEDS[0], "--workers", *flags) as run:
            return run.timed_facts()["steps_per_second"]

    contenders = {
        "two_workers": partial(covey_rate, 2),
        "one_worker_process": partial(covey_rate, 1, "--sync", "hogwild"),
        "two_workers_uncompiled": partial(covey_rate, 2, "--set", "compile=false"),
        "sb3_a2c": partial(peer_rate, "sb3", "a2c", 24_000),
    }
    rows = shares_of_bare(contenders)
    ours = rows[0]["share_of_bare"]
    return {"rows": [row | {"slower_by": round(ours / row["share_of_bare"], 2)} for row in rows]}


def scaling() -> dict[str, Any]:
    """Half a minute of Pong in each parallel mode, on two workers and on one for every core."""
    runs, limits = [], ("--time", 30, "--seed", SEEDS[0])
    learner = ("--device", "cuda" if torch.cuda.is_available() else "cpu")
    for workers in sorted({2, usable_cores()}, reverse=True):
        for flags in (("a3c",), ("a2c",), ("impala", *learner)):
            with train(PONG, "--workers", workers, *limits, "--method", *flags) as run:
                facts = run.timed_facts() | {"steady_rate": run.steady_rate()}
                runs.append({"method": " ".join(flags)} | facts)
                print(runs[-1], flush=True)
    return {"runs": runs}
