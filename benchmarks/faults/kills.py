"""SIGKILL, to the supervisor or a worker, at random moments."""

import random
import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from faults.live_run import (
    LiveRun,
    checkpoints,
    episodes,
    have_ended,
    outcome,
    require_orderly_logs,
    saved_step,
    wait_until,
)

INTERVAL = 1.0
_OVERRUN = 1.0  # the update under way and the write itself, on a busy machine
_ENV = f"{Path(__file__).parents[1] / 'tasks.py'}:ReadOff"  # short episodes keep the log current
MODES = {
    "local": ("--method", "a3c-lstm", "--workers", 1),
    "hogwild": ("--method", "a3c", "--workers", 2),
    "lockstep": ("--method", "a2c", "--workers", 2),
    "central": ("--method", "impala", "--workers", 2),
}
_EXACT = ("local", "lockstep")


def kills() -> dict[str, Any]:
    """200 SIGKILLs: five runs in each mode but server, killed ten times and then finished."""
    plans = [(mode, seed, 10) for seed in range(1, 6) for mode in MODES]
    with ThreadPoolExecutor(2) as pool:
        return {"runs": list(pool.map(lambda plan: kill_and_finish(*plan), plans))}


def kill_and_finish(mode: str, seed: int, count: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as parent:
        flags = ("train", _ENV, *MODES[mode], "--seed", seed, "--set", "max_failures=100")
        flags += ("--set", "survey=false")
        flags += ("--set", f"checkpoint_every={INTERVAL}")
        flags += ("--set", "follow_budget=[]")  # since the budget is named only after the last kill
        trial = _Trial(Path(parent, "run"), flags, random.Random(f"{mode} {seed}"), mode != "local")
        while trial.kills.total() < count:
            trial.run_until_killed(count)

        steps = max(0, saved_step(trial.folder)) + 2000
        with trial.start(steps) as run:
            run.finish()
        require_orderly_logs(trial.folder)
        if mode in _EXACT:
            unbroken = Path(parent, "unbroken")
            with LiveRun(unbroken, *flags, "--steps", steps, "--out", unbroken) as run:
                run.finish()
            assert outcome(trial.folder) == outcome(unbroken)
        facts = {"mode": mode, "seed": seed, "kills": dict(trial.kills)} | trial.facts
        print(facts, flush=True)
        return facts


class _Trial:
    def __init__(self, folder: Path, flags: tuple, rng: random.Random, has_workers: bool) -> None:
        self.folder, self._flags, self._rng, self._has_workers = folder, flags, rng, has_workers
        self.kills: Counter[str] = Counter()
        self.facts = {"before_any_checkpoint": 0, "torn_checkpoints": 0, "most_lost_seconds": 0.0}

    def start(self, steps: int) -> LiveRun:
        if checkpoints(self.folder):
            return LiveRun(self.folder, "resume", self.folder, "--steps", steps)
        return LiveRun(self.folder, *self._flags, "--steps", steps, "--out", self.folder)

    def run_until_killed(self, count: int) -> None:
        """Kill any number of workers, and then the supervisor."""
        with self.start(10**9) as run:
            while self._has_workers and self.kills.total() + 1 < count and self._rng.random() < 0.5:
                moment = self._await_moment(run)
                run.wait_until(run.workers)
                self.kills[f"{self._kill_a_child(run)}, {moment}"] += 1
            moment = self._await_moment(run)
            run.supervisor.suspend()  # so that it starts nothing that the list would miss
            left = run.supervisor.children(recursive=True)
            run.process.kill()
            self.kills[f"supervisor, {moment}"] += 1
            run.process.wait()
            wait_until(lambda: have_ended(left), seconds=10)
            assert "Traceback" not in run.errors(), run.errors()
        self._require_little_lost() if checkpoints(self.folder) else self._require_clear_refusal()

    def _await_moment(self, run: LiveRun) -> str:
        is_new = time.time() - run.supervisor.create_time() < 2
        moment = self._rng.choice(["starting"] * is_new + ["training", "saving"])
        if moment == "starting":
            time.sleep(self._rng.uniform(0, 6))
            return moment
        run.wait_for_progress()
        if moment == "training":
            time.sleep(self._rng.uniform(0, 2 * INTERVAL))
        else:
            newest = checkpoints(self.folder)[-1]
            run.wait_until(lambda: self._is_writing_after(newest), nap=0.0005)
        return moment

    def _is_writing_after(self, newest: tuple[int, int]) -> bool:
        return any(checkpoint > newest for checkpoint in checkpoints(self.folder, committed=False))

    def _kill_a_child(self, run: LiveRun) -> str:
        """Training must go on. A worker must be replaced, but the evaluator only when needed."""
        log, children = self.folder / "incidents.log", run.workers()

        def lost_evaluators() -> int:
            return log.read_text().count("The evaluator") if log.exists() else 0

        before = lost_evaluators()
        self._rng.choice(children).kill()
        run.wait_until(lambda: set(run.workers()) - set(children) or lost_evaluators() > before)
        run.wait_for_progress()
        return "evaluator" if lost_evaluators() > before else "worker"

    def _require_little_lost(self) -> None:
        self.facts["torn_checkpoints"] += self._is_writing_after(checkpoints(self.folder)[-1])
        step = saved_step(self.folder)
        lost = [float(row["seconds"]) for row in episodes(self.folder) if int(row["step"]) > step]
        with suppress(IndexError):
            seconds = round(lost[-1] - lost[0], 2)
            self.facts["most_lost_seconds"] = max(self.facts["most_lost_seconds"], seconds)
            assert seconds <= INTERVAL + _OVERRUN

    def _require_clear_refusal(self) -> None:
        self.facts["before_any_checkpoint"] += 1
        with LiveRun(self.folder, "resume", self.folder) as run:
            assert "no checkpoint to resume" in run.finish(status=2)
        shutil.rmtree(self.folder, ignore_errors=True)
