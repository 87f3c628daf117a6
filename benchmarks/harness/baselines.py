"""What covey is measured against: the bare emulator, and other libraries."""

import json
import multiprocessing
import os
import random
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

_SAMPLE_FACTORY = ["sample-factory==2.1.1", "gymnasium[atari]==0.29.1"]


def bare_emulator_rate(processes: int, seconds: float = 4) -> float:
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


def peer_command(name: str, *arguments: object, **variables: str) -> dict[str, Any]:
    """What a script in peers/ prints, and the seconds of its whole command but any evaluation."""
    started, script = time.monotonic(), Path(__file__).parents[1] / "peers" / f"{name}.py"
    command = [sys.executable, script, *map(str, arguments)]
    printed = subprocess.check_output(command, env=os.environ | variables)
    facts = json.loads(printed.splitlines()[-1])
    seconds = time.monotonic() - started - facts.pop("eval_seconds", 0)
    return facts | {"seconds": round(seconds, 2)}


def import_seconds(module: str) -> float:
    """With Python's start, but not its exit."""
    started = time.monotonic()
    subprocess.run([sys.executable, "-c", f"import os, {module}; os._exit(0)"], check=True)
    return time.monotonic() - started


def peer_rate(name: str, *arguments: object) -> float:
    run = peer_command(name, *arguments)
    return run["steps"] / run["seconds"]


def sb3_ppo_estimate(env: str, seed: int, steps: int) -> dict[str, Any]:
    """How long Stable-Baselines3's PPO would take, from its rate over a minute and a half."""
    rate = peer_command("sb3_ppo", "stable_baselines3", env, seed, "inf", 90)["steady_rate"]
    return {"steps": steps, "steps_per_second": round(rate), "seconds": round(steps / rate)}


def random_score(env_id: str, episodes: int = 20) -> float:
    import ale_py  # noqa: F401  (registers the ids)
    import gymnasium as gym

    env = gym.wrappers.RecordEpisodeStatistics(gym.make(env_id, obs_type="ram"))
    env.action_space.seed(0)
    for seed in range(episodes):
        env.reset(seed=seed)
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
    return round(statistics.fmean(env.return_queue), 2)


def sample_factory(seed: int, seconds: int) -> dict[str, Any]:
    """Its own Atari example on Pong, on that example's settings."""
    command = [_sample_factorys_python(), "-m", "sf_examples.atari.train_atari", "--device=cpu"]
    command += ["--env=atari_pong", f"--seed={seed}"]
    log = _log_of(command, seconds)
    steps = int(re.findall(r"Total num frames: (\d+)", log)[-1]) // 4
    score = float(re.findall(r"Avg episode reward: \[\(0, '(.+?)'", log)[-1])
    return {"installed": _SAMPLE_FACTORY, "steps": steps, "seconds": seconds, "score": score}


def _log_of(command: list[Any], seconds: float) -> str:
    """Ends it and its workers when the time is up, which its --train_for_seconds fails to do."""
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
        with psutil.Popen(command, cwd=folder, stdout=log, stderr=log) as process:
            try:
                status = process.wait(seconds)
            except psutil.TimeoutExpired:
                status = 0
                for member in (process, *process.children(recursive=True)):
                    member.kill()
        text = Path(log.name).read_text()
    if status:
        raise RuntimeError(f"Sample Factory failed:\n{text}")
    return text


def _sample_factorys_python() -> Path:
    """It needs an older Gymnasium and NumPy, so it has an environment of its own inside ours."""
    from ale_py import roms

    root = Path(sys.prefix, "sample-factory")
    venv.create(root, with_pip=True)
    python = root / "bin" / "python"
    wanted = [f"torch=={metadata.version('torch').partition('+')[0]}", *_SAMPLE_FACTORY]
    subprocess.run([python, "-m", "pip", "install", "--quiet", *wanted], check=True)
    [their_roms] = root.glob("lib/*/site-packages/ale_py/roms")
    shutil.copy(roms.get_rom_path("pong"), their_roms)
    return python
