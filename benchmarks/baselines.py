"""What covey is measured against: the bare emulator, and Stable-Baselines3."""

import multiprocessing
import random
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any


def bare_emulator_rate(processes: int, seconds: float = 6) -> float:
    """Steps a second of Pong's `act` alone, with a process on each core: the physical limit."""
    with multiprocessing.get_context("spawn").Pool(processes) as pool:
        return sum(pool.map(_emulate, [seconds] * processes, chunksize=1))


def _emulate(seconds: float) -> float:
    from ale_py import ALEInterface, LoggerMode, roms

    ALEInterface.setLoggerMode(LoggerMode.Error)
    ale = ALEInterface()
    ale.setInt("frame_skip", 4)
    ale.setFloat("repeat_action_probability", 0)
    ale.loadROM(str(roms.get_rom_path("pong")))
    actions = random.Random(0).choices(ale.getMinimalActionSet(), k=100)
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        for action in actions:
            ale.act(action)
            if ale.game_over():
                ale.reset_game()
        steps += len(actions)
    return steps / (time.perf_counter() - started)


def shares_of_bare(contenders: dict[str, Callable[[], float]]) -> list[dict[str, Any]]:
    """A shared machine drifts, so each rate is set against the emulator's just before and after."""
    rows, after = [], bare_emulator_rate(2)
    for name, measure in contenders.items():
        before, rate, after = after, measure(), bare_emulator_rate(2)
        row = {"name": name, "steps_per_second": round(rate), "bare": [round(before), round(after)]}
        rows.append(row | {"share_of_bare": round(2 * rate / (before + after), 4)})
    return rows


def sb3_rate(method: str, steps: int) -> float:
    """Steps a second of the whole command, start-up included, as covey's is measured."""
    started = time.monotonic()
    subprocess.run([sys.executable, __file__, method, str(steps)], check=True)
    return steps / (time.monotonic() - started)


def _train_sb3(method: str, steps: int) -> None:
    """The Atari settings of Stable-Baselines3's zoo, with PyTorch free to use every core."""
    import ale_py  # noqa: F401  (registers the ids)
    from stable_baselines3 import A2C, DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
    from stable_baselines3.common.vec_env import VecFrameStack

    count = 16 if method == "a2c" else 1
    envs = VecFrameStack(make_atari_env("PongNoFrameskip-v4", n_envs=count, seed=0), 4)
    if method == "a2c":
        optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
        agent = A2C(
            "CnnPolicy", envs, ent_coef=0.01, vf_coef=0.25, policy_kwargs=optimizer, device="cpu"
        )
    else:  # batches of 32 every 4 steps, with no warm-up to flatter the rate
        pace = {"batch_size": 32, "train_freq": 4, "learning_starts": 0}
        agent = DQN(
            "CnnPolicy", envs, 1e-4, 100_000, target_update_interval=1000, device="cpu", **pace
        )
    agent.learn(steps)


if __name__ == "__main__":
    _train_sb3(sys.argv[1], int(sys.argv[2]))
