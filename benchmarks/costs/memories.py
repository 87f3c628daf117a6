"""What the density model, the neighbour search and a large replay cost. Each uses one core."""

import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import psutil
import torch
from harness.baselines import bare_emulator_rate
from harness.command import PONG
from harness.in_process import at_work

import covey
from covey.data.replay import Replay
from covey.methods.nec.network import EpisodicHead, EpisodicSettings
from covey.nets import NetworkSettings


def _microseconds(work: Callable[[], object], times: int = 30) -> float:
    def once() -> float:
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return round(1e6 * statistics.median(once() for _ in range(times)), 1)


def cts_bonus() -> dict[str, Any]:
    """The bonus of one new frame, resizing included, against one step of Pong's emulator."""

    def measure(game: str, envs: int, steps: int) -> dict[str, Any]:
        method, collect = at_work(game, method="a3c-cts", envs_per_worker=envs, rollout_steps=steps)
        frames, times = envs * steps, max(20, 1000 // (envs * steps))
        rollouts = [collect(0).rollout for _ in range(times)]
        cost = _microseconds(lambda: method._bonus.update(rollouts.pop(0)), times)
        row = {"game": game, "frames_at_once": frames, "us": round(cost / frames)}
        return row | {"emulator_us": round(1e6 / bare_emulator_rate(1, 2))}

    games = (PONG, "ALE/MontezumaRevenge-v5")
    return {"rows": [measure(game, *shape) for game in games for shape in ((1, 1), (4, 64))]}


def neighbours() -> dict[str, Any]:
    """An exact search in one action's memory: faiss, PyTorch's topk, and covey's own selection."""
    import faiss

    faiss.omp_set_num_threads(1)
    torch.set_num_threads(1)

    def measure(size: int, width: int, count: int, queries: int) -> dict[str, Any]:
        head = EpisodicHead(1, 1, EpisodicSettings(width, size, count), NetworkSettings())
        keys, asked = head.keys[0].normal_(), torch.randn(queries, width)
        norms, head.sizes[0] = head.square_norms[0].copy_(keys.square().sum(1)), size
        searches = {
            "faiss": lambda: faiss.knn(asked.numpy(), keys.numpy(), count)[1],
            "topk": lambda: torch.addmm(-norms, asked, keys.T, alpha=2).topk(count)[1].numpy(),
            "covey": lambda: head.search_one(asked, 0).slots.numpy(),
        }
        assert np.mean(searches["faiss"]() == searches["covey"]()) > 0.99
        shape = {"entries": size, "key_size": width, "neighbors": count, "queries": queries}
        return shape | {f"{name}_us": _microseconds(search) for name, search in searches.items()}

    memories = ((10_000, 16, 16), (100_000, 128, 50))
    return {"rows": [measure(*memory, queries) for memory in memories for queries in (8, 64)]}


def large_replay() -> dict[str, Any]:
    """A replay of a million Atari frames: its memory, its sampling, and a checkpoint's pause."""
    settings = {"replay_size": 10**6, "replay_warmup": 10**9, "rollout_steps": 256}
    method, collect = at_work(PONG, method="dqn", **settings)
    replay: Replay = method.replay.buffer
    rollout, rng, rows = collect(0).rollout, np.random.default_rng(0), []

    def sample_a_batch() -> None:
        batch = replay.sample(256, rng, 3, 0.99)
        _ = batch.observations, batch.actions, batch.next_observations  # each is read when used

    method.update(rollout, 0), sample_a_batch()
    resident = psutil.Process().memory_info().rss - replay.ring.count * replay.ring.row_bytes
    for size in (100_000, 1_000_000):
        while replay.ring.count < size:
            method.update(rollout, 0)
        frames = replay.ring.columns["obs"][:size].nbytes
        share = round((psutil.Process().memory_info().rss - resident) / frames, 3)
        rows.append(
            {"frames": size, "over_frames": share, "draw_us": _microseconds(sample_a_batch, 300)}
        )
    return {"rows": rows, "checkpoint": _pauses()}


class _Static(gym.Env):
    """Random pixels, of the size of an Atari frame, which fill a replay quickly."""

    observation_space = gym.spaces.Box(0, 255, (42, 40), np.uint8)
    action_space = gym.spaces.Discrete(6)

    def __init__(self, step_times: list[float], env_index: int) -> None:
        self.step_times, self.steps = step_times if env_index == 0 else [], 0
        self.frames = np.random.default_rng(env_index).integers(
            256, size=(997, 42, 40), dtype=np.uint8
        )

    def reset(self, *, seed=None, options=None):
        return self.frames[0], {}

    def step(self, action):
        self.step_times.append(time.monotonic())
        self.steps += 1
        return self.frames[self.steps % 997], 0, False, self.steps % 1000 == 0, {}


def _pauses() -> dict[str, Any]:
    """Under `local`, where training waits for all that is written, once the replay is full."""
    times: list[float] = []
    settings = {"replay_size": 10**6, "replay_ratio": 0.01, "checkpoint_every": 5}
    settings |= {"envs_per_worker": 16, "conv_layers": [[4, 8, 8, 0]], "sync": "local"}
    with tempfile.TemporaryDirectory() as out:
        env = lambda env_index: _Static(times, env_index)  # noqa: E731
        covey.train(env, method="dqn", steps="1.3M", out=out, settings=settings, quiet=True)
        saved = sorted(
            int(folder.name.rpartition("-")[2]) for folder in Path(out).glob("checkpoints/*")
        )
    gaps = sorted(later - earlier for earlier, later in pairwise(times[10**6 // 16 :]))
    return {"last_at_steps": saved, "longest_pauses_s": [round(gap, 3) for gap in gaps[-3:]]}
