"""Long runs on Atari, where steps are the measure."""

import json
import math
import subprocess
from pathlib import Path
from typing import Any

import safetensors.numpy
import torch
from harness.command import COVEY, PONG, ROOT, SEEDS, Trained, train
from harness.trials import Trial

from covey.ops.images import area_overlaps


def pong_dqn() -> dict[str, Any]:
    """dqn's steps to a score of 18."""
    with train(PONG, "--method", "dqn", "--target-score", 18, "--seed", SEEDS[0]) as run:
        return run.facts() | {"eval": run.evaluate(), "curve": run.curve()}


def pong_half_hour() -> list[Trial]:
    """Thirty minutes of Pong with one worker for each of five methods, or until one scores 18."""
    limits = {"time": "30m", "target_score": 18, "workers": 1}
    return [
        Trial({"method": m}, PONG, {"method": m} | limits, SEEDS[:1], keeps_curve=True)
        for m in ("nstep-q", "pgq", "nec", "unreal", "feudal")
    ]


def breakout() -> dict[str, Any]:
    """a3c on the long-atari preset, evaluated every million steps until it scores 400, or for 10M.

    Steps are the measure. If it is stopped, it goes on from runs/breakout-benchmark.
    """
    folder = ROOT / "runs" / "breakout-benchmark"
    run, record = Trained(folder, math.nan), folder / "stages.json"
    stages = json.loads(record.read_text()) if record.exists() else []
    first = ["train", "BreakoutNoFrameskip-v4", "--preset", "long-atari", "--set", "noop_max=30"]
    first += ["--set", "follow_budget=[]"]  # since each stage names a budget of its own
    first += ["--seed", str(SEEDS[0]), "--out"]
    while len(stages) < 10 and all(stage["eval"] < 400 for stage in stages):
        command = ["resume"] if folder.exists() else first
        subprocess.run([*COVEY, *command, folder, "--steps", f"{len(stages) + 1}M"], check=True)
        stages.append(run.facts() | {"eval": run.evaluate()})
        record.write_text(json.dumps(stages))
    return {"stages": stages, "curve": run.curve(100)}


def montezuma() -> list[Trial]:
    """Montezuma's Revenge for 2M steps, with and without the bonus. Each takes most of an hour."""
    options = {"preset": "montezuma", "steps": "2M", "workers": 1}
    plan = {"seeds": SEEDS[:1], "keeps_curve": True, "watcher": DistinctFrames}
    return [
        Trial({"method": m}, "ALE/MontezumaRevenge-v5", {"method": m} | options, **plan)
        for m in ("dqn-cts", "dqn")
    ]


class DistinctFrames:
    """Of 11x8 pixels in 8 greys, read from the replay as the run saves it."""

    def __init__(self) -> None:
        self._seen: set[bytes] = set()
        self._files: set[Path] = set()

    def __call__(self, folder: Path) -> dict[str, int]:
        for file in set(folder.glob("replay/*.safetensors")) - self._files:
            self._files.add(file)
            frames = torch.from_numpy(safetensors.numpy.load_file(file)["obs"][..., 0]).float()
            _, height, width = frames.shape
            rows, columns = area_overlaps(height, 11).float(), area_overlaps(width, 8).float()
            small = rows @ frames @ columns.T / (rows[0].sum() * columns[0].sum())
            self._seen.update(frame.tobytes() for frame in (small // 32).byte().numpy())
        return {"distinct_frames": len(self._seen)}
