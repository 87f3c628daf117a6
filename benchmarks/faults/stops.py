"""Stopped at random and resumed, a run ends with the bits of an unbroken one."""

import os
import random
import signal
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import covey
from covey.trainer.recorder import Recorder
from faults.live_run import LiveRun, outcome, require_orderly_logs, saved_step


def stops() -> dict[str, Any]:
    """a2c and ppo, with and without memory: 20 stops under local, and 20 under lockstep."""
    rows = []
    for method in ("a2c", "ppo"):
        for recurrent in (False, True):
            options = {"method": method, "settings": {"recurrent": recurrent}}
            points = sorted(random.Random(f"{method} {recurrent}").sample(range(1, 60_000), 20))
            rows.append(
                {"method": method, "recurrent": recurrent}
                | {"local": stop_at_steps("CartPole-v1", points, 60_000, **options)}
                | {"lockstep": stop_by_signals(method, recurrent, count=20)}
            )
            print(rows[-1], flush=True)
    return {"rows": rows}


def stop_at_steps(env: Any, points: list[int], total: int, **options: Any) -> list[int]:
    """Returns the steps at which it stopped, which are the ends of rollouts."""
    ahead, poll = list(points), Recorder.poll

    def stop_at_next_point(recorder: Recorder) -> bool:
        """As a signal would. A smaller budget would make it another run."""
        if ahead and ahead[0] <= recorder.totals.steps:
            ahead[:] = [point for point in ahead if point > recorder.totals.steps]
            recorder._stop("interrupted")
        return poll(recorder)

    with tempfile.TemporaryDirectory() as parent:
        broken, unbroken = Path(parent, "broken"), Path(parent, "unbroken")
        covey.train(env, steps=total, seed=1, out=unbroken, quiet=True, **options)
        again, reached = {name: value for name, value in options.items() if name == "bonus"}, []
        with mock.patch.object(Recorder, "poll", stop_at_next_point):
            run = covey.train(env, steps=total, seed=1, out=broken, quiet=True, **options)
            while run.summary["stop_reason"] == "interrupted":
                reached.append(run.summary["steps"])
                run = covey.resume(broken, quiet=True, **again)
        require_orderly_logs(broken)
        assert outcome(broken) == outcome(unbroken)
        return reached


def stop_by_signals(method: str, recurrent: bool, count: int) -> list[int]:
    """Ctrl-C or SIGTERM to the command, with two workers. Returns the steps at which it stopped."""
    rng = random.Random(f"{method} {recurrent}")
    flags = ("train", "CartPole-v1", "--method", method, "--workers", 2, "--seed", 1)
    flags += ("--set", f"recurrent={str(recurrent).lower()}", "--set", "checkpoint_every=0.2")
    flags += ("--set", "follow_budget=[]")  # since the budget is named only after the last stop
    with tempfile.TemporaryDirectory() as parent:
        broken, unbroken = Path(parent, "broken"), Path(parent, "unbroken")
        command, reached = (*flags, "--steps", 10**9, "--out", broken), []
        for _ in range(count):
            with LiveRun(broken, *command) as run:
                run.wait_for_progress()
                time.sleep(rng.uniform(0, 0.3))
                number = rng.choice([signal.SIGINT, signal.SIGTERM])
                os.killpg(run.process.pid, number)
                assert "covey resume" in run.finish(status=128 + number)
            reached.append(saved_step(broken))
            command = ("resume", broken)
        total = ("--steps", reached[-1] + 2000)
        for command in (("resume", broken), (*flags, "--out", unbroken)):
            with LiveRun(broken, *command, *total) as run:
                run.finish()
        require_orderly_logs(broken)
        assert outcome(broken) == outcome(unbroken)
        return reached
