"""The value methods on Atari."""

from functools import partial
from pathlib import Path
from typing import Any

import safetensors.numpy
import torch
from baselines import peer_rate, shares_of_bare
from harness import PONG, SEEDS, as_flags, train
from trials import Trial

from covey.ops.images import area_overlaps

_NATURE_NETWORK = {
    "frame_size": 84,
    "frame_stack": 4,
    "conv_layers": [[32, 8, 4, 0], [64, 4, 2, 0], [64, 3, 1, 0]],
    "hidden_sizes": [512],
    "activation": "relu",
    "optimizer": "adam",
}


def dqn_pong() -> dict[str, Any]:
    """dqn's steps to a score of 18."""
    with train(PONG, "--method", "dqn", "--target-score", 18, "--seed", SEEDS[0]) as run:
        return run.facts() | {"eval": run.evaluate(), "curve": run.curve()}


def slower_pong() -> list[Trial]:
    """Thirty minutes of Pong with one worker for five more methods, or until one scores 18."""
    limits = {"time": "30m", "target_score": 18, "workers": 1}
    return [
        Trial({"method": m}, PONG, {"method": m} | limits, SEEDS[:1], keeps_curve=True)
        for m in ("nstep-q", "pgq", "nec", "unreal", "feudal")
    ]


def dqn_speed() -> dict[str, Any]:
    """dqn's steps a second beside Stable-Baselines3's, each replaying 8 steps for one taken."""

    def covey_rate(**settings: object) -> float:
        settings |= {"replay_ratio": 8, "replay_warmup": 0, "replay_size": 100_000}
        flags = as_flags(settings)
        with train(PONG, "--method", "dqn", "--time", 60, "--seed", SEEDS[0], *flags) as run:
            return run.timed_facts()["steps_per_second"]

    rows = shares_of_bare(
        {
            "sb3_dqn": partial(peer_rate, "sb3", "dqn", 5000),
            "covey": covey_rate,
            "covey_with_its_network": partial(covey_rate, **_NATURE_NETWORK),
        }
    )
    theirs = rows[0]["share_of_bare"]
    return {"rows": [row | {"over_sb3": round(row["share_of_bare"] / theirs, 2)} for row in rows]}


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
            self._seen.update(each.tobytes() for each in (small // 32).byte().numpy())
        return {"distinct_frames": len(self._seen)}
