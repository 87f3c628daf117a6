"""With no budget given, a run lasts while its score rises, and says so if that never did."""

import math

import numpy as np
import pytest
from faults.stops import stop_at_steps
from support.commands import read_metrics
from support.envs import Counter, Cue
from support.marks import thorough
from support.methods import build_method

import covey
from covey.methods.plateau import Plateau
from covey.runtime.sync import AsynchronousSync

PATIENCE = 1000


def end_of(score_at, episodes=2):
    """The step at which the rate would start to fall, within a hundred times the patience."""
    plateau = Plateau(PATIENCE, AsynchronousSync())
    for step in range(20, 100 * PATIENCE, 20):
        plateau.follow([score_at(step) for _ in range(episodes)], step)
        if plateau.end < math.inf:
            assert plateau.end == pytest.approx(step / 0.75)
            return step
    return math.inf


def test_a_rising_score_is_never_cut_short_even_under_noise():
    noise = np.random.default_rng(0)
    assert end_of(lambda step: step + 100 * noise.normal()) == math.inf


def test_it_waits_its_patience_after_a_quick_rise_and_longer_after_a_slow_one():
    assert PATIENCE < end_of(lambda step: min(step, 300)) <= 1.7 * PATIENCE
    assert 16_000 < end_of(lambda step: min(step, 10_000)) < 21_000


def test_a_creep_that_is_nothing_beside_the_rise_counts_as_flat():
    assert end_of(lambda step: min(step, 300) + step / 1e4) <= 1.7 * PATIENCE


@pytest.mark.parametrize("episodes", [0, 2])
def test_it_searches_for_longer_while_nothing_has_been_found(episodes):
    assert end_of(lambda _: 0, episodes) == 4 * PATIENCE
    if episodes:
        assert end_of(lambda step: float(step > 3.5 * PATIENCE)) > 5 * PATIENCE


def test_the_rate_holds_until_the_end_is_known_and_then_falls():
    method, _ = build_method(Counter, patience=PATIENCE, time=60)
    assert method.lr_scale(10**7) == pytest.approx(0.4)
    method.budget.steps = 10**7
    rates = [method.lr_scale(round(share * 10**7)) for share in (0.75, 0.875, 1)]
    assert rates == pytest.approx([0.4, 0.2, 0.02])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "sync"),
    [("ppo", "local"), ("ppo", "lockstep"), thorough("a3c", "server")],
)
def test_a_run_winds_down_once_it_has_learned(method, sync):
    settings = {"patience": PATIENCE, "sync": sync, "envs_per_worker": 2, "rollout_steps": 16}
    settings["workers"] = 1 if sync == "local" else 2
    run = covey.train(Cue, method=method, settings=settings, seed=1, quiet=True)
    assert (run.summary["stop_reason"], run.summary["restarts"]) == ("flat", 0)
    assert PATIENCE / 0.75 <= run.summary["steps"] < 20 * PATIENCE
    assert covey.evaluate(run.agent).mean == 1
    first, *_, last = read_metrics(run.path)
    assert last["lr"] < 0.25 * first["lr"]


@pytest.mark.slow
@pytest.mark.surveys
def test_a_flat_run_stays_as_it_is_until_it_gets_a_new_limit():
    settings = {"patience": 200, "envs_per_worker": 2, "rollout_steps": 8}
    first = covey.train(Counter, settings=settings, seed=1, out="run", quiet=True).summary
    assert covey.resume("run", env=Counter, quiet=True).summary["steps"] == first["steps"]
    longer = covey.resume("run", env=Counter, settings={"patience": 300}, quiet=True).summary
    assert (longer["stop_reason"], longer["steps"] > first["steps"] + 300) == ("flat", True)
    fixed = covey.resume("run", env=Counter, steps=2 * longer["steps"], quiet=True).summary
    assert (fixed["stop_reason"], fixed["steps"]) == ("steps", 2 * longer["steps"])


@pytest.mark.slow
def test_noise_memory_and_the_watch_for_a_plateau_resume_to_the_same_bits():
    settings = {"noise_color": 1, "novelty": 1, "memory_traces": True, "patience": 10_000}
    settings |= {"envs_per_worker": 2, "rollout_steps": 8}
    assert stop_at_steps("CartPole-v1", [48, 300], 480, method="ppo", settings=settings)[0] == 48
