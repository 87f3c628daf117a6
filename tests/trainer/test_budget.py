"""Schedules follow the budget, and a run ends on it."""

import time

import pytest
from support.commands import read_metrics
from support.envs import Counter
from support.marks import thorough
from support.methods import build_method, small_settings
from tasks import Catch

import covey


def rates(steps, *at, env=Catch, **settings):
    method, _ = build_method(env, steps=steps, **settings)
    return [method.settings.lr_scale(step, method.budget) for step in at]


def test_a_long_budget_keeps_learning_and_starts_no_slower():
    usual, long = (rates(n, 1000, 100_000, 1_000_000, n) for n in (2_000_000, 20_000_000))
    assert usual[:2] == long[:2]
    assert long[2] > usual[2] > 0.15
    assert long[3] == usual[3] < 0.05
    assert rates("3M", 2_000_000, env="CartPole-v1", method="ppo", preset="paper")[0] > 0.1


def test_on_images_necs_encoder_comes_to_rest_whatever_the_budget():
    assert rates(20_000_000, 50_000, 100_000, 1_000_000, method="nec") == [0.5, 0.01, 0.01]


def test_a_warm_start_never_learns_faster_than_a_cold_one():
    method, _ = build_method(Catch, steps=20_000_000, method="nec")
    method.budget.is_warm_start = True
    assert [method.lr_scale(step) for step in (90_000, 100_000)] == pytest.approx([0.1, 0.01])


def test_a_short_budget_learns_at_the_usual_rate_until_it_cools():
    assert rates(40_000, 30_000, 35_000) == [*rates(2_000_000, 30_000), 0.5]


def test_a_schedule_that_is_given_holds_whatever_the_budget():
    assert rates(100, 50, schedule_steps=1000) == rates("9M", 50, schedule_steps=1000) == [0.95]


@pytest.mark.parametrize("method", ["q", "dqn", "nec"])
def test_a_short_run_finishes_its_schedules(method):
    settings = {} if method == "q" else {"replay_ratio": 0.5}
    run = covey.train("CartPole-v1", method=method, steps=900, settings=settings, quiet=True)
    first, *rows, last = read_metrics(run.path)
    assert last["lr"] < 0.05 * first["lr"]
    assert last["epsilon"] < 0.06
    assert any("value_loss" in row for row in rows)  # so the replay's warm-up is over


def test_a_short_run_of_a3c_repeat_leaves_its_warm_up():
    run = covey.train("CartPole-v1", method="a3c-repeat", steps=4000, quiet=True)
    assert run.agent._model.policy.actor.allowed == 4


@pytest.mark.slow
def test_a_time_limit_and_a_resumed_budget_move_the_schedule_too(monkeypatch):
    monkeypatch.setattr("covey.trainer.recorder._ROW_SECONDS", 0)
    run = covey.train(Counter, method="a3c", time=1, callback=lambda _: time.sleep(0.01), out="run")
    assert read_metrics(run.path)[-1]["lr"] < 0.2 * 1.5e-3
    rows = len(read_metrics(run.path))
    covey.resume("run", env=Counter, steps=2 * run.summary["steps"] + 4096, quiet=True)
    assert read_metrics(run.path)[rows]["lr"] > 0.4 * 1.5e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "sync", "workers"),
    [
        *((name, "local", 1) for name in ("trpo", "feudal", "sarsa", "a3c-sequence", "cem")),
        ("ppo", "lockstep", 2),
        ("a3c", "hogwild", 2),
        thorough("a3c", "server", 2),
        thorough("impala", "central", 2),
    ],
)
def test_the_last_rollout_is_cut_short(method, sync, workers):
    settings = small_settings(method) | {"rollout_steps": 64, "sync": sync, "workers": workers}
    settings |= {"recurrent": True} if method in ("ppo", "trpo") else {}
    steps = 128 * workers + (2 if method == "feudal" else 76)
    run = covey.train("CartPole-v1", method=method, steps=steps, settings=settings, quiet=True)
    assert (run.summary["steps"], run.summary["restarts"]) == (steps, 0)
