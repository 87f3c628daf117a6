"""What Ray costs, on a private cluster on this machine. Rates leave the start-up out."""

import subprocess
import time
from typing import Any

import psutil
from harness.command import PONG, SEEDS, TASKS, folder_of, logged_step, train
from tasks import Sleeper

from covey.runtime.process import child

_ON_RAY = ("--cluster", "local")
STEPS_PER_ROLLOUT = 256  # on Pong's defaults
_METERED_STEPS = (5000, 30_000)


def cluster_pong() -> dict[str, Any]:
    """Two workers with Ray and without, and what each rollout costs the driver's machine."""
    rows = []
    for method in ("a3c", "a2c", "impala"):
        flags = ("--method", method, "--workers", 2, "--seed", SEEDS[0], "--steps", "50k")
        with train(PONG, *flags) as run:
            alone = run.steady_rate()
        meter = _Meter()
        with train(PONG, *flags, *_ON_RAY, watch=meter) as run:
            rate, seconds = run.steady_rate(), round(run.seconds, 1)
        row = {"method": method, "without_ray": alone, "on_ray": rate, "seconds": seconds}
        rows.append(row | {"share": round(rate / alone, 2)} | meter.per_rollout)
    return {"rows": rows}


def cluster_waiting() -> dict[str, Any]:
    """a3c's steps a second on an environment that sleeps 20 ms a step, by the number of workers."""
    env, rates = f"{TASKS}:{Sleeper.__name__}", {}
    for workers in (1, 16):
        flags = ("--method", "a3c", "--workers", workers, "--steps", 5120 * workers, *_ON_RAY)
        with train(env, *flags) as run:
            rates[workers] = run.steady_rate()
    return {"steps_per_second": rates, "ratio": round(rates[16] / rates[1], 1)}


class _Meter:
    """Reads the operating system's counters twice, each time as a row of metrics is logged."""

    def __call__(self, process: subprocess.Popen[bytes]) -> None:
        folder = folder_of(process)
        supervisor, samples = psutil.Process(process.pid), []
        for least in _METERED_STEPS:
            while (step := logged_step(folder)) < least:
                time.sleep(0.01)
            samples.append({"rollouts": step / STEPS_PER_ROLLOUT} | _counters(supervisor))
        first, last = samples
        rollouts = last.pop("rollouts") - first["rollouts"]
        self.per_rollout = {name: round((last[name] - first[name]) / rollouts, 2) for name in last}


def _counters(supervisor: psutil.Process) -> dict[str, float]:
    """A worker reads and writes nothing but its pipes."""
    gateway, *learner = sorted(supervisor.children(), key=psutil.Process.create_time)
    ours = [process for process in gateway.children(True) if child.__name__ in process.cmdline()]
    groups = {"supervisor": [supervisor], "gateway": [gateway], "learner": learner, "worker": ours}
    times = {f"{n}_ms": 1000 * sum(sum(p.cpu_times()[:2]) for p in g) for n, g in groups.items()}
    traffic = [worker.io_counters() for worker in ours]
    sizes = {"up_kb": "write_chars", "down_kb": "read_chars"}
    return times | {
        n: sum(getattr(counts, key) for counts in traffic) / 1000 for n, key in sizes.items()
    }
