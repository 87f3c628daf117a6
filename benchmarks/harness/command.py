"""Running the `covey` command as a user would."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[2]
TASKS = ROOT / "benchmarks" / "tasks.py"
COVEY = [sys.executable, "-m", "covey"]
PONG = "PongDeterministic-v4"
SEEDS = (101, 102, 103, 104, 105)
HELD_OUT_SEEDS = (201, 202, 203, 204, 205)
"""No default was chosen by a run on these."""
ATARI_SEEDS = tuple(range(411, 421))
"""Nor on these."""
NATURE_NETWORK = {
    "frame_size": 84,
    "frame_stack": 4,
    "conv_layers": [[32, 8, 4, 0], [64, 4, 2, 0], [64, 3, 1, 0]],
    "hidden_sizes": [512],
    "activation": "relu",
    "optimizer": "adam",
}
VITALS = ("entropy", "update_kl", "dead_units", "feature_rank", "input_drift", "staleness")


@dataclass(frozen=True)
class Trained:
    folder: Path
    seconds: float
    """Of the whole command, from before Python starts until it has exited."""

    def facts(self) -> dict[str, Any]:
        summary = json.loads((self.folder / "summary.json").read_text())
        return {key: summary[key] for key in ("seed", "workers", "steps", "score", "stop_reason")}

    def timed_facts(self) -> dict[str, Any]:
        facts = self.facts()
        rate = round(facts["steps"] / self.seconds)
        return facts | {"seconds": round(self.seconds, 2), "steps_per_second": rate}

    def metrics(self) -> list[dict[str, Any]]:
        return list(map(json.loads, (self.folder / "metrics.jsonl").read_text().splitlines()))

    def steady_rate(self, skip: int = 0) -> int:
        """Steps a second once the workers have started: from the first row that is not skipped."""
        first, *_, last = self.metrics()[skip:]
        return round((last["step"] - first["step"]) / (last["seconds"] - first["seconds"]))

    def curve(self, points: int = 40) -> list[tuple[int, float, float]]:
        return curve_of(self.metrics(), points)

    def vitals(self) -> dict[str, list[float]]:
        """Every reading of each."""
        read, names = [row for row in self.metrics() if "feature_rank" in row], ("step", *VITALS)
        return {name: [round(row[name], 3) for row in read if name in row] for name in names}

    def evaluate(self) -> float:
        """On other episodes than those that certified its target."""
        command = [*COVEY, "eval", str(self.folder), "--episodes", "20", "--seed", "1", "--json"]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
        return round(json.loads(done.stdout)["mean"], 2)


def curve_of(rows: Iterable[dict[str, Any]], points: int = 40) -> list[tuple[int, float, float]]:
    """(step, seconds, score) for evenly spaced rows of metrics that have a score."""
    scores = [
        (row["step"], round(row["seconds"], 1), round(row["score"], 2))
        for row in rows
        if row["score"] is not None
    ]
    return scores[:: -max(1, len(scores) // points)][::-1]


@contextmanager
def train(
    env: str, *flags: object, watch: Callable[[subprocess.Popen[bytes]], None] | None = None
) -> Iterator[Trained]:
    """Train in a folder that lasts as long as the block. `watch` runs beside the command."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        with subprocess.Popen([*COVEY, "train", env, "--out", folder, *map(str, flags)]) as process:
            if watch:
                watch(process)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, process.args)
        yield Trained(Path(folder), time.monotonic() - started)


def folder_of(process: subprocess.Popen[bytes]) -> Path:
    """For a `watch`."""
    return Path(process.args[process.args.index("--out") + 1])


def logged_step(folder: Path) -> int:
    """Of the newest whole row of a live run's metrics."""
    file = folder / "metrics.jsonl"
    lines = file.read_text().split("\n")[:-1] if file.exists() else []
    return json.loads(lines[-1])["step"] if lines else 0


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """For this process and those that it starts."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[:count])
    try:
        yield
    finally:
        process.cpu_affinity(cores)


class PeakMemory:
    """A `watch` for `train`."""

    mb = 0

    def __call__(self, process: subprocess.Popen[bytes]) -> None:
        while process.poll() is None:  # which alone reaps it
            self.mb = max(self.mb, psutil.Process(process.pid).memory_info().rss // 10**6)
            time.sleep(0.05)


def as_flags(settings: dict[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
