import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Text, Tuple
from support.envs import Aim, Counter, Cue
from support.methods import build_method
from torch.testing import assert_close

import covey

PLAIN = {
    "envs_per_worker": 1,
    "rollout_steps": 3,
    "gamma": 0.5,
    "gae_lambda": 1,
    "hidden_sizes": [],
    "normalize_observations": False,
    "normalize_returns": False,
    "entropy_weight": 0,
    "value_weight": 1,
    "loss_reduction": "sum",
    "optimizer": "adam",
    "max_grad_norm": 1e9,
}


def learn_once(env_args, *, logits=(0.0, 0.0), step=0, **settings):
    """One update of a network with V(s) = s, on rewards 1, 2, 3 and action 0 throughout.

    Returns the gradients of the logits' bias and of the value's bias, and the metrics.
    """
    method, collect = build_method(lambda: Counter(**env_args), **PLAIN | settings)
    # In order: the logits' weights and biases, then the value's weight and bias.
    method.optimizer.weights.copy_(torch.tensor([0, 0, *logits, 1, 0]))
    rollout = collect()
    rollout.actions.zero_()
    metrics = method.learn(rollout, step)
    gradient = method.optimizer.statistics["adam.mean"] / 0.1
    return gradient[2:4].tolist(), gradient[5].item(), metrics


@pytest.mark.parametrize(
    ("env_args", "settings", "advantages"),
    [
        # States are 0, 1, 2 and then 3. The returns are 3.125, 4.25 and 4.5.
        ({"length": 10}, {}, [3.125, 3.25, 2.5]),
        # A time limit gives the same, though the next row shows 0.
        ({"length": 3}, {}, [3.125, 3.25, 2.5]),
        ({"length": 3, "terminates": True}, {}, [2.75, 2.5, 1]),
        # Cut in mid-rollout: states 0, 1, 0 with a final 2, and then 1.
        ({"length": 2}, {}, [2.5, 2, 1.5]),
        ({"length": 10}, {"gae_lambda": 0}, [1.5, 2, 2.5]),
        ({"length": 10}, {"gae_lambda": 0.5}, [2.15625, 2.625, 2.5]),
        ({"length": 10}, {"gae_lambda": 0, "clip_rewards": True}, [1.5, 1, 0.5]),
    ],
)
def test_the_gradient_matches_one_worked_by_hand(env_args, settings, advantages):
    logits, value, metrics = learn_once(env_args, **settings)
    total = sum(advantages)
    assert logits == pytest.approx([-total / 2, total / 2])
    assert value == pytest.approx(-total)
    assert metrics["value_loss"] == pytest.approx(sum(a**2 for a in advantages) / 6)


def test_the_weights_of_the_terms_and_the_reduction():
    logits, value, _ = learn_once({}, value_weight=0.5, loss_reduction="mean")
    assert logits == pytest.approx([-8.875 / 6, 8.875 / 6])
    assert value == pytest.approx(-8.875 / 6)


@pytest.mark.parametrize(("anneal", "share"), [(True, 0.25), (False, 1)])
def test_entropy_pushes_towards_uniform_and_follows_the_schedule(anneal, share):
    common = {"logits": (math.log(3), 0.0), "step": 75, "schedule_steps": 100, "lr": 0.01}
    without, *_ = learn_once({}, **common)
    with_bonus, _, metrics = learn_once({}, entropy_weight=2, anneal_entropy=anneal, **common)
    entropy_slope = -0.75 * 0.25 * math.log(3)
    assert with_bonus[0] - without[0] == pytest.approx(-2 * share * 3 * entropy_slope, rel=1e-4)
    assert metrics["lr"] == pytest.approx(0.0025)


@pytest.mark.parametrize("fresh", [True, False])
def test_the_gradient_is_taken_at_the_newest_or_the_acting_weights(fresh):
    method, collect = build_method(Counter, **PLAIN, fresh_gradients=fresh)
    method.optimizer.weights.zero_()
    rollout = collect()
    method.optimizer.weights[2] = 100  # another worker makes the policy certain
    assert method.learn(rollout, 0)["entropy"] == pytest.approx(0 if fresh else math.log(2))


def test_normalised_returns_make_the_update_blind_to_the_rewards_scale():
    weights = []
    for scale in (1, 1000):
        method, collect = build_method("Pendulum-v1")
        method.network.critic.returns.variance.fill_(scale**2)
        for _ in range(3):
            rollout = collect()
            rollout.rewards.mul_(scale)
            method.learn(rollout, 0)
        weights.append(method.optimizer.weights)
    assert_close(*weights, atol=1e-3, rtol=0)


def test_values_that_bootstrap_from_themselves_do_not_run_away():
    method, collect = build_method(Counter, envs_per_worker=1, rollout_steps=16)
    for update in range(300):
        method.learn(collect(), 16 * update)
    highest_possible = 3 / (1 - 0.99)
    assert 0 < method.network.critic.returns.mean < 2.1 * highest_possible


def test_the_paper_preset_has_the_published_network_and_settings():
    method, collect = build_method("PongNoFrameskip-v4", preset="paper")
    shapes = [tuple(weight.shape) for weight in method.policy.hidden_matrices()]
    assert shapes == [(16, 4, 8, 8), (32, 16, 4, 4), (256, 2592)]
    assert collect().observations["obs"].shape == (5, 1, 84, 84, 4)
    assert set(method.state().replicated) == {"weights", "rmsprop.square"}
    assert method.learn(collect(), 40_000_000)["lr"] == pytest.approx(3.5e-4)


def picture(cue):
    image = np.zeros((40, 60, 3), np.uint8)
    image[:, 30 * cue : 30 * cue + 30, 1] = 255
    return image


@pytest.mark.parametrize(
    ("space", "show"),
    [
        (Box(0, 2e5, (1,), np.float64), lambda cue: np.array([100_000.0 + cue])),
        (Discrete(2, start=-7), lambda cue: cue - 7),
        (Box(0, 255, (40, 60, 3), np.uint8), picture),
        (
            Dict(note=Text(5), inner=Tuple([Discrete(3), MultiBinary(2)])),
            lambda cue: {"note": "hello", "inner": (1, np.array([0, cue], np.int8))},
        ),
    ],
    ids=["large readings", "discrete", "picture", "nested"],
)
def test_it_learns_to_read_its_action_off_the_observation(space, show):
    run = covey.train(lambda: Cue(space, show), steps=5000, workers=1, seed=1, quiet=True)
    assert covey.evaluate(run.agent, 20).mean == 1


def test_it_learns_continuous_actions_in_a_box_with_unequal_bounds():
    settings = {"schedule_steps": 30_000, "rollout_steps": 4}
    run = covey.train(Aim, steps=30_000, seed=1, quiet=True, settings=settings)
    action = covey.load(run.path).act(np.zeros(1, np.float32))
    assert action in Aim.action_space
    np.testing.assert_allclose(action, [4, -0.5], atol=0.2)


def test_it_learns_cartpole(cartpole_run):
    assert covey.evaluate(cartpole_run.agent).mean > 200
