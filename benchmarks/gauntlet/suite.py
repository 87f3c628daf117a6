"""The tasks, and covey and Stable-Baselines3 on each."""

import json
import os
import statistics
import subprocess
import sys
from functools import partial
from typing import Any, NamedTuple

from harness.command import ROOT, TASKS, train
from harness.results import load
from harness.rows import Heat, Row

SEEDS = (211, 212, 213)
"""No default was chosen by a run on these."""
_ENVS = ROOT / "benchmarks" / "gauntlet" / "envs.py"


class Task(NamedTuple):
    name: str
    env: str
    args: dict[str, Any]
    random: float
    reference: float
    is_continuous: bool = False

    def share(self, score: float) -> float:
        return min(max((score - self.random) / (self.reference - self.random), 0), 1)


def _id(env: str, *scores: float, is_continuous: bool = False) -> Task:
    return Task(env.rpartition(":")[2], env, {}, *scores, is_continuous)


def _control(task: str, *scores: float) -> Task:
    return Task(f"dm_control {task}", f"{_ENVS}:control", {"task": task}, *scores, True)


def _minatar(game: str, *scores: float) -> Task:
    return Task(f"MinAtar {game}", f"{_ENVS}:minatar", {"game": game}, *scores)


_continuous = partial(_id, is_continuous=True)

PUBLIC = (
    _id("MountainCar-v0", -200, -107),
    _continuous("MountainCarContinuous-v0", 0, 92),
    Task("CliffWalking-v1, cut at 200", f"{_ENVS}:cliff_walking", {}, -200, -13),
    _id("Taxi-v4", -200, 7.9),
    _id("FrozenLake8x8-v1", 0, 0.85),
    _continuous("LunarLanderContinuous-v3", -200, 271),
    _id("minigrid:MiniGrid-DoorKey-5x5-v0", 0, 0.96),
    _minatar("breakout", 0.5, 25),
    Task("CartPole-v1, positions only", f"{_ENVS}:positions", {"env": "CartPole-v1"}, 22, 500),
    _continuous("Swimmer-v5", 0, 366),
    _control("cartpole-swingup", 25, 860),
    _control("ball_in_cup-catch", 100, 970),
    _continuous("BipedalWalker-v3", -100, 300),
    _continuous("Walker2d-v5", 0, 4933),
)
ASIDE = (
    _id("Acrobot-v1", -500, -74),
    _id("LunarLander-v3", -180, 242),
    _id("FrozenLake-v1", 0, 0.7),
    _id("minigrid:MiniGrid-LavaGapS7-v0", 0, 0.94),
    Task("POPGym RepeatPreviousEasy", f"{_ENVS}:popgym", {"task": "RepeatPreviousEasy"}, -0.5, 1),
    _control("reacher-easy", 50, 970),
    _control("finger-spin", 0, 950),
    _continuous("Hopper-v5", 15, 3618),
    _continuous("HalfCheetah-v5", -280, 5819),
)
"""No default was chosen by a training run on these."""
SPECIAL = (
    (_control("walker-walk", 30, 900), ["--steps", "500k"]),
    (_control("cheetah-run", 5, 700), ["--steps", "500k"]),
    (Task("A cue, 100 steps later", f"{TASKS}:Recall", {"delay": 100}, 0.5, 1), []),
)
BY_NAME = {task.name: task for task in (*PUBLIC, *ASIDE, *(task for task, _ in SPECIAL))}


def public() -> list[Heat]:
    """covey on the 14 tasks that its defaults were chosen on."""
    return [_heat(task, seed) for seed in SEEDS for task in PUBLIC]


def aside() -> list[Heat]:
    """covey on tasks that were kept aside."""
    return [_heat(task, seed) for seed in SEEDS for task in ASIDE]


def special() -> list[Heat]:
    """Two bodies at 500k steps, and a cue that must be recalled."""
    return [_heat(task, seed, *flags) for seed in SEEDS for task, flags in SPECIAL]


def peers() -> list[Heat]:
    """Stable-Baselines3's untuned PPO and SAC, for the median time of gauntlet/public's runs."""
    return [Heat({"task": task.name}, partial(_race_peers, task)) for task in PUBLIC]


def _heat(task: Task, seed: int, *flags: str) -> Heat:
    def run() -> Row:
        args = [word for pair in task.args.items() for word in ("--env-arg", "{}={}".format(*pair))]
        with train(task.env, *args, "--seed", seed, *flags) as trained:
            facts = json.loads((trained.folder / "summary.json").read_text())
            facts = {name: facts[name] for name in ("method", "workers", "steps", "stop_reason")}
            seconds = round(trained.seconds, 1)
            return {"seeds": [seed], **facts, "seconds": seconds, "eval": trained.evaluate()}

    return Heat({"task": task.name, "seed": seed}, run)


def _race_peers(task: Task) -> Row:
    """Side by side, on a core each. Networks of their size gain nothing from a second."""
    ours = [row["seconds"] for row in load("gauntlet/public")["rows"] if row["task"] == task.name]
    seconds, script = statistics.median(ours), ROOT / "benchmarks" / "peers" / "sb3_untuned.py"
    arguments = [task.env, json.dumps(task.args), str(seconds), str(SEEDS[0])]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    running = {
        name: subprocess.Popen(
            [sys.executable, script, name, *arguments], stdout=subprocess.PIPE, env=environment
        )
        for name in ("ppo", *["sac"] * task.is_continuous)
    }
    results = {name: process.communicate()[0].splitlines()[-1] for name, process in running.items()}
    return {"seeds": SEEDS[:1], "seconds": seconds} | {n: json.loads(r) for n, r in results.items()}
