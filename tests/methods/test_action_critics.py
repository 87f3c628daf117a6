"""qprop and sac, which share their critics' code."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from support.envs import Counter
from support.methods import all_arrays, build_method, plain, replayed
from torch.testing import assert_close

import covey
from covey.methods.base import Estimate
from covey.methods.trpo import TRPO
from covey.ops.distributions import Gaussian, Squashed

LINEAR = {"q_sizes": [], "replay_warmup": 1000}


class Lever(gym.Env):
    """Shows nothing, and pays `gain` times the action, plus 1. Each step is an episode."""

    observation_space = Box(-1, 1, (1,))
    action_space = Box(-np.inf, np.inf, (1,))

    def __init__(self, gain=0, bounded=False):
        self.gain = gain
        self.action_space = Box(-5, 5, (1,)) if bounded else self.action_space

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        return np.zeros(1, np.float32), 1 + self.gain * float(action[0]), False, True, {}


def qprop(slope, **settings):
    """With Q(s, a) = slope * a, and a policy whose mean is 0."""
    settings = plain("qprop") | LINEAR | {"rollout_steps": 16} | settings
    method, collect = build_method(lambda: Lever(3), **settings)
    all_arrays(method)["q_weights"].copy_(torch.tensor([0, slope, 0]))
    rollout = collect()
    with torch.no_grad():
        estimate = method.policy.distribution(rollout.observations)
    return method, rollout, Estimate(estimate, None, rollout.rewards - 1, None, scale=1)


def gradient_of(surrogate, method, rollout):
    """Along log σ, the mean's weight and its bias."""
    new = method.network.distribution(rollout.observations)
    return method.actor_weights.gradient(surrogate(new)).clone()


@pytest.mark.parametrize("kind", ["constant", "conservative", "aggressive"])
@pytest.mark.parametrize("steps", [1, 16])
def test_an_exact_critic_gives_the_exact_gradient_on_every_sample(kind, steps):
    method, rollout, estimate = qprop(3, control_variate=kind, rollout_steps=steps)
    surrogate = method.surrogate(rollout, estimate)
    assert_close(gradient_of(surrogate, method, rollout), torch.tensor([0.0, 0, 3]))


@pytest.mark.parametrize(
    ("kind", "eta"), [("constant", 1), ("conservative", 0), ("aggressive", -1)]
)
def test_a_critic_with_the_wrong_sign_is_kept_dropped_or_turned_round(kind, eta):
    method, rollout, estimate = qprop(-2, control_variate=kind, initial_std=0.5)
    actions = rollout.actions.flatten()
    left = 3 * actions - eta * -2 * actions
    expected = ((left - left.mean()) * actions / 0.5**2).mean() + eta * -2
    surrogate = method.surrogate(rollout, estimate)
    assert_close(gradient_of(surrogate, method, rollout)[2], expected)


def test_a_flat_critic_leaves_trpos_direction():
    method, rollout, estimate = qprop(0)
    ours, plain = (
        gradient_of(surrogate(method, rollout, estimate), method, rollout)
        for surrogate in (type(method).surrogate, TRPO.surrogate)
    )
    assert_close(ours / ours.norm(), plain / plain.norm())


def test_qprops_critic_bootstraps_from_its_moving_average_at_the_policys_mean():
    settings = {"replay_warmup": 0, "batch_size": 16, "replay_ratio": 1, "target_rate": 0.25}
    method, rollout, _ = qprop(0, **settings)
    arrays = all_arrays(method)
    arrays["weights"][2], arrays["target.weights"][:] = 2, torch.tensor([0, 5, 1])
    targets = rollout.rewards + 0.5 * (5 * 2 + 1)
    assert method.update(rollout, 0)["q_loss"] == pytest.approx((targets**2 / 2).mean().item())
    assert_close(
        arrays["target.weights"], torch.tensor([0, 5.0, 1]).lerp(arrays["q_weights"], 0.25)
    )


def test_the_squashed_density_integrates_to_one_and_is_that_of_its_draws():
    policy = Squashed(Gaussian(torch.tensor([0.4]).double(), torch.tensor([-0.3]).double()))
    grid = torch.linspace(-1, 1, 20_001, dtype=torch.float64)
    assert torch.trapezoid(policy.log_prob(grid[:, None]).exp(), grid) == pytest.approx(1, abs=1e-4)
    action, log_prob = policy.draw(np.random.default_rng(0))
    assert_close(log_prob, policy.log_prob(action))


def test_a_saturated_draw_has_a_finite_density():
    _, log_prob = Squashed(Gaussian(torch.tensor([50.0]), torch.zeros(1))).draw(
        np.random.default_rng(0)
    )
    assert log_prob == pytest.approx(100, abs=3)


def sac(**settings):
    settings = plain("sac") | LINEAR | {"initial_alpha": 0.5, "n_step": 1} | settings
    method, collect = build_method(lambda: Lever(bounded=True), **settings)
    method.update(rollout := collect(), 0)
    return method, rollout, replayed(method, method.replay.buffer.every_step()[0])


def test_sacs_target_takes_the_lower_moving_average_and_the_entropy(monkeypatch):
    method, _, batch = sac()
    all_arrays(method)["target.weights"].copy_(torch.tensor([0, 0, 4, 0, 0, 2]))
    monkeypatch.setattr(method, "_draw", lambda *_: (torch.zeros(3, 1), torch.full((3,), -2.0)))
    targets = method.critic.targets(batch, lambda seen: method.soft_action(seen, None))
    assert targets.tolist() == [2.5] * 3


def test_sacs_target_sums_n_rewards_before_it_bootstraps(monkeypatch):
    class Dial(Counter):
        action_space = Box(-1, 1, (1,))

    settings = plain("sac") | LINEAR | {"n_step": 2, "replay_warmup": 0, "replay_ratio": 100}
    method, collect = build_method(lambda: Dial(length=9), **settings)
    all_arrays(method)["target.weights"].copy_(torch.tensor([0, 0, 8, 0, 0, 8]))
    batch = next(method.remember(collect(), 3)[0])
    targets = method.critic.targets(batch, lambda _: (batch.actions, 0))
    first = batch.observations["obs"].flatten() == 0
    assert set(targets[first].tolist()) == {1 + 0.5 * 2 + 0.25 * 8}


@pytest.mark.parametrize(("delay", "updates"), [(1, 6), (2, 3), (4, 2)])
def test_sacs_policy_learns_once_in_so_many_updates_of_its_critics(delay, updates):
    method, _, _ = sac(policy_delay=delay, replay_warmup=0, batch_size=2, replay_ratio=4)
    arrays = all_arrays(method)
    assert (arrays["adam.count"], arrays["critic_adam.count"]) == (updates, 6)


def test_replay_holds_actions_as_the_policy_drew_them():
    _, rollout, batch = sac()
    assert torch.equal(batch.actions, rollout.actions[:, 0])
    assert rollout.actions.abs().max() < 1


def test_the_policy_climbs_the_lower_critic_and_leaves_both_alone():
    method, _, batch = sac(initial_alpha=1e-9)
    weights = torch.tensor([0, 1.0, 9, 0, -1, 0])  # the higher rises with the action
    all_arrays(method)["critic_weights"].copy_(weights)
    method.fit_actor(batch, 0, np.random.default_rng(0))
    assert method.policy.actor.moments.bias[0] < 0
    assert torch.equal(all_arrays(method)["critic_weights"], weights)


def test_with_a_flat_critic_the_policy_gains_entropy():
    method, _, batch = sac(initial_std=0.1)
    all_arrays(method)["critic_weights"].zero_()
    method.fit_actor(batch, 0, np.random.default_rng(0))
    assert method.policy.actor.moments.bias[1] > 0


@pytest.mark.parametrize(("std", "sign"), [(0.01, 1), (0.8, -1)])
def test_alpha_rises_while_the_entropy_is_under_its_target(std, sign):
    method, _, batch = sac(initial_std=std, alpha_lr=0.1)
    method.fit_actor(replayed(method, batch.slots.repeat(20)), 0, np.random.default_rng(0))
    assert all_arrays(method)["alpha_weights"].item() == pytest.approx(math.log(0.5) + sign * 0.1)


@pytest.mark.parametrize(
    ("method", "env", "message"),
    [
        ("qprop", Counter, "discrete choices.*--method trpo"),
        ("sac", Counter, "discrete choices.*--method trpo"),
        ("sac", Lever, "finite bounds, or use --method ppo"),
    ],
)
def test_actions_that_they_cannot_use_are_refused_before_starting(method, env, message, tmp_path):
    with pytest.raises(covey.InputError, match=message):
        covey.train(env, method=method)
    assert not list(tmp_path.iterdir())
