import math

import pytest
import torch
from support.envs import Aim, Counter
from support.methods import all_arrays, build_method, plain
from torch import distributions as theirs
from torch.testing import assert_close

import covey
from covey.ops.distributions import Categorical, Gaussian, Joint, MultiCategorical
from covey.ops.trust_regions import conjugate_gradient, kl_divergence

LINEAR = plain("trpo") | {"rollout_steps": 64}


def test_kl_divergences_are_pytorchs():
    drawn = torch.randn(2, 3, 5, 2, 4, generator=torch.Generator().manual_seed(0))
    ours, references = [], []
    for logits, means, log_stds in drawn:
        parts = MultiCategorical(Categorical(logits)), Gaussian(means[:, 0], log_stds[0, 0])
        ours.append(Joint(parts, (2, 4)))
        normal = theirs.Normal(means[:, 0], log_stds[0, 0].exp())
        references.append((theirs.Categorical(logits=logits), normal))
    expected = sum(theirs.kl_divergence(*pair).sum(-1) for pair in zip(*references, strict=True))
    assert_close(kl_divergence(*ours), expected)


def test_conjugate_gradient_matches_a_dense_solve():
    root, (b, *_) = torch.randn(2, 6, 6, generator=torch.Generator().manual_seed(0)).double()
    matrix = root @ root.T + torch.eye(6)
    solved = conjugate_gradient(matrix.matmul, b, 10)
    assert_close(solved, torch.linalg.solve(matrix, b), rtol=1e-4, atol=1e-5)
    assert not conjugate_gradient(matrix.matmul, 0 * b, 10).any()


def with_estimate(method, rollout):
    with torch.no_grad():
        return rollout, method.estimate_advantages(rollout, 1)


def test_the_fisher_matrix_of_bare_logits():
    method, collect = build_method(lambda: Counter(1), **LINEAR)
    all_arrays(method)["weights"].copy_(torch.tensor([0, 0, math.log(3), 0]))
    multiply = method.fisher(*with_estimate(method, collect()), 0)
    chances = torch.tensor([0.75, 0.25])
    matrix = torch.stack([multiply(axis) for axis in torch.eye(4)])
    assert_close(matrix[2:, 2:], chances.diag() - chances.outer(chances))


@pytest.mark.parametrize("damping", [0, 5])
def test_a_full_step_of_a_lone_mean_is_sigma_root_2d(damping):
    method, collect = build_method(Aim, **LINEAR, initial_std=0.3, cg_damping=damping)
    along_the_first_mean = torch.tensor([0.0, 0, 0, 0, 7, 0])  # after log σ and the weights
    step = method.full_step(
        along_the_first_mean, method.fisher(*with_estimate(method, collect()), 0), 0.02
    )
    assert_close(step, along_the_first_mean / 7 * 0.3 * math.sqrt(2 * 0.02))


def test_damping_reaches_the_solver():
    method, _ = build_method(Aim, **LINEAR, cg_damping=1)
    first, second = method.full_step(torch.ones(2), torch.tensor([1.0, 7.0]).mul, 0.01)
    assert first / second == pytest.approx((7 + 1) / (1 + 1))


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
def test_every_step_stays_within_its_bound_though_full_ones_would_not(env):
    settings = LINEAR | {"hidden_sizes": [16], "max_kl": 0.3, "schedule_floor": 1}
    method, collect = build_method(env, **settings, minibatch_size=8)
    history = []
    for step in range(8):
        rollout = collect()
        before = torch.nn.utils.parameters_to_vector(method.policy.actor.parameters()).clone()
        with torch.no_grad():
            old = method.policy.distribution(rollout.observations)
        history.append(method.update(rollout, step))
        kl = kl_divergence(old, method.policy.distribution(rollout.observations)).mean().item()
        assert 0 < kl <= 0.3
        assert kl == pytest.approx(history[-1]["kl"], abs=1e-6)
        after = torch.nn.utils.parameters_to_vector(method.policy.actor.parameters())
        assert (before != after).all()  # log σ among them
    assert any(metrics["halvings"] for metrics in history)


@pytest.mark.parametrize("flaw", ["misleads", "is flat"])
def test_the_weights_stay_where_no_step_improves_the_surrogate(flaw):
    method, collect = build_method(Aim, **LINEAR)
    rollout, before = collect(), all_arrays(method)["weights"].clone()
    with torch.no_grad():
        old = method.policy.distribution(rollout.observations)

    def surrogate(new):
        height = new.mean.mean()
        return height - 2 * height.detach() if flaw == "misleads" else 0 * height

    assert method.improve(*with_estimate(method, rollout), surrogate, 0)["accepted"] == 0
    assert torch.equal(all_arrays(method)["weights"], before)
    assert torch.equal(method.network.distribution(rollout.observations).mean, old.mean)


@pytest.mark.parametrize(("terminates", "value"), [(True, 1), (False, 1 + 0.5 * 4)])
def test_the_critic_bootstraps_at_a_time_limit_only(terminates, value):
    method, collect = build_method(lambda: Counter(1, terminates), **LINEAR, value_epochs=1)
    all_arrays(method)["critic_weights"].copy_(torch.tensor([4.0, 0]))  # V(s) = 4 s
    assert method.update(collect(), 0)["value_loss"] == pytest.approx(value**2 / 2)


@pytest.mark.parametrize("method", ["trpo", "cem"])
def test_workers_that_do_not_wait_are_refused(method):
    with pytest.raises(covey.InputError, match=r"do not wait.*--sync lockstep"):
        covey.train("CartPole-v1", method=method, sync="hogwild")
