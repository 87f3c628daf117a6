"""What covey costs apart from learning: starting, reporting, and growing."""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from harness import COVEY, PONG, train

_REPEATS = 5
_TO_FIRST_STEP = """
import os, sys, time
from covey.cli import main
from covey.system import collect_garbage_seldom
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
        "medians": {name: statistics.median(each) for name, each in times.items()},
        "all": times,
    }


def report_speed() -> dict[str, Any]:
    """The whole of `covey report`, on five runs with a million episodes between them."""
    with train("CartPole-v1", "--steps", 1) as run, tempfile.TemporaryDirectory() as root:
        for seed in range(5):
            folder = Path(shutil.copytree(run.folder, Path(root, str(seed))))
            returns = np.random.default_rng(seed).normal(size=200_000).tolist()
            lines = [f"{9 * n},{n / 100},0,{n % 16},{each},9,0" for n, each in enumerate(returns)]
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
            flags, peak = ("--steps", size["steps"], "--envs-per-worker", size["envs"]), _Peak()
            with train(env, *flags, "--workers", 1, "--seed", 1, watch=peak) as run:
                rows.append({"env": env} | size | {"seconds": round(run.seconds, 1), "mb": peak.mb})
    return {"rows": rows}


class _Peak:
    mb = 0

    def __call__(self, process: subprocess.Popen[bytes]) -> None:
        while process.poll() is None:  # which alone reaps it
            self.mb = max(self.mb, psutil.Process(process.pid).memory_info().rss // 10**6)
            time.sleep(0.05)
