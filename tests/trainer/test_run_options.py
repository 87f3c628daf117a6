"""eval_every, log_info, init_from, seeds, and notebooks."""

import csv
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from faults.live_run import outcome
from jupyter_client.manager import KernelManager
from support.commands import covey_command, read_episodes, read_metrics, read_summary
from support.envs import Counter
from support.marks import posix_only
from support.methods import build_method

import covey
from covey import InputError
from covey.storage.config_file import ConfigFile


@pytest.mark.slow
def test_eval_every_records_what_evaluating_each_snapshot_gives():
    settings = {"eval_every": 2000, "snapshot_every": 2000, "eval_episodes": 2}
    run = covey.train("CartPole-v1", steps=6000, seed=1, settings=settings, quiet=True)
    with (run.path / "evaluations.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [int(row["step"]) // 2000 for row in rows] == [1, 2, 3]
    for row in rows:
        snapshot = covey.load(run.path / "snapshots" / f"agent-{row['step']}.safetensors")
        assert float(row["mean"]) == covey.evaluate(snapshot, 2).mean
    logged = [row["eval_score"] for row in read_metrics(run.path) if "eval_score" in row]
    assert logged == [float(row["mean"]) for row in rows]
    assert not psutil.Process().children()


@pytest.mark.slow
def test_the_evaluator_has_an_index_of_its_own_and_its_failure_is_reported():
    def env(env_index):
        assert env_index < 3, f"copy {env_index}"
        return Counter()

    settings = {"eval_every": 1, "max_failures": 2}
    with pytest.raises(covey.RunFailed, match=r"(?s)The evaluator failed.*copy 3"):
        covey.train(env, envs_per_worker=3, steps=1, settings=settings, out="run")
    assert covey.load("run").act([0.0]) in (0, 1)


def test_log_info_records_numbers_and_keeps_text_as_text():
    class Chatty(Counter):
        def step(self, action):
            *outcome, _ = super().step(action)
            info = {"is_success": np.True_, "gap": np.float32([-0.5]), "why": '=1+1,\n"x"'}
            return *outcome, info

    fields = ["is_success", "gap", "why", "absent"]
    run = covey.train(Chatty, steps=48, settings={"log_info": fields}, quiet=True)
    row = read_episodes(run.path)[0]
    assert list(row.items())[-4:] == list(
        zip(fields, ["1", "-0.5", '\'=1+1, "x"', ""], strict=True)
    )
    assert read_metrics(run.path)[-1]["info/is_success"] == 1


def test_init_from_starts_with_the_agent_its_method_and_its_network():
    settings = {"hidden_sizes": [9], "max_repeat": 3, "recurrent": True}
    first = covey.train(
        "Pendulum-v1", method="a3c-repeat", steps=3000, settings=settings, quiet=True
    )
    still = {"rollout_steps": 1, "lr": 1e-12}
    second = covey.train("Pendulum-v1", init_from=first.path, steps=1, settings=still, quiet=True)
    assert (second.summary["method"], second.summary["steps"]) == ("a3c-repeat", 16)
    observation = [0.6, 0.8, 1.0]
    assert second.agent.value(observation) == pytest.approx(
        first.agent.value(observation), rel=0.02
    )
    assert covey.train(config=second.path / "config.toml", quiet=True).summary["steps"] == 16


@pytest.mark.parametrize("method", ["a3c", "ppo"])
def test_init_from_keeps_what_the_agent_knew(method, cartpole_run):
    options = {"method": method, "settings": {"separate_critic": False, "snapshot_every": 1000}}
    run = covey.train("CartPole-v1", init_from=cartpole_run.path, steps=20_000, seed=1, **options)
    rates = [row["lr"] for row in read_metrics(run.path)]
    assert max(rates) <= 0.25 * ConfigFile.read(run.path / "config.toml").settings["lr"]
    assert min(float(row["return"]) for row in read_episodes(run.path)[-20:]) > 100
    assert covey.evaluate(run.agent, 3).mean >= 0.9 * covey.evaluate(cartpole_run.agent, 3).mean


@pytest.mark.parametrize(("first", "then"), [("a3c", "trpo"), ("ppo", "cem"), ("trpo", "a3c")])
def test_init_from_goes_between_methods_with_and_without_a_separate_critic(first, then):
    run = covey.train("CartPole-v1", method=first, steps=2048, seed=1, quiet=True)
    method, collect = build_method("CartPole-v1", method=then, init_from=str(run.path))
    seen, saved = collect().observations, run.agent._model.policy
    assert torch.equal(method.policy.distribution(seen).logits, saved.distribution(seen).logits)
    if then != "cem":
        assert torch.equal(method.policy(seen).values, saved(seen).values)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "dqn"}, "another network than the a3c agent.*Leave --method"),
        ({"method": "a3c-lstm"}, "another network than the a3c agent.*Leave --method"),
        ({"settings": {"hidden_sizes": [3]}}, "differs.*in hidden_sizes"),
    ],
)
def test_init_from_blames_only_what_the_user_gave(options, message, cartpole_run):
    with pytest.raises(InputError, match=message):
        covey.train("CartPole-v1", init_from=cartpole_run.path, **options)


def test_resume_finishes_every_seed_of_a_set(capfd):
    def press_ctrl_c_in_seed_2(row):
        if Path("all/seed-2").exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        covey.train_seeds(
            "CartPole-v1", "1-3", steps=2000, lr=0.002, out="all", callback=press_ctrl_c_in_seed_2
        )
    with pytest.raises(InputError, match=r"covey resume all$"):
        covey.train("CartPole-v1", out="all/seed-2")
    runs = covey.resume("all", quiet=True)
    assert [(run.summary["seed"], run.summary["steps"]) for run in runs] == [
        (n, 2000) for n in (1, 2, 3)
    ]
    alone = covey.train("CartPole-v1", seed=3, steps=2000, lr=0.002, quiet=True)
    assert outcome(runs[2].path) == outcome(alone.path)


def test_a_refused_set_of_seeds_leaves_nothing():
    with pytest.raises(InputError, match="lr must be"):
        covey.train_seeds(Counter, "1-2", lr=-1)
    assert not list(Path().iterdir())


def test_another_method_on_other_workers_can_take_an_agent_over(cartpole_run):
    model = cartpole_run.path / "agent.safetensors"
    run = covey.train("CartPole-v1", method="ppo", workers=2, init_from=model, steps=1, lr=1e-5)
    assert covey.evaluate(run.agent, 3).mean > 200


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [
        ("Acrobot-v1", {}, "Use an environment like CartPole-v1"),
        ("CartPole-v1", {"activation": "relu"}, "differs from that of .* in activation"),
        ("CartPole-v1", {"method": "a3c-sequence"}, "Leave --method and --encoder out"),
        ("CartPole-v1", {"method": "a3c-lstm"}, "Leave --method and --encoder out"),
    ],
)
def test_an_agent_that_does_not_fit_is_refused(env, settings, message, cartpole_run):
    with pytest.raises(InputError, match=message):
        covey.train(env, init_from=cartpole_run.path, settings=settings)


@pytest.mark.slow
def test_seeds_write_a_folder_each():
    done = covey_command("train", "CartPole-v1", "--seeds", "1-2,7", "--steps", 1, "--out", "all")
    assert done.returncode == 0, done.stderr
    seeds = {path.name: read_summary(path)["seed"] for path in Path("all").glob("*/")}
    assert seeds == {"seed-1": 1, "seed-2": 2, "seed-7": 7}
    with pytest.raises(InputError, match="seed-7 already holds a run"):
        covey.train_seeds(Counter, [6, 7], out="all")
    assert not Path("all/seed-6").exists()
    runs = covey.train_seeds(Counter, range(2), steps=1, quiet=True)
    assert [run.path.name for run in runs] == ["seed-0", "seed-1"]
    assert runs[0].path.parent == runs[1].path.parent


@pytest.mark.parametrize("seeds", ["5-1", "1,1", "", "a", "1-99999999999", [], 3, [-1]], ids=str)
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(InputError, match=r"seeds? must be"):
        covey.train_seeds(Counter, seeds)


NOTEBOOK = """
import covey, gymnasium, torch
from gymnasium.envs.classic_control import CartPoleEnv

class Mine(CartPoleEnv):
    pass

class Flat(torch.nn.Flatten):
    features_dim = 4
    def __init__(self, space):
        super().__init__()

gymnasium.register("Mine-v0", Mine, max_episode_steps=9)
rows = []
run = covey.train("Mine-v0", encoder=Flat, workers=2, steps=500, callback=rows.append)
print(run.summary["stop_reason"], bool(rows), covey.evaluate(run.agent, 1).mean <= 9)
"""


@pytest.mark.slow
@posix_only
@pytest.mark.thorough
def test_a_notebook_trains_its_own_classes_on_worker_processes():
    manager = KernelManager(transport="ipc")
    manager.start_kernel()
    client, printed = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(timeout=60)
        reply = client.execute_interactive(
            NOTEBOOK, timeout=120, output_hook=lambda message: printed.append(message["content"])
        )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    streams = {
        name: "".join(line["text"] for line in printed if line.get("name") == name)
        for name in ("stdout", "stderr")
    }
    assert streams["stdout"] == "steps True True\n"
    assert "Finished" in streams["stderr"]
