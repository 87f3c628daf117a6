"""Environments, workers and weights that go wrong, on real processes."""

import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import torch
from faults.live_run import LiveRun, have_ended, outcome, require_orderly_logs, wait_until
from harness.in_process import at_work
from support.commands import ENVS, read_metrics, read_summary
from support.envs import Counter, Faulty, first_time
from support.marks import posix_only, thorough

import covey
from covey.methods.a3c import A3C
from covey.trainer.monitor import has_finite_weights

pytestmark = pytest.mark.slow

RUN = Path("run")


def train(env, settings=(), **options):
    options = {"method": "a3c", "steps": 640, "seed": 1, "out": RUN, "quiet": True} | options
    return covey.train(env, envs_per_worker=1, settings=dict(settings), **options)


def incidents():
    return (RUN / "incidents.log").read_text()


def live(*flags, env="CartPole-v1"):
    flags = ("--time", "1h", "--out", RUN, "--set", "checkpoint_every=0.2", *flags)
    return LiveRun(RUN, "train", env, "--set", "survey=false", *flags)


@pytest.fixture(autouse=True)
def _leave_no_process():
    yield
    assert not psutil.Process().children()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("raise", "the reactor melted"), ("nan-reward", "reward of nan"), ("nan-observation", "obs")],
)
def test_a_failed_environment_loses_only_its_episode(fault, cause, capfd):
    run = train(Faulty, env_args={"fault": fault, "once": True})
    assert (run.summary["steps"], run.summary["restarts"]) == (640, 1)
    assert (run.summary["episodes"], run.summary["score"]) == (48 // 3 + 590 // 3, 6)
    assert cause in capfd.readouterr().err
    assert re.search(rf"(?s)Environment 0 failed.*Traceback.*{cause}", incidents())


@pytest.mark.parametrize(
    ("method", "workers"), [("a3c", 1), ("a3c", 2), thorough("a2c", 2), thorough("impala", 2)]
)
def test_failures_that_keep_coming_end_the_run_with_the_users_traceback(method, workers):
    message = r'(?s)envs.py", line \d+, in step.*the reactor melted.*gave up.*covey resume run'
    settings = {"eval_every": 10**6} if method == "a2c" else {}
    with pytest.raises(covey.RunFailed, match=message):
        train(Faulty, settings, method=method, workers=workers, steps=10**9)
    assert read_summary(RUN)["stop_reason"] == "failed"
    assert covey.resume(RUN, env=Counter, workers=1, steps=5000).summary["steps"] >= 5000


def test_many_environments_failing_together_count_once():
    run = covey.train(Faulty, method="a3c", envs_per_worker=8, steps=8 * 96, quiet=True)
    assert (run.summary["stop_reason"], run.summary["restarts"]) == ("steps", 8)


def test_a_hung_worker_shows_where_and_restarts_alone():
    with live(
        *("--method", "a3c", "--workers", 2, "--set", "worker_timeout=2"),
        *("--env-arg", "fault=hang", "--env-arg", "once=true"),
        env=f"{ENVS}:Faulty",
    ) as run:
        run.wait_for_progress()
        first = set(run.workers())
        run.wait_until(lambda: len(now := set(run.workers())) == 2 and now != first)
        assert len(first & set(run.workers())) == 1
        run.process.terminate()
        errors = run.finish(status=143)
    assert re.search(r'(?s)envs.py", line \d+ in step.*Worker \d was silent for 2 s', errors)


def test_a_crash_under_lockstep_costs_nothing_but_time(capfd):
    options = {"method": "a2c", "workers": 2}
    run = train(Faulty, env_args={"fault": "crash", "only": 1, "once": True}, **options)
    assert f'{ENVS}", line' in capfd.readouterr().err
    assert "Worker 1 was ended by signal 6" in incidents()
    assert run.summary["restarts"] == 1
    assert outcome(RUN) == outcome(train(Counter, out="unbroken", **options).path)


def test_a_dead_learner_takes_the_run_back_to_its_checkpoint():
    class Dies(covey.Method):
        def learn(self, rollout, step):
            if first_time():
                os._exit(9)
            return {}

    run = train("CartPole-v1", method=Dies, sync="central", workers=1)
    assert "The learner exited with status 9" in incidents()
    assert (run.summary["steps"], run.summary["restarts"]) == (640, 1)
    require_orderly_logs(RUN)


class Spoils(A3C):
    always = False

    def learn(self, rollout, step):
        metrics = super().learn(rollout, step)
        if step == 320 and (self.always or first_time()):
            self.state().common["weights"][0] = torch.nan
        return metrics


def test_weights_that_are_not_finite_are_rolled_back():
    train("CartPole-v1", {"checkpoint_every": 1e-9}, method=Spoils)
    assert "stopped being finite by step 320" in incidents()
    assert outcome(RUN) == outcome(train("CartPole-v1", method=Spoils, out="unbroken").path)


def test_weights_that_change_as_they_are_checked_are_not_taken_for_nan():
    method, _ = at_work("CartPole-v1", hidden_sizes=[256, 256])
    weights, done = method.state().common["weights"], threading.Event()

    def rewrite():
        while not done.is_set():
            weights.neg_()

    with ThreadPoolExecutor() as pool:
        pool.submit(rewrite)
        try:
            assert all(has_finite_weights(method) for _ in range(200))
        finally:
            done.set()


def test_three_failures_from_one_checkpoint_end_the_run(monkeypatch):
    monkeypatch.setattr(Spoils, "always", True)
    with pytest.raises(covey.RunFailed, match=r"(?s)lower lr.*three times from one checkpoint"):
        train("CartPole-v1", method=Spoils)
    assert covey.load(RUN, method=Spoils).act([0, 0, 0, 0]) in (0, 1)


@posix_only
@pytest.mark.parametrize(
    ("flags", "number"),
    [(("--workers", 1), signal.SIGINT), (("--method", "impala", "--workers", 1), signal.SIGTERM)],
)
def test_a_signal_to_every_process_saves_the_run(flags, number):
    with live(*flags, "--set", "eval_every=1000") as run:
        run.wait_for_progress()
        assert covey.load(RUN).act([0, 0, 0, 0]) in (0, 1)  # even while it trains
        everyone = [*run.workers(), run.supervisor]
        for process in everyone:
            process.send_signal(number)
        errors = run.finish(status=128 + number)
    assert "covey resume run" in errors
    assert not (RUN / "incidents.log").exists()
    summary = read_summary(RUN)
    assert summary["stop_reason"] == "interrupted"
    assert list(RUN.glob(f"checkpoints/*-step-{summary['steps']}"))
    assert f"{summary['steps']:,} steps" in repr(covey.load(RUN))
    assert have_ended(everyone)


@posix_only
def test_a_second_signal_does_not_wait_for_a_hung_environment():
    with live("--env-arg", "fault=hang", "--env-arg", "once=true", env=f"{ENVS}:Faulty") as run:
        run.wait_until(Path("it-has-happened").exists)
        for _ in range(2):
            time.sleep(0.5)
            run.process.send_signal(signal.SIGINT)
        run.finish(status=130, seconds=10)
    assert covey.resume(RUN, steps=2000, quiet=True).summary["steps"] >= 2000


@posix_only
@pytest.mark.thorough
def test_time_spent_suspended_is_no_hang():
    with live("--method", "a3c", "--sync", "hogwild", "--set", "worker_timeout=2") as run:
        run.wait_for_progress()
        everyone = [run.supervisor, *run.workers()]
        for act, pause in ((psutil.Process.suspend, 3), (psutil.Process.resume, 1)):
            for process in everyone:
                act(process)
            time.sleep(pause)
        run.wait_for_progress()
    assert not (RUN / "incidents.log").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can promise it")
def test_a_killed_supervisor_takes_stuck_workers_and_their_programs_along():
    with live("--method", "a3c", "--sync", "hogwild", env=f"{ENVS}:Simulator") as run:
        run.wait_until(Path("stuck").exists)
        left = run.supervisor.children(recursive=True)
    assert len(left) == 2
    wait_until(lambda: have_ended(left), seconds=10)


def test_a_gradient_that_is_not_finite_is_dropped_and_counted():
    class Overflows(covey.Method):
        def learn(self, rollout, step):
            return self.optimizer.minimize(self.unroll(rollout)[1].sum() * torch.inf)

    run = train("CartPole-v1", method=Overflows, steps=64)
    assert (run.summary["restarts"], read_metrics(RUN)[-1]["dropped_updates"]) == (0, 1)
