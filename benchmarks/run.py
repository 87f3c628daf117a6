"""Measure covey on its default settings, beside its baselines.

`speed`, `pong` and `scaling` are timed, so run nothing else meanwhile. The rest count steps.

python benchmarks/run.py speed pong     # writes benchmarks/results/speed.json and pong.json
"""

import argparse
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from ablations import ablations
from baselines import bare_emulator_rate, sb3_a2c_rate
from harness import PONG, RESULTS, save, train

from covey.system import usable_cores

SEEDS = (101, 102, 103, 104, 105)  # never used for tuning


def pong() -> dict[str, Any]:
    """Steps and time to a score of 18, and the saved agent's score on the stock game."""
    runs = []
    for seed in SEEDS:
        bare_before = bare_emulator_rate(usable_cores())
        with train(PONG, "--target-score", 18, "--seed", seed) as run:
            bare = (bare_before + bare_emulator_rate(usable_cores())) / 2
            facts = run.timed_facts()
            facts["bare_emulator"] = round(bare)
            facts["share_of_bare"] = round(facts["steps_per_second"] / bare, 3)
            runs.append(facts | {"eval": run.evaluate(), "curve": run.curve()})
    columns = ("steps", "seconds", "steps_per_second", "share_of_bare", "eval")
    medians = {name: statistics.median(run[name] for run in runs) for name in columns}
    return {"medians": medians, "runs": runs}


def speed() -> dict[str, Any]:
    """Steps a second on Pong, start-up included. Each contender runs for about a minute."""

    def covey_rate(*flags: object) -> float:
        with train(PONG, "--time", 60, "--seed", SEEDS[0], "--workers", *flags) as run:
            return run.timed_facts()["steps_per_second"]

    contenders = {
        "sb3_a2c": partial(sb3_a2c_rate, 24_000),
        "one_worker_process": partial(covey_rate, 1, "--sync", "hogwild"),
        "two_workers": partial(covey_rate, 2),
        "two_workers_uncompiled": partial(covey_rate, 2, "--set", "compile=false"),
        "two_workers_float32": partial(covey_rate, 2, "--set", "bfloat16=false"),
    }
    # A shared machine's speed drifts within minutes, so each is set against the bare emulator
    # just before and after it, and the ratios are those of these shares.
    rows, after = [], bare_emulator_rate(2)
    for name, measure in contenders.items():
        before, rate, after = after, measure(), bare_emulator_rate(2)
        row = {"name": name, "steps_per_second": round(rate), "bare": [round(before), round(after)]}
        rows.append(row | {"share_of_bare": round(2 * rate / (before + after), 4)})
    shares = {row["name"]: row["share_of_bare"] for row in rows}
    ratios = {name: round(shares["two_workers"] / share, 2) for name, share in shares.items()}
    return {"rows": rows, "two_workers_over": ratios}


def scaling() -> dict[str, Any]:
    """Pong with more and more workers, until a score of 18 or for 90 seconds."""
    runs, limits = [], ("--target-score", 18, "--time", 90, "--seed", SEEDS[0])
    for workers in (count for count in (2, 4, 8, 16) if count <= usable_cores()):
        bare = round(bare_emulator_rate(workers, seconds=3))
        with train(PONG, "--workers", workers, *limits) as run:
            runs.append(
                run.timed_facts() | {"steady_rate": run.steady_rate(), "bare_emulator": bare}
            )
    return {"runs": runs}


def sticky() -> dict[str, Any]:
    """Pong with sticky actions, for a million steps."""
    with train("ALE/Pong-v5", "--steps", "1M", "--seed", SEEDS[0]) as run:
        return run.facts() | {"eval": run.evaluate(), "curve": run.curve()}


def breakout() -> dict[str, Any]:
    """Another game for ten minutes, with each process's resident memory every minute."""
    samples = []

    def sample_memory(process: subprocess.Popen[bytes]) -> None:
        supervisor, started = psutil.Process(process.pid), time.monotonic()
        for minute in range(1, 11):
            with suppress(subprocess.TimeoutExpired):
                process.wait(started + 60 * minute - time.monotonic())
            own, *workers = (
                round(each.memory_info().rss / 1e6, 1)
                for each in (supervisor, *supervisor.children())
            )
            samples.append({"minute": minute, "supervisor_mb": own, "workers_mb": workers})

    with train("ALE/Breakout-v5", "--time", 605, "--seed", SEEDS[0], watch=sample_memory) as run:
        return run.facts() | {"eval": run.evaluate(), "memory": samples, "curve": run.curve()}


def classic() -> dict[str, Any]:
    """CartPole and Pendulum for the default budget, and when each first reached its target."""
    runs = []
    for env, target in {"CartPole-v1": 475, "Pendulum-v1": -250}.items():
        for seed in SEEDS[:3]:
            with train(env, "--seed", seed) as run:
                reached = {"target": target, "steps_to_target": run.steps_to(target)}
                runs.append({"env": env} | run.facts() | reached | {"eval": run.evaluate()})
    return {"runs": runs}


PARTS: dict[str, Callable[[], dict[str, Any]]] = {
    part.__name__: part for part in (speed, pong, classic, sticky, breakout, ablations, scaling)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--results", type=Path, default=RESULTS, help="where the JSON goes")
    arguments = parser.parse_args()
    with train(PONG, "--steps", 1, "--workers", 1):
        pass  # compiles the kernels, as only the first run after an install does
    for name in arguments.parts:
        save(name, PARTS[name](), arguments.results)
        print((arguments.results / f"{name}.json").read_text(), flush=True)


if __name__ == "__main__":
    main()
