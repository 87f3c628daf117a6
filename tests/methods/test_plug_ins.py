"""A user's encoder, bonus and method."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from support.commands import EXAMPLES, covey_command, read_episodes, read_metrics
from support.envs import Counter, Cue
from support.marks import thorough
from support.methods import PLAIN, all_arrays, build_method, first_gradient
from torch import nn
from torch.testing import assert_close

import covey
from covey import InputError, ops

BRIEF = {"steps": 1, "seed": 1, "quiet": True}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "least"),
    [thorough("environment", -3), ("encoder", 150), ("curiosity", 1), ("method", 150)],
)
def test_each_example_runs_and_learns(example, least, capsys, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda _: 1)  # the seed
    runpy.run_path(str(EXAMPLES / f"{example}.py"), run_name="__main__")
    assert float(capsys.readouterr().out) >= least


@pytest.mark.slow
def test_an_encoder_is_built_from_and_fed_a_flat_dictionary_with_channels_first():
    space = Dict(
        camera=Box(0, 255, (40, 60, 3), np.uint8),
        inner=Tuple([Discrete(3), Box(0, 9, (7, 5, 3), np.uint8), Box(0, 1, (2, 4))]),
    )
    shapes = {"camera": (3, 40, 60), "inner.0": (3,), "inner.1": (3, 7, 5), "inner.2": (2, 4)}

    class Spy(nn.Module):
        def __init__(self, observation_space, width):
            super().__init__()
            assert observation_space["camera"] == Box(0, 255, (3, 40, 60), np.uint8)
            assert observation_space["inner.1"].shape == (3, 7, 5)
            self.features_dim = width
            self.layers = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width))
            self.frozen = nn.Parameter(torch.ones(2, 2), requires_grad=False)

        def forward(self, fields):
            assert {name: field.shape[1:] for name, field in fields.items()} == shapes
            assert all(
                value.dtype == torch.float32 and value.is_contiguous() for value in fields.values()
            )
            return self.layers(fields["inner.0"])

    def env():
        return Cue(space, lambda _: space.sample())

    settings = {"encoder_args": {"width": 5}, "envs_per_worker": 2, "rollout_steps": 4}
    run = covey.train(env, encoder=Spy, settings=settings, **BRIEF)
    assert run.agent.act(space.sample()) in Cue.action_space
    with pytest.raises(InputError, match=r"Python object <Spy>.*--encoder"):
        covey.load(run.path)


@pytest.mark.slow
def test_plug_ins_in_files_reach_workers_and_a_bare_model_file_imports_none(tmp_path):
    for name in ("encoder", "method"):
        text = (EXAMPLES / f"{name}.py").read_text()
        Path(f"my_{name}.py").write_text(f"{text}\nopen('imported', 'w').close()\n")
    flags = ["--encoder", "my_encoder.py:Residual", "--set", "encoder_args={width=7}"]
    flags += ["--method", "my_method.py:WeightedRegression", "--set", "temperature=2"]
    flags += ["--workers", 2, "--steps", 1000, "--set", "eval_every=500", "--out", "run"]
    done = covey_command("train", "CartPole-v1", *flags)
    assert done.returncode == 0, done.stderr
    again = covey.train(config="run/config.toml", workers=1, settings={"eval_every": None}, **BRIEF)
    assert "temperature = 2.0" in (again.path / "config.toml").read_text()
    policy = covey.load("run")._model.policy
    assert (type(policy.encoder.module).__name__, policy.encoder.features_dim) == ("Residual", 7)
    assert read_metrics(Path("run"))[-1].keys() & {"policy_loss", "kl"} == {"policy_loss"}

    assert Path("imported").exists()
    Path("imported").unlink()
    file = shutil.copy("run/agent.safetensors", tmp_path)
    with pytest.raises(InputError, match=r"never imports code.*--encoder"):
        covey.load(file)
    assert not Path("imported").exists()
    assert covey_command("eval", file, "--encoder", "my_encoder.py:Residual").returncode == 0


class Toll:
    def reward(self, rollout):
        return rollout.next_observations["obs"][..., 0] - 5


def test_a_bonus_is_added_to_the_reward_that_is_learned_and_not_to_the_score():
    with_bonus, collect = build_method(Counter, **PLAIN, bonus=Toll(), bonus_weight=2)
    by_hand, _ = build_method(Counter, **PLAIN)
    rollout = collect()
    assert with_bonus.update(rollout, 0)["bonus"] == -6
    rollout.rewards.add_(torch.tensor([[-8], [-6], [-4]]))  # the last from the final observation
    by_hand.update(rollout, 0)
    assert_close(first_gradient(with_bonus), first_gradient(by_hand))

    run = covey.train(Counter, bonus=Toll, **BRIEF | {"steps": 64})
    assert {row["return"] for row in read_episodes(run.path)} == {"6.0"}
    assert read_metrics(run.path)[-1]["bonus"] < 0


def test_curiosity_fades_as_its_models_learn():
    bonus = f"{EXAMPLES / 'curiosity.py'}:Curiosity"
    method, collect = build_method("FrozenLake-v1", bonus=bonus, lr=1e-9, bonus_lr=0.01)
    bonuses = [method.update(collect(), 0)["bonus"] for _ in range(60)]
    assert bonuses[-1] < 0.8 * bonuses[0]
    assert "bonus.weights" in all_arrays(method)


class Greedy(covey.Method):
    class Head(nn.Module):
        def __init__(self, features_dim, action_space):
            super().__init__()
            self.scores = nn.Parameter(torch.arange(float(action_space.n)))

        def forward(self, features, mask):
            return ops.Categorical(self.scores.expand(*features.shape[:-1], -1)).masked(mask)

    def learn(self, rollout, step):
        return {}


def test_a_method_may_bring_a_head_which_loading_then_needs():
    run = covey.train(Counter, method=Greedy, **BRIEF)
    assert run.agent.act([0.0]) == covey.load(run.path, method=Greedy).act([0.0]) == 1
    with pytest.raises(InputError, match="--method"):
        covey.load(run.path / "agent.safetensors")


def test_a_rollout_is_built_from_the_manuals_fields_and_a_method_learns_from_it():
    method, collect = build_method(lambda: Counter(2), **PLAIN)
    from_the_table, _ = build_method(lambda: Counter(2), **PLAIN)
    real = collect()
    names = [
        "observations",
        "next_observations",
        "actions",
        "log_probs",
        "rewards",
        "terminated",
        "truncated",
    ]
    built = covey.Rollout(**{name: getattr(real, name) for name in names})
    assert built.ended.any()
    assert from_the_table.update(built, 0) == method.update(real, 0)
    with pytest.raises(TypeError, match="log_probs"):
        covey.Rollout(**{name: getattr(real, name) for name in names if name != "log_probs"})


class Forgetful(covey.Method):
    """It unrolls thrice, and never calls `observe`."""

    def learn(self, rollout, step):
        for _ in range(3):
            self.unroll(rollout)
        return {}


class Careful(Forgetful):
    def learn(self, rollout, step):
        self.observe(rollout)
        return super().learn(rollout, step)


@pytest.mark.parametrize("kind", [Forgetful, Careful])
def test_a_rollout_joins_the_statistics_once_whatever_learn_calls(kind):
    method, collect = build_method(Counter, method=kind)
    method.update(rollout := collect(), 0)
    arrays = all_arrays(method)
    assert arrays["inputs.0.moments.count"] == arrays["critic.scale.peak.count"] == rollout.steps


class WrongSize(nn.Identity):
    features_dim = 9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": nn.Identity}, "with a features_dim"),
        ({"encoder": WrongSize}, r"returned the shape \(2, 1\)"),
        ({"encoder": nn.Linear}, "could not be built"),
        ({"encoder": f"{EXAMPLES / 'encoder.py'}:Residul"}, "Did you mean 'Residual'"),
        ({"bonus": object}, r"needs a method reward\(rollout\)"),
        ({"method": Toll}, "must be a subclass of covey.Method"),
    ],
)
def test_a_plug_in_that_cannot_work_is_refused_before_starting(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        covey.train(Counter, **options)
    assert not list(tmp_path.iterdir())
