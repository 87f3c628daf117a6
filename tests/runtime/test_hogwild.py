"""Real worker processes."""

import math
import os
import subprocess
import sys
from collections import Counter

import pytest
import torch
from support.commands import read_episodes, read_metrics
from support.envs import Awkward, Cue, Witness
from support.marks import thorough
from support.methods import all_arrays, build_method

import covey
from covey.config.resolve import resolve
from covey.runtime.job import Report, Start
from covey.runtime.modes.hogwild import RacingSync, run_hogwild
from covey.runtime.process.counters import Counters
from covey.runtime.sync import AsynchronousSync

pytestmark = pytest.mark.slow


class Tape:
    """A monitor that keeps the reports, and never stops a run or takes a checkpoint."""

    first_step, expects_to_stop = 0, False

    def __init__(self):
        self.reports, self.env_attrs = [], {}

    def start_of(self, worker, again):
        return Start(worker, 1, {}, None)

    def record(self, message):
        self.reports += [message] * isinstance(message, Report)

    def poll(self):
        return False

    def seconds_to_checkpoint(self):
        return math.inf


@pytest.mark.parametrize("shared", [True, thorough(False)])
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
    assert method.network.critic.scale.returns.count.item() > 16 * most_by_one

    pids, threads = zip(*(f.read_text().split() for f in tmp_path.glob("witness-*")), strict=True)
    assert len({*pids, str(os.getpid())}) == 3
    assert threads == ("1", "1")


def test_staleness_counts_the_updates_between_a_gradients_weights_and_its_step():
    job = resolve(Cue, {}, {"method": "a3c", "workers": 2}).job()
    counters = Counters(updates=2)
    slow, quick = (job.build_method(RacingSync(n, counters)).optimizer for n in range(2))

    def staleness(optimizer):
        gradient = torch.zeros_like(optimizer.members[""].weights)
        return optimizer.step([gradient], 1.0)["staleness"]

    slow.pull()
    for _ in range(3):
        quick.pull()
        assert staleness(quick) == 0
    assert staleness(slow) == 3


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
