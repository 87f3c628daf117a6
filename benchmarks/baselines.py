"""What covey is measured against: the bare emulator, and other libraries."""

import json
import multiprocessing
import random
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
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


def peer_command(name: str, *arguments: object) -> dict[str, Any]:
    """What a script in peers/ prints, and the seconds of the whole command, as with covey's."""
    started, script = time.monotonic(), Path(__file__).with_name("peers") / f"{name}.py"
    printed = subprocess.check_output([sys.executable, script, *map(str, arguments)])
    return json.loads(printed.splitlines()[-1]) | {"seconds": round(time.monotonic() - started, 1)}


def import_seconds(module: str) -> float:
    """With Python's start, but not its exit."""
    started = time.monotonic()
    subprocess.run([sys.executable, "-c", f"import os, {module}; os._exit(0)"], check=True)
    return time.monotonic() - started


def sb3_rate(method: str, steps: int) -> float:
    run = peer_command("sb3", method, steps)
    return run["steps"] / run["seconds"]
