import math

import numpy as np
import pytest
import torch
from support.envs import Aim, Counter
from support.methods import PLAIN, all_arrays, build_method, column_of, first_gradient
from torch.testing import assert_close

import covey


def learn_once(env_args, *, logits=(0.0, 0.0), step=0, behaviour=0.5, **settings):
    """One update of a network with V(s) = s, on rewards 1, 2, 3 and action 0 throughout.

    Returns the gradients of the logits' bias and of the value's bias, and the metrics.
    """
    method, collect = build_method(lambda: Counter(**env_args), **PLAIN | settings)
    # In order: the logits' weights and biases, then the value's weight and bias.
    all_arrays(method)["weights"].copy_(torch.tensor([0, 0, *logits, 1, 0]))
    rollout = collect()
    rollout.actions.zero_()
    rollout.log_probs.fill_(math.log(behaviour))
    metrics = method.update(rollout, step)
    gradient = first_gradient(method)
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
    all_arrays(method)["weights"].zero_()
    rollout = collect()
    all_arrays(method)["weights"][2] = 100  # another worker makes the policy certain
    assert method.update(rollout, 0)["entropy"] == pytest.approx(0 if fresh else math.log(2))


def test_normalised_returns_make_the_update_blind_to_the_rewards_scale():
    weights = []
    for scale in (1, 1000):
        method, collect = build_method("Pendulum-v1")
        method.network.critic.scale.returns.variance.fill_(scale**2)
        for _ in range(3):
            rollout = collect()
            rollout.rewards.mul_(scale)
            method.update(rollout, 0)
        weights.append(all_arrays(method)["weights"])
    assert_close(*weights, atol=1e-3, rtol=0)


def test_values_that_bootstrap_from_themselves_do_not_run_away():
    method, collect = build_method(Counter, envs_per_worker=1, rollout_steps=16)
    for update in range(300):
        method.update(collect(), 16 * update)
    highest_possible = 3 / (1 - 0.99)
    assert 0 < method.network.critic.scale.returns.mean < highest_possible


@pytest.mark.parametrize("name", ["a3c", "ppo", "impala"])
@pytest.mark.parametrize("error", [-1e6, 1e6])
def test_a_wild_critic_gives_targets_that_the_rewards_could_add_up_to(name, error):
    method, collect = build_method("CartPole-v1", method=name, gamma=0.99, gae_lambda=0.99)
    returns = method.network.critic.scale.returns
    returns.mean.fill_(error)
    method.update(collect(), 0)  # the first batch replaces the statistics
    assert 0 < returns.mean <= 100
    assert returns.variance <= 50**2


def test_the_paper_preset_has_the_published_network_and_settings():
    method, collect = build_method("PongNoFrameskip-v4", preset="paper")
    shapes = [tuple(weight.shape) for weight in method.policy.hidden_matrices()]
    assert shapes == [(16, 4, 8, 8), (32, 16, 4, 4), (256, 2592)]
    assert collect().observations["obs"].shape == (5, 1, 84, 84, 4)
    assert set(method.state().replicated) == {"weights", "rmsprop.square"}
    assert method.update(collect(), 40_000_000)["lr"] == pytest.approx(3.5e-4)


def test_separate_networks_have_their_own_gradients_rates_and_clipping():
    def gradients(**settings):
        given = PLAIN | {"hidden_sizes": [4], "separate_critic": True, "critic_lr": 0.5}
        method, collect = build_method(Counter, **given | settings)
        metrics = method.update(collect(), 0)
        assert (metrics["lr"], metrics["critic_lr"]) == (
            method.optimizer.members[""].settings.lr,
            0.5,
        )
        return [all_arrays(method)[name] / 0.1 for name in ("adam.mean", "critic_adam.mean")]

    actor, critic = gradients()
    actor_alone, no_critic = gradients(value_weight=0)
    assert torch.equal(actor, actor_alone)  # so the value loss gives the actor nothing
    assert actor.any()
    assert critic.any()
    assert not no_critic.any()
    norms = [gradient.norm().item() for gradient in gradients(max_grad_norm=1e-3)]
    assert norms == pytest.approx([1e-3, 1e-3])


@pytest.mark.slow
def test_epsilon_greedy_draws_at_the_rates_that_it_records_and_follows_its_schedule():
    settings = {"epsilon_greedy": True, "epsilon_steps": 100, "epsilon_end": 0.2}
    method, collect = build_method(Counter, **PLAIN | settings | {"rollout_steps": 2000})
    all_arrays(method)["weights"].copy_(torch.tensor([0, 0, 0, 0.01, 0, 0]))
    for step, greedy_share in [(0, 0.5), (50, 0.7), (500, 0.9)]:
        rollout = collect(step)
        assert rollout.actions.float().mean().item() == pytest.approx(greedy_share, abs=0.04)
        expected = torch.where(rollout.actions == 1, greedy_share, 1 - greedy_share)
        assert_close(rollout.log_probs.exp(), expected)


@pytest.mark.parametrize(("behaviour", "weight"), [(0.8, 0.625), (0.1, 1)])
def test_epsilon_greedy_weights_the_policy_term_by_the_truncated_ratio(behaviour, weight):
    logits, value, _ = learn_once({}, behaviour=behaviour, epsilon_greedy=True)
    assert logits == pytest.approx([-8.875 * weight / 2, 8.875 * weight / 2])
    assert value == pytest.approx(-8.875)


def test_the_separate_greedy_preset_joins_the_options():
    method, collect = build_method("ALE/Pong-v5", preset="separate-greedy", envs_per_worker=2)
    assert collect().observations["obs"].shape == (4, 2, 42, 40, 4)
    assert (method.settings.gae_lambda, set(method.optimizer.members)) == (0, {"", "critic_"})
    [scale] = method.policy.inputs
    extremes = torch.tensor([0, 255]).view(2, 1, 1, 1).expand(2, 42, 40, 4)
    assert scale(extremes)[:, 0, 0, 0].tolist() == pytest.approx([-0.5, 0.5])
    assert method.update(collect(), 0)["epsilon"] == 1


def test_epsilon_greedy_refuses_continuous_actions():
    with pytest.raises(covey.InputError, match="epsilon_greedy needs Discrete"):
        covey.train("Pendulum-v1", preset="separate-greedy")


def test_the_a2c_gradient_is_the_sum_of_each_environments_a3c_gradient_over_the_steps():
    common = PLAIN | {"hidden_sizes": [8], "rollout_steps": 30, "entropy_weight": 0.1}
    batched = common | {"envs_per_worker": 3, "loss_reduction": "mean"}
    a2c, collect = build_method("CartPole-v1", method="a2c", **batched)
    rollout, total = collect(), 0
    a2c.update(rollout, 0)
    for env in range(3):
        a3c, _ = build_method("CartPole-v1", **common)
        a3c.update(column_of(rollout, env), 0)
        total = total + first_gradient(a3c)
    assert_close(first_gradient(a2c), total / 90)


@pytest.mark.slow
def test_it_learns_continuous_actions_in_a_box_with_unequal_bounds():
    settings = {"schedule_steps": 30_000, "rollout_steps": 4}
    run = covey.train(Aim, method="a3c", steps=30_000, seed=1, quiet=True, settings=settings)
    action = covey.load(run.path).act(np.zeros(1, np.float32))
    assert action in Aim.action_space
    np.testing.assert_allclose(action, [4, -0.5], atol=0.2)


def test_it_learns_cartpole(cartpole_run):
    assert covey.evaluate(cartpole_run.agent).mean > 200


@pytest.mark.parametrize("compiled", [False, True])
def test_optimism_weighs_good_surprises_up_and_bad_ones_down(compiled):
    method, collect = build_method(
        lambda: Counter(10), **PLAIN | {"optimism": 0.5, "gae_lambda": 0, "compile": compiled}
    )
    all_arrays(method)["weights"].zero_()
    rollout = collect()
    rollout.actions.zero_()
    rollout.rewards.copy_(torch.tensor([[4], [-2], [0]]))
    method.update(rollout, 0)
    total = 1.5 * 4 - 0.5 * 2
    assert first_gradient(method)[[2, 3, 5]].tolist() == pytest.approx(
        [-total / 2, total / 2, -total]
    )
