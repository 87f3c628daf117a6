"""What a run chooses for its task, and says that it chose."""

import os
import re
import tomllib
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gauntlet.envs import cliff_walking
from gymnasium.spaces import Box
from support.envs import Cart, Counter, Faulty, Lamp, Noise
from tasks import Recall

import covey
from covey.config.resolve import resolve
from covey.utils.system import usable_cores

pytestmark = pytest.mark.surveys

WIDE = (0, 1, 0, 1)


def chosen(env, **given):
    return resolve(env, {}, given).values()


def cart(**options):
    return partial(Cart, **options)


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        (cart(falls=True), {"method": "ppo", "novelty": 0, "memory_traces": False}),
        (cart(joints=1), {"method": "ppo", "noise_color": 0, "novelty": 0, "gamma": 0.99}),
        (cart(pays="never"), {"method": "ppo", "noise_color": 0, "novelty": 10}),
        (cart(joints=1, pays="never"), {"method": "sac", "noise_color": 1, "novelty": 10}),
        ("MountainCarContinuous-v0", {"method": "ppo", "novelty": 10}),
        (cliff_walking, {"method": "ppo", "novelty": 10}),
        (cart(joints=1, limit=1000), {"gamma": 0.995}),
        (cart(joints=1, limit=40), {"gamma": 0.938}),
        (cart(joints=1, shows=WIDE), {"method": "sac", "critics": 1, "noise_color": 1}),
        (cart(joints=3, shows=WIDE), {"method": "sac", "noise_color": 0}),
        (cart(joints=3, shows=WIDE, falls=True), {"method": "ppo", "noise_color": 0}),
        (cart(joints=3, pays="never", limit=20), {"noise_color": 1}),
        (cart(joints=2, shows=WIDE, pays="speed", limit=1000), {"method": "ppo", "gamma": 0.999}),
        (cart(shows=[0]), {"memory_traces": True}),
        (partial(Recall, 100), {"memory_traces": True}),
    ],
)
def test_the_defaults_follow_from_random_play(env, expected):
    values = chosen(env)
    assert {name: values[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("method", "color"), [("q", 1), ("sarsa", 1), ("dueling", 1), ("dqn", 1), ("pgq", 0)]
)
def test_a_search_has_colored_noise_unless_it_would_bias_a_policy_gradient(method, color):
    assert chosen(cliff_walking, method=method)["noise_color"] == color


@pytest.mark.parametrize(("joints", "method"), [(0, "dqn"), (1, "sac")])
def test_a_slow_simulator_gets_every_core_and_replay(joints, method, monkeypatch):
    monkeypatch.setattr("covey.envs.survey._MOST_SECONDS", 0.1)
    slow, quick = chosen(cart(joints=joints, seconds=0.002)), chosen(cart(joints=joints))
    assert (slow["method"], slow["workers"], quick["workers"]) == (method, usable_cores(), 1)
    assert slow["replay_ratio"] > chosen(cart(joints=joints), method=method)["replay_ratio"]


def test_a_name_changes_nothing():
    gym.register("Stranger-v7", "gymnasium.envs.classic_control:PendulumEnv", max_episode_steps=200)
    assert chosen("Stranger-v7", seed=1) == chosen("Pendulum-v1", seed=1)


@pytest.mark.parametrize("method", ["a3c", "trpo", "sac", "qprop"])
def test_a_named_method_gets_the_same_care(method):
    values = chosen(cart(joints=1, shows=[0], pays="never"), method=method)
    assert (values["method"], values["memory_traces"], values["novelty"]) == (method, True, 10)
    assert values["patience"] > 0


@pytest.mark.parametrize(
    "given", [{"epochs": 2}, {"recurrent": True}, {"sync": "central"}, {"separate_critic": False}]
)
def test_the_method_is_one_that_takes_what_was_given(given):
    assert chosen(cart(joints=3, shows=WIDE), **given)["method"] == "ppo"


def test_what_is_given_wins_and_no_reason_is_printed_for_it():
    config = resolve(cart(shows=[0], pays="never"), {}, {"novelty": 0.25, "recurrent": True})
    assert (config.values()["novelty"], config.values()["memory_traces"]) == (0.25, False)
    assert "novelty" not in "".join(config.notes)


def test_a_published_preset_is_kept_to_the_letter():
    values = chosen(cart(joints=1, shows=[0]), method="sac", preset="paper")
    names = ("memory_traces", "noise_color", "critics", "n_step", "policy_delay", "patience")
    assert [values.get(name) for name in names] == [False, 0, 2, 1, 1, None]


@pytest.mark.parametrize("given", [{"steps": 10}, {"time": 5}, {"patience": 0}])
def test_a_budget_replaces_the_open_one(given):
    assert not chosen(Cart, **given).get("patience")
    assert chosen(Cart, **given).get("time") == given.get("time")
    assert chosen(Cart, **given).keys() & {"steps", "time"}


def test_the_open_budget_ends_within_ten_minutes_but_images_keep_a_fixed_one():
    assert (chosen(Cart).get("steps"), chosen(Cart)["time"] < 600) == (None, True)
    assert (chosen(Lamp).get("time"), chosen(Lamp)["steps"]) == (None, 2_000_000)


def test_each_choice_is_printed_with_its_reason_and_then_pinned(capfd):
    covey.train(cart(shows=[0], pays="never"), steps=1, out="first")
    printed = dict(re.findall(r"(?m)^  (\w+)=\S+: (\w.*)\.$", capfd.readouterr().err))
    assert {"method", "memory_traces", "novelty"} <= printed.keys()
    assert "past observations" in printed["memory_traces"]

    covey.train(cart(shows=[0], falls=True, limit=999), config="first/config.toml", out="second")
    assert "So covey chose" not in capfd.readouterr().err
    first, second = (
        tomllib.loads(Path(run, "config.toml").read_text()) for run in ("first", "second")
    )
    assert first == second


@pytest.mark.parametrize(
    ("space", "is_convolved"),
    [
        (Box(0, 1, (10, 10, 4), bool), True),
        (Box(0, 1, (3, 6, 7)), True),
        (Box(0, 1, (3, 3, 2)), False),
        (Box(0, 255, (7, 7, 3), np.uint8), False),  # codes, of which a sum means nothing
    ],
)
def test_planes_of_cells_are_convolved(space, is_convolved):
    policy = resolve(lambda: Noise(space, Counter.action_space), {}, {}).spec.policy.build()
    assert any(weight.ndim == 4 for weight in policy.parameters()) == is_convolved


@pytest.mark.parametrize("fault", ["raise", "nan-reward", "nan-observation"])
def test_a_failure_in_the_survey_is_left_for_training_to_deal_with(fault):
    assert "In 49 random steps" in "".join(resolve(Faulty, {"fault": fault}, {}).notes)


class Telltale(Counter):
    def step(self, action):
        Path("stepped-in").write_text(f"{os.getpid()}")
        return super().step(action)


def test_with_no_survey_no_step_is_taken_and_the_budget_is_fixed():
    assert chosen(Telltale, survey="false")["steps"]
    assert not Path("stepped-in").exists()


def test_a_wide_vector_is_given_more_patience():
    wide = resolve("CartPole-v1", {"num_envs": 512}, {})
    assert wide.run.patience > 4 * chosen("CartPole-v1")["patience"]


@pytest.mark.slow
def test_whoever_asks_for_workers_has_no_step_taken_in_their_own_process():
    assert "So covey chose" in "".join(resolve(Telltale, {}, {"workers": 2}).notes)
    assert Path("stepped-in").read_text() != str(os.getpid())
    assert chosen(partial(Faulty, "crash"), workers=2)["method"] == "ppo"


@pytest.mark.parametrize("workers", [8, 16])
def test_many_racing_workers_share_out_the_rollouts_and_steps_of_four(workers):
    def in_all(workers):
        values = chosen("PongDeterministic-v4", workers=workers)
        samples = values["envs_per_worker"] * values["rollout_steps"]
        return {
            "samples in flight": workers * samples,
            "Muon's pace": values["lr"] * values["muon_lr_ratio"] / samples,
            "samples in its momentum": samples / (1 - values["muon_momentum"]),
        }

    assert in_all(workers) == pytest.approx(in_all(4), rel=0.01)
