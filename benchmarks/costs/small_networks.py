"""What a step costs covey with a dense network, and how much of that is arithmetic."""

import os
import statistics
import subprocess
import tempfile
import time
from typing import Any
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import torch
from harness.command import COVEY, PONG, PeakMemory, on_cores, train
from harness.in_process import at_work
from speed.small_networks import VECTOR

from covey.ops.matrices import ROUNDS
from covey.utils.system import keep_freed_memory

_REPEATS = 15


def step_cost() -> dict[str, Any]:
    """Microseconds for each step of ppo on CartPole, as single environments and as a vector."""
    keep_freed_memory()
    rows = []
    for env, width in (("CartPole-v1", None), (VECTOR, 1024)):
        for cores in (1, 2):
            with on_cores(cores):
                method, collect = at_work(env, envs_per_worker=width)
                for step in range(30):  # until episodes are long, and the kernels are loaded
                    method.update(collect(step).rollout, step)
                turns = [_turn(method, collect, width) for _ in range(_REPEATS)]
            medians = {
                name: round(statistics.median(t[name] for t in turns), 2) for name in turns[0]
            }
            rows.append(
                {"envs": method.spec.envs, "is_vector": bool(width), "cores": cores, **medians}
            )
    return {"rows": rows}


def _turn(method: Any, collect: Any, width: int | None) -> dict[str, float]:
    """One of each measure, close together in time."""
    steps = acting = learning = 0
    while acting + learning < 0.2:
        started = time.perf_counter()
        rollout = collect(0).rollout
        acted = time.perf_counter()
        method.update(rollout, 10_000)
        steps, acting = steps + rollout.steps, acting + acted - started
        learning += time.perf_counter() - acted
    bare, rate = _bare_step(width), _product_rate()
    costs = {"environment": bare, "acting": acting / steps - bare, "learning": learning / steps}
    costs |= {"own": costs["acting"] + costs["learning"], "arithmetic": _operations(method) / rate}
    return {name: 1e6 * seconds for name, seconds in costs.items()} | {"gflops": rate / 1e9}


def _bare_step(width: int | None) -> float:
    """With a policy that keeps the pole up, as a trained one does. Only `step` is timed."""
    env = gym.make_vec("CartPole-v1", width) if width else gym.make("CartPole-v1")
    (seen, _), spent, gains = env.reset(seed=0), 0.0, np.float32([0.1, 0.5, 5, 1])
    actions = []
    for _ in range(400):
        actions.append((seen @ gains > 0).astype(np.int64))
        seen, *_ = env.step(actions[-1])
    env.reset(seed=0)
    spent = time.perf_counter()
    for action in actions:
        env.step(action)
    return (time.perf_counter() - spent) / len(actions) / (width or 1)


def _product_rate() -> float:
    """Floating-point operations a second in PyTorch's product of large matrices, on one core."""
    matrix, started = torch.randn(512, 512), time.perf_counter()
    for _ in range(10):
        matrix @ matrix
    return 10 * 2 * 512**3 / (time.perf_counter() - started)


def _operations(method: Any) -> float:
    """For each step, in the networks' products and Muon's. An activation counts as nothing."""
    settings, network = method.settings, method.network
    weights = sum(weight.numel() for weight in network.parameters() if weight.ndim > 1)
    muon = sum(6 * ROUNDS * m.numel() * min(m.shape) for m in network.hidden_matrices())
    return (
        2 * weights * (1 + 3 * settings.epochs) + muon * settings.epochs / settings.minibatch_size
    )


def widths() -> dict[str, Any]:
    """ppo on a vector of CartPoles: the time of a step, and peak memory, as it grows wider."""
    rows = []
    for envs in (10, 1000, 10_000):
        flags, peak = ("--env-arg", f"num_envs={envs}", "--time", 12, "--seed", 1), PeakMemory()
        with train(VECTOR, *flags, watch=peak) as run:
            rows.append(
                {"envs": envs, "microseconds": round(1e6 / run.steady_rate(), 2), "mb": peak.mb}
            )
    return {"rows": rows}


def first_run() -> dict[str, Any]:
    """Seconds that a short run takes longer when no kernel has been compiled."""
    runs = {"ppo": "CartPole-v1", "dqn": "CartPole-v1", "sac": "Pendulum-v1", "a3c": PONG}
    rows = []
    for method, env in runs.items():
        seconds = []
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            for turn in range(2):
                command = [*COVEY, "train", env, "--method", method, "--steps", "2048"]
                started = time.monotonic()
                done = subprocess.run(
                    command, cwd=cache, capture_output=True, text=True, check=True
                )
                seconds.append(time.monotonic() - started)
                assert ("Compiling" in done.stderr) == (turn == 0), done.stderr
        rows.append({"method": method, "env": env, "seconds": round(seconds[0] - seconds[1], 1)})
    return {"rows": rows}
