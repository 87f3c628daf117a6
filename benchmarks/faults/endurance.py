"""Long runs on Pong: with workers killed, with memory watched, and with their overhead counted."""

import json
import subprocess
import time
from contextlib import suppress
from functools import partial
from typing import Any

import psutil
from harness.command import PONG, SEEDS, folder_of, logged_step, train

from faults.live_run import wait_until

_USUAL_STEPS = 300_000  # to a score of 18, in a quick run


def pong_with_kills() -> dict[str, Any]:
    """A worker is killed at a quarter, a half and three quarters of the usual steps."""
    killed_at = []

    def kill_workers(process: subprocess.Popen[bytes]) -> None:
        step = partial(logged_step, folder_of(process))
        for quarter in (1, 2, 3):
            due = _USUAL_STEPS * quarter / 4
            wait_until(lambda due=due: process.poll() is not None or step() >= due, 900, nap=0.5)
            if process.poll() is None:
                psutil.Process(process.pid).children()[0].kill()
                killed_at.append(step())

    with train(PONG, "--target-score", 18, "--seed", SEEDS[0], watch=kill_workers) as run:
        restarts = json.loads((run.folder / "summary.json").read_text())["restarts"]
        return run.facts() | {"killed_at": killed_at, "restarts": restarts, "eval": run.evaluate()}


def soak() -> dict[str, Any]:
    """a3c-lstm for half an hour, with the memory and open files of all its processes."""
    samples = []

    def sample(process: subprocess.Popen[bytes]) -> None:
        supervisor, started = psutil.Process(process.pid), time.monotonic()
        for minute in range(1, 31):
            with suppress(subprocess.TimeoutExpired):
                process.wait(started + 60 * minute - time.monotonic())
            everyone = (supervisor, *supervisor.children())
            memory = [member.memory_info() for member in everyone]
            # The kernel drops libraries' unused pages as it likes, which could hide a leak.
            megabytes = {
                "resident_mb": round(sum(usage.rss for usage in memory) / 1e6, 1),
                "private_mb": round(sum(usage.rss - usage.shared for usage in memory) / 1e6, 1),
            }
            # The least of three, since a file is open for a moment whenever one is saved.
            files = min(time.sleep(0.3) or sum(e.num_fds() for e in everyone) for _ in range(3))
            samples.append({"minute": minute, **megabytes, "open_files": files})

    flags = ("--method", "a3c-lstm", "--time", 1805, "--seed", SEEDS[0])
    with train(PONG, *flags, watch=sample) as run:
        ratios = {
            name: [round(end(s[name] for s in samples[2:]) / level, 4) for end in (min, max)]
            for name, level in samples[2].items()
            if name != "minute"
        }
        return run.facts() | {"over_minute_3": ratios, "samples": samples}


def overhead() -> dict[str, Any]:
    """The share of processor time that is not the workers' own work, over two checkpoints.

    That is the whole supervisor, logs and saved agents included, and each worker's other threads.
    Comparing two runs' rates could not resolve it, since a shared machine drifts by more.
    """
    return {"runs": [{"method": method} | _overhead(method) for method in ("a3c", "a2c")]}


def _overhead(method: str) -> dict[str, float]:
    samples = []

    def read_twice(process: subprocess.Popen[bytes]) -> None:
        supervisor = psutil.Process(process.pid)
        for pause in (20, 120):
            time.sleep(pause)
            workers = supervisor.children()
            total = sum(sum(member.cpu_times()[:2]) for member in (supervisor, *workers))
            main = [t for worker in workers for t in worker.threads() if t.id == worker.pid]
            samples.append((total, sum(t.user_time + t.system_time for t in main)))

    with train(PONG, "--method", method, "--time", 145, "--seed", SEEDS[0], watch=read_twice):
        total, work = (after - before for before, after in zip(*samples, strict=True))
        return {"processor_seconds": round(total, 2), "overhead_share": round(1 - work / total, 4)}
