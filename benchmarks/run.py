"""Measure covey on its default settings, beside its baselines.

Run nothing else beside a part that reports seconds. The rest count steps, or inject faults.

python benchmarks/run.py speed pong     # writes benchmarks/results/speed.json and pong.json
"""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import torch
from ablations import ablations
from baselines import bare_emulator_rate, sb3_rate, shares_of_bare
from clusters import cluster_pong, cluster_waiting
from faults.damage import damage
from faults.disks import disks
from faults.endurance import overhead, pong_with_kills, soak
from faults.kills import kills
from faults.stops import stops
from harness import PONG, RESULTS, SEEDS, save, train
from learning import classic, harder, memory, spaces
from other_learning import other_ablations, others, to_pendulum_score
from other_speeds import sac_same_network, sac_speed, trpo_speed
from overheads import growth, report_speed, start_up
from overview import overview
from races import classic_race
from tasks import Sleeper
from trials import Trial, run_trials
from trust_regions import gradient_variance, kl_audit
from value_atari import dqn_pong, dqn_speed, montezuma, slower_pong
from value_costs import cts_cost, neighbours, replay_scale
from value_learning import exploration, value_ablations, values

from covey.system import usable_cores


def _pong_to_18(seed: int, *flags: object) -> dict[str, Any]:
    bare_before = bare_emulator_rate(usable_cores())
    with train(PONG, "--target-score", 18, "--seed", seed, *flags) as run:
        bare = (bare_before + bare_emulator_rate(usable_cores())) / 2
        facts = run.timed_facts()
        facts["bare_emulator"] = round(bare)
        facts["share_of_bare"] = round(facts["steps_per_second"] / bare, 3)
        return facts | {"eval": run.evaluate(), "curve": run.curve()}


def pong() -> dict[str, Any]:
    """Steps and time to a score of 18, and the saved agent's score on the stock game."""
    runs = [_pong_to_18(seed) for seed in SEEDS]
    columns = ("steps", "seconds", "steps_per_second", "share_of_bare", "eval")
    medians = {name: statistics.median(run[name] for run in runs) for name in columns}
    return {"medians": medians, "runs": runs}


def pong_family() -> dict[str, Any]:
    """The same for the other methods, one seed each."""
    methods = ("a3c-lstm", "a2c", "ppo", "impala")
    return {"runs": [{"method": m} | _pong_to_18(SEEDS[0], "--method", m) for m in methods]}


def waiting() -> dict[str, Any]:
    """impala's eight workers on an environment that sleeps, against what the sleeping allows."""
    env, workers = f"{Path(__file__).with_name('tasks.py')}:Sleeper", 8
    with train(env, "--method", "impala", "--workers", workers, "--steps", "40k") as run:
        facts, allowed = run.timed_facts(), workers / Sleeper.SECONDS
        rates = {"whole_command": facts["steps_per_second"], "steady": run.steady_rate()}
        shares = {f"{name}_share": round(rate / allowed, 3) for name, rate in rates.items()}
        return facts | {"allowed": allowed, "steady_rate": rates["steady"]} | shares


def speed() -> dict[str, Any]:
    """Steps a second on Pong, start-up included. Each contender runs for about a minute."""

    def covey_rate(*flags: object) -> float:
        with train(PONG, "--time", 60, "--seed", SEEDS[0], "--workers", *flags) as run:
            return run.timed_facts()["steps_per_second"]

    contenders = {
        "sb3_a2c": partial(sb3_rate, "a2c", 24_000),
        "one_worker_process": partial(covey_rate, 1, "--sync", "hogwild"),
        "two_workers": partial(covey_rate, 2),
        "two_workers_uncompiled": partial(covey_rate, 2, "--set", "compile=false"),
        "two_workers_float32": partial(covey_rate, 2, "--set", "bfloat16=false"),
    }
    rows = shares_of_bare(contenders)
    shares = {row["name"]: row["share_of_bare"] for row in rows}
    ratios = {name: round(shares["two_workers"] / share, 2) for name, share in shares.items()}
    return {"rows": rows, "two_workers_over": ratios}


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


PARTS: dict[str, Callable[[], dict[str, Any] | list[Trial]]] = {
    part.__name__: part
    for part in (
        *(speed, pong, pong_family, waiting, scaling),
        *(classic_race, start_up, report_speed, growth),
        *(classic, harder, spaces, memory, sticky, breakout, ablations),
        *(values, exploration, value_ablations, dqn_pong, slower_pong, montezuma),
        *(dqn_speed, cts_cost, neighbours, replay_scale),
        *(others, to_pendulum_score, other_ablations, kl_audit, gradient_variance),
        *(trpo_speed, sac_speed, sac_same_network, overview),
        *(cluster_pong, cluster_waiting),
        *(kills, stops, damage, disks, pong_with_kills, soak, overhead),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name}: {part.__doc__}" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--results", type=Path, default=RESULTS, help="where the JSON goes")
    parser.add_argument(
        "--only", default="", help="in a table of trials, redo the rows that match, as method=ppo"
    )
    parser.add_argument("--jobs", type=int, default=usable_cores(), help="trials at a time")
    arguments = parser.parse_args()
    with train(PONG, "--steps", 1, "--workers", 1):
        pass  # compiles the kernels, as only the first run after an install does
    for name in arguments.parts:
        file, results = arguments.results / f"{name}.json", PARTS[name]()
        if isinstance(results, dict):
            save(name, results, arguments.results)
            print(file.read_text(), flush=True)
            continue
        earlier = json.loads(file.read_text())["rows"] if arguments.only and file.exists() else []
        for rows in run_trials(results, arguments.only, earlier, arguments.jobs):
            save(name, {"rows": rows}, arguments.results)


if __name__ == "__main__":
    main()
