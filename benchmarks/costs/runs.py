"""What covey costs apart from learning: stepping, starting, waiting, reporting and growing."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from harness.baselines import bare_emulator_rate
from harness.command import COVEY, NATURE_NETWORK, PONG, TASKS, PeakMemory, train
from harness.in_process import at_work
from tasks import Sleeper

from covey.envs.atari.fast import FastAtari
from covey.envs.batch import EnvBatch
from covey.optim import Optimizer
from covey.utils.system import keep_freed_memory

_REPEATS = 5
_TO_FIRST_STEP = """
import os, sys, time
from covey.cli import main
from covey.utils.system import collect_garbage_seldom
collect_garbage_seldom()
import torch
imported = time.perf_counter()
from covey.envs.batch import EnvBatch
EnvBatch.step = lambda *_: (print(time.perf_counter() - imported, flush=True), os._exit(0))
main()
"""


def _seconds(*command: object) -> float:
    started = time.perf_counter()
    subprocess.run([*map(str, command)], check=True, stdout=subprocess.DEVNULL)
    return round(time.perf_counter() - started, 2)


def start_up() -> dict[str, Any]:
    """`covey --help`, and the time from PyTorch's import to one worker's first step."""
    times = {"help": [_seconds(*COVEY, "--help") for _ in range(_REPEATS)]}
    times["import_torch"] = [
        _seconds(sys.executable, "-c", "import torch") for _ in range(_REPEATS)
    ]
    for env in ("CartPole-v1", PONG):
        for _ in range(_REPEATS):
            with tempfile.TemporaryDirectory() as out:
                command = [sys.executable, "-c", _TO_FIRST_STEP, "train", env, "--workers", "1"]
                printed = subprocess.check_output([*command, "--out", out])
            times.setdefault(env, []).append(round(float(printed), 2))
    return {
        "medians": {name: statistics.median(seconds) for name, seconds in times.items()},
        "all": times,
    }


def step_profile() -> dict[str, Any]:
    """Microseconds of one core that each part of a step of Pong takes, with and without kernels."""
    keep_freed_memory()
    rows = []
    for compiled in (True, False):
        spent: Counter[str] = Counter()
        method, collect = at_work(PONG, compile=compiled)
        method.update(collect(0).rollout, 0)
        parts = {
            "acting": (type(method.actor(0)), "act"),
            "environments": (EnvBatch, "step"),
            "frames": (FastAtari, "_observe"),
            "forward": (type(method), "unroll"),
            "backward": (Optimizer, "gradient"),
            "optimizer": (Optimizer, "step"),
        }
        bare, steps = bare_emulator_rate(1), 0
        with ExitStack() as stack:
            for name, (kind, call) in parts.items():
                stack.enter_context(
                    patch.object(kind, call, _timed(getattr(kind, call), name, spent))
                )
            started = time.perf_counter()
            while steps < 20_000:
                rollout = collect(steps).rollout
                steps += rollout.steps
                method.update(rollout, steps)
            total = time.perf_counter() - started
        emulator = 2 * steps / (bare + bare_emulator_rate(1))
        spent["environments"] -= spent["frames"] + emulator
        costs = {"emulator": emulator, **spent, "other": total - emulator - spent.total()}
        rows.append({"compiled": compiled} | {k: round(1e6 * v / steps) for k, v in costs.items()})
    return {"rows": rows}


def _timed(function: Callable[..., Any], name: str, spent: Counter[str]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments, **keywords)
        spent[name] += time.perf_counter() - started
        return result

    return call


def bfloat16() -> dict[str, Any]:
    """Milliseconds of an update on Pong, with the option and without. The CPU must have it."""
    keep_freed_memory()
    rows = []
    for network, settings in (("The default", {}), ("Nature's, on 84x84 frames", NATURE_NETWORK)):
        times: dict[str, list[float]] = {"float32": [], "bfloat16": []}
        contenders = {
            name: at_work(PONG, bfloat16=name == "bfloat16", **settings) for name in times
        }
        if not contenders["bfloat16"][0].network.encoder.branches[0].learns_in_bfloat16:
            sys.exit("This CPU has no bfloat16. Use one with AVX-512 BF16 or AMX.")
        # In turn, so that both see the machine's drift. Step 0's update would read the vitals too.
        for step in range(256, 8000, 256):
            for name, (method, collect) in contenders.items():
                rollout, started = collect(step).rollout, time.perf_counter()
                method.update(rollout, step)
                times[name].append(1000 * (time.perf_counter() - started))
        medians = {name: round(statistics.median(each), 1) for name, each in times.items()}
        rows.append({"network": network} | medians)
    return {"rows": rows}


def waiting() -> dict[str, Any]:
    """impala's eight workers on an environment that sleeps, against what the sleeping allows."""
    env, workers = f"{TASKS}:Sleeper", 8
    with train(env, "--method", "impala", "--workers", workers, "--steps", "40k") as run:
        facts, allowed = run.timed_facts(), workers / Sleeper.SECONDS
        rates = {"whole_command": facts["steps_per_second"], "steady": run.steady_rate()}
        shares = {f"{name}_share": round(rate / allowed, 3) for name, rate in rates.items()}
        return facts | {"allowed": allowed, "steady_rate": rates["steady"]} | shares


def report() -> dict[str, Any]:
    """The whole of `covey report`, on five runs with a million episodes between them."""
    with train("CartPole-v1", "--steps", 1) as run, tempfile.TemporaryDirectory() as root:
        for seed in range(5):
            folder = Path(shutil.copytree(run.folder, Path(root, str(seed))))
            returns = np.random.default_rng(seed).normal(size=200_000).tolist()
            lines = [f"{9 * n},{n / 100},0,{n % 16},{score},9,0" for n, score in enumerate(returns)]
            header = (folder / "episodes.csv").read_text().splitlines()[0]
            (folder / "episodes.csv").write_text("\n".join([header, *lines, ""]))
            row = json.loads((folder / "metrics.jsonl").read_text()) | {"score": None}
            rows = [json.dumps(row | {"step": 1800 * n, "seconds": 2 * n}) for n in range(1000)]
            (folder / "metrics.jsonl").write_text("\n".join([*rows, ""]))
        command = [*COVEY, "report", root, "--out", Path(root, "report.html")]
        return {"seconds": sorted(_seconds(*command) for _ in range(_REPEATS))}


def growth() -> dict[str, Any]:
    """Time and peak memory with ten times the steps, and then ten times the environments too."""
    rows = []
    for env, steps, envs in (("CartPole-v1", 30_000, 16), (PONG, 5000, 4)):
        for more_steps, more_envs in ((1, 1), (10, 1), (10, 10)):
            size = {"steps": steps * more_steps, "envs": envs * more_envs}
            flags, peak = (
                ("--steps", size["steps"], "--envs-per-worker", size["envs"]),
                PeakMemory(),
            )
            with train(env, *flags, "--workers", 1, "--seed", 1, watch=peak) as run:
                rows.append({"env": env} | size | {"seconds": round(run.seconds, 1), "mb": peak.mb})
    return {"rows": rows}
