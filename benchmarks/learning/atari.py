"""Long runs on Atari, where steps are the measure."""

import math
import subprocess
from functools import partial
from typing import Any

from harness.command import ATARI_SEEDS, COVEY, PONG, ROOT, Trained, train
from harness.rows import Heat, Row
from harness.trials import Trial
from torch import Tensor

from covey.data.metrics import Metrics
from covey.data.rollout import Rollout
from covey.methods.a3c import A3C
from covey.methods.counting import CountingA3C


def pong_by_method() -> list[Heat]:
    """Steps to a score on Pong: three seeds of dqn and nec, and one of eight more methods."""

    def row(method: str, target: int, steps: str, seed: int) -> Row:
        limits = "--target-score", target, "--steps", steps
        with train(PONG, "--method", method, *limits, "--seed", seed) as run:
            facts = run.facts() | {"target": target, "eval": run.evaluate(), "curve": run.curve()}
            return {"seeds": [seed], "covey": facts}

    others = ("a3c-lstm", "a2c", "ppo", "impala", "pgq", "unreal", "feudal", "nstep-q")
    plans = [(method, 18, "2M", 1) for method in others]
    plans += [("dqn", 18, "400k", 3), ("nec", 15, "1M", 3)]
    return [
        Heat({"method": method, "seed": seed}, partial(row, method, target, steps, seed))
        for method, target, steps, seeds in plans
        for seed in ATARI_SEEDS[:seeds]
    ]


def breakout() -> dict[str, Any]:
    """5M steps of Breakout on the defaults. If stopped, it goes on from runs/breakout-benchmark."""
    run = Trained(ROOT / "runs" / "breakout-benchmark", math.nan)
    first = ["train", "BreakoutNoFrameskip-v4", "--steps", "5M", "--set", "noop_max=30"]
    command = ["resume"] if run.folder.exists() else [*first, f"--seed={ATARI_SEEDS[0]}", "--out"]
    subprocess.run([*COVEY, *command, run.folder], check=True)
    return run.facts() | {"eval": run.evaluate(), "curve": run.curve(100)}


def montezuma() -> list[Trial]:
    """Montezuma's Revenge for 3M steps, with and without the bonus. Each takes half an hour."""
    # That setting is a3c-cts's default, so the two differ in the bonus alone.
    options = {"steps": "3M", "workers": 1, "settings": {"life_loss_ends_episode": False}}
    plan = {"keeps_curve": True, "last_metrics": ("rooms", "bonus")}
    env, methods = "ALE/MontezumaRevenge-v5", {"a3c-cts": _WatchedCountingA3C, "a3c": _WatchedA3C}
    return [
        Trial({"method": name, "seed": seed}, env, {"method": method} | options, (seed,), **plan)
        for seed in ATARI_SEEDS[:3]
        for name, method in methods.items()
    ]


class Rooms:
    """Counts scenes from their frames. Those that look alike are one, so it errs low."""

    _SHADE, _SHARE = 16, 0.12  # a new scene differs from each old one by this much, in this share

    def __init__(self) -> None:
        self._scenes: list[Tensor] = []

    def count(self, frames: Tensor) -> int:
        """From [N, height, width]."""
        for frame in frames.float():
            gaps = (((frame - scene).abs() > self._SHADE).float().mean() for scene in self._scenes)
            if all(gap > self._SHARE for gap in gaps):
                self._scenes.append(frame)
        return len(self._scenes)


class _WatchedA3C(A3C):
    """Logs the rooms that it has seen, and learns nothing from that."""

    defaults_from = ("a3c",)

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self._rooms = Rooms()

    def update(self, rollout: Rollout, step: int) -> Metrics:
        frames = rollout.observations["obs"][::8, ..., -1].flatten(0, 1)
        return super().update(rollout, step) | {"rooms": self._rooms.count(frames)}


class _WatchedCountingA3C(_WatchedA3C):
    fixed_settings = CountingA3C.fixed_settings
