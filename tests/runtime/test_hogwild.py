"""Real worker processes."""

import os
import signal
import subprocess
import sys
from collections import Counter

import psutil
import pytest
import torch
from support.commands import COVEY, ENVS, read_episodes, read_metrics, read_summary, wait_until
from support.envs import Awkward, Cue, Faulty, Witness
from support.methods import all_arrays, build_method

import covey
from covey.runs.resolve import resolve
from covey.runtime.hogwild import run_hogwild
from covey.runtime.sync import AsynchronousSync

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


class Tape:
    def __init__(self):
        self.reports = []
        self.record = self.reports.append

    def poll(self):
        return False


@pytest.mark.parametrize("shared", [True, False])
def test_workers_update_the_same_weights_and_share_statistics_if_asked(shared, tmp_path):
    settings = {"workers": 2, "envs_per_worker": 1, "steps": 3200, "shared_optimizer": shared}
    job = resolve(
        Witness, {"folder": str(tmp_path)}, settings | {"rollout_steps": 16, "method": "a3c"}
    ).job()
    method, tape = job.build_method(AsynchronousSync()), Tape()
    first_weights = all_arrays(method)["weights"].clone()
    run_hogwild(job, method, tape)

    assert {report.worker for report in tape.reports} == {0, 1}
    assert 3200 <= sum(report.steps for report in tape.reports) < 3200 + 2 * 16
    assert not torch.equal(all_arrays(method)["weights"], first_weights)
    # A race may lose the odd write, but the counts must exceed what either worker did alone.
    most_by_one = max(Counter(report.worker for report in tape.reports).values())
    updates = all_arrays(method)["adam.count"].item()
    assert most_by_one < updates <= len(tape.reports) if shared else updates == 0
    assert method.network.critic.returns.count.item() > 16 * most_by_one

    pids, threads = zip(*(f.read_text().split() for f in tmp_path.glob("witness-*")), strict=True)
    assert len({*pids, str(os.getpid())}) == 3
    assert threads == ("1", "1")


def test_one_worker_process_computes_the_same_bits_as_local():
    runs = [
        covey.train(
            "Pendulum-v1", method="a3c", steps=3000, workers=1, seed=4, sync=sync, quiet=True
        )
        for sync in ("local", "hogwild")
    ]
    local, hogwild = ((run.path / "agent.safetensors") for run in runs)
    observation = [0.6, 0.8, 1.0]
    assert covey.load(local).value(observation) == covey.load(hogwild).value(observation)
    untrained, _ = build_method("Pendulum-v1", seed=4)
    first_value = untrained.policy({"obs": torch.tensor([[observation]])}).values.item()
    assert covey.load(local).value(observation) != first_value


def test_two_workers_learn_a_lambda():
    run = covey.train(lambda: Cue(), method="a3c", workers=2, target_score=1, seed=1, quiet=True)
    assert (run.summary["stop_reason"], run.summary["score"]) == ("target", 1)
    assert covey.evaluate(run.agent, 20).mean == 1


def test_an_environment_may_print_and_hold_what_cannot_be_pickled():
    run = covey.train(Awkward, workers=2, steps=2000, quiet=True)
    steps = [int(episode["step"]) for episode in read_episodes(run.path)]
    assert steps == sorted(steps)
    assert 2000 <= run.summary["steps"] == read_metrics(run.path)[-1]["step"]


def test_a_script_needs_no_main_guard_and_may_register_ids_and_use_pytorch_first(tmp_path):
    (tmp_path / "script.py").write_text(
        "import covey, gymnasium, torch\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "print('script ran')\n"
        "torch.randn(500, 500) @ torch.randn(500, 500)\n"
        "class Mine(CartPoleEnv): pass\n"
        "gymnasium.register('Mine-v0', Mine)\n"
        "print(covey.train('Mine-v0', workers=2, steps=1000).summary['stop_reason'])\n"
    )
    done = subprocess.run(
        [sys.executable, "script.py"], capture_output=True, text=True, timeout=120
    )
    assert done.stdout.splitlines() == ["script ran", "steps"], done.stderr


@pytest.mark.parametrize(
    ("workers", "fault", "message"),
    [
        (1, "raise", r'(?s)envs.py", line \d+, in step.*ZeroDivisionError: the reactor melted'),
        (2, "raise", r'(?s)Worker 1 failed.*envs.py", line \d+, in step.*the reactor melted'),
        (2, "exit", "Worker 1 exited with status 0 before its work was done"),
    ],
)
def test_a_failed_worker_ends_the_run_and_the_agent_is_kept(workers, fault, message, tmp_path):
    with pytest.raises(covey.RunFailed, match=message):
        covey.train(
            Faulty,
            env_args={"fault": fault, "only": workers - 1},
            workers=workers,
            envs_per_worker=1,
            time="1h",
            out="run",
            quiet=True,
        )
    assert read_summary(tmp_path / "run")["stop_reason"] == "failed"
    assert covey.load("run").act([0.0]) in (0, 1)
    assert not psutil.Process().children()


@pytest.fixture
def start_training(tmp_path):
    """Starts the command in a process group of its own, as a shell does."""
    started = []

    def start(*flags, env="CartPole-v1"):
        command = [*COVEY, "train", env, "--time", "1h", "--out", "run", *flags]
        process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, process_group=0)
        started.append(process)
        metrics = tmp_path / "run" / "metrics.jsonl"
        wait_until(lambda: process.poll() is not None or (metrics.exists() and metrics.read_text()))
        return process, [] if process.returncode else psutil.Process(process.pid).children()

    yield start
    for process in started:
        process.kill()
        process.communicate()


def have_ended(processes):
    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return all(map(has_ended, processes))


@posix_only
@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_leaves_a_usable_agent(start_training, workers, number, status, tmp_path):
    process, children = start_training("--workers", str(workers))
    assert covey.load("run").act([0, 0, 0, 0]) in (0, 1)  # even while it trains
    os.killpg(process.pid, number)
    _, errors = process.communicate(timeout=60)
    assert process.returncode == status
    assert "covey eval run" in errors
    assert "Traceback" not in errors
    summary = read_summary(tmp_path / "run")
    assert summary["stop_reason"] == "interrupted"
    assert f"{summary['steps']:,} steps" in repr(covey.load("run"))
    assert have_ended(children)


@posix_only
def test_a_killed_worker_is_named_and_ends_the_run(start_training):
    process, children = start_training("--workers", "2")
    children[0].kill()
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert "was ended by signal 9" in errors
    assert have_ended(children)


@posix_only
def test_a_crash_in_native_code_shows_the_users_line(start_training):
    flags = ["--workers", "2", "--env-arg", "fault=crash"]
    process, _ = start_training(*flags, env=f"{ENVS}:Faulty")
    _, errors = process.communicate(timeout=60)
    assert process.returncode == 1
    assert f'{ENVS}", line' in errors


def test_workers_end_when_the_supervisor_is_killed(start_training):
    process, children = start_training("--workers", "2")
    assert len(children) >= 2
    process.kill()
    wait_until(lambda: have_ended(children), seconds=10)
