"""What covey is measured against: the bare emulator, and Stable-Baselines3's A2C."""

import multiprocessing
import random
import subprocess
import sys
import time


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


def sb3_a2c_rate(steps: int) -> float:
    """Steps a second of the whole command, start-up included, as covey's is measured."""
    started = time.monotonic()
    subprocess.run([sys.executable, __file__, str(steps)], check=True)
    return steps / (time.monotonic() - started)


def _train_sb3_a2c(steps: int) -> None:
    """The Atari settings of Stable-Baselines3's zoo, with PyTorch free to use every core."""
    import ale_py  # noqa: F401  (registers the ids)
    from stable_baselines3 import A2C
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
    from stable_baselines3.common.vec_env import VecFrameStack

    envs = VecFrameStack(make_atari_env("PongNoFrameskip-v4", n_envs=16, seed=0), 4)
    optimizer = {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}}
    agent = A2C(
        "CnnPolicy", envs, ent_coef=0.01, vf_coef=0.25, policy_kwargs=optimizer, device="cpu"
    )
    agent.learn(steps)


if __name__ == "__main__":
    _train_sb3_a2c(int(sys.argv[1]))
