from functools import partial

import pytest
import torch
from support.envs import Counter
from support.methods import PLAIN, build_method
from torch.testing import assert_close

import covey
from covey.methods.common.gradient import Loss
from covey.methods.feudal import method as feudal
from covey.methods.feudal.method import goal_agreements, intrinsic_rewards
from covey.methods.feudal.network import FeudalOutput

SMALL = PLAIN | {"method": "feudal", "hidden_sizes": [8], "lstm_size": 4, "goal_size": 5}
SMALL |= {"horizon": 3, "dilation": 2, "rollout_steps": 11, "random_goals": 0}
U = torch.tensor([0.6, 0.8])


@pytest.mark.parametrize(("goal", "reward"), [(U, 1), (-U, -1), (0 * U, 0)])
def test_moving_along_the_goals_pays_one(goal, reward):
    places = torch.arange(3.0).outer(U)
    assert intrinsic_rewards(3 * U, places, goal.expand(3, 2)) == pytest.approx(reward)
    assert intrinsic_rewards(0 * U, 0 * places, goal.expand(3, 2)) == 0


def test_the_policy_is_the_softmax_of_the_preferences_and_the_manager_looks_further():
    method, collect = build_method("CartPole-v1", method="feudal")
    network, observations = method.network, collect().observations
    logits = network(observations).distribution.logits
    assert torch.equal(logits, network.hierarchy(observations).preferences)
    assert 1 - method.settings.manager_discount == pytest.approx((1 - method.settings.gamma) / 5)


def test_a_goal_is_judged_by_the_move_c_steps_on_within_its_episode():
    places = torch.arange(7.0).outer(U).unsqueeze(1).requires_grad_()
    goals = U.repeat(6, 1, 1).requires_grad_()
    output = FeudalOutput(None, None, None, places[:-1], goals, None)
    reset = torch.tensor([0, 0, 1, 0, 0, 0]).bool().unsqueeze(1)
    agreements = goal_agreements(output, places[1:].detach(), reset, 2)
    assert agreements.flatten().tolist() == pytest.approx([1, 1, 0, 1, 1, 0])
    assert torch.autograd.grad(agreements.sum(), places, allow_unused=True) == (None,)


@pytest.mark.parametrize(("horizon", "dilation"), [(1, 1), (3, 2), (2, 4)])
def test_the_network_is_the_papers_written_step_by_step(horizon, dilation):
    settings = SMALL | {"horizon": horizon, "dilation": dilation}
    method, collect = build_method(partial(Counter, 7), **settings)
    network, core, rollout = method.network, method.network.core, collect()
    output = network.hierarchy(rollout.observations, rollout.initial_state, rollout.reset)
    seen = network.encode(rollout.observations)
    memory, _ = core.worker(seen[:, None], torch.zeros(1, 8), rollout.reset)
    for row, t in enumerate([*range(7), *range(4)]):
        if t == 0:
            states, outputs, goals = [None] * dilation, [], []
        states[t % dilation] = core.manager(core.place(seen[row]).relu(), states[t % dilation])
        outputs.append(states[t % dilation][0])
        goals.append(torch.nn.functional.normalize(sum(outputs[-horizon:]), dim=0))
        task = core.embed_goals(sum(goals[-horizon - 1 :])) / (horizon + 1)
        assert_close(output.goals[row, 0], goals[-1])
        assert_close(output.preferences[row, 0], core.embed_actions(memory[row]).view(2, -1) @ task)


def test_learning_sees_what_acting_saw_across_rollouts_and_random_goals():
    settings = SMALL | {"random_goals": 0.3, "envs_per_worker": 3}
    method, collect = build_method("CartPole-v1", **settings)
    network, *_, rollout = method.network, collect(), collect()
    followed = network.core.history(rollout.states).goals[..., -1, :]
    output = network.hierarchy(rollout.observations, rollout.initial_state, rollout.reset, followed)
    assert rollout.reset.any()
    assert_close(output.states, rollout.states)
    assert_close(
        network.actor(output.preferences, None).log_prob(rollout.actions), rollout.log_probs
    )
    is_random = (followed - output.goals).norm(dim=-1) > 1e-3
    assert 0.1 < is_random.float().mean() < 0.6


def losses_of(monkeypatch, **settings):
    """The worker's terms, the manager's loss, and the network."""
    method, collect = build_method(partial(Counter, 7), **SMALL | settings)
    found = []

    def set_aside(method, step, valid, *terms):
        found.extend(terms)
        return Loss(torch.zeros(()), 1, {})

    monkeypatch.setattr(feudal, "actor_critic_loss", set_aside)
    manager_loss, _, metrics = method.loss(collect(), 0)
    return found, manager_loss, method.network, metrics


def test_goals_are_turned_towards_the_moves_that_had_an_advantage():
    method, collect = build_method(partial(Counter, 99), **SMALL | {"value_weight": 0})
    network, rollout = method.network, collect()  # whose rewards are all above the first values

    def agreement():
        output = network.hierarchy(rollout.observations)
        cosines = goal_agreements(output, output.places.roll(-1, 0).detach(), rollout.reset, 3)
        return cosines[:-3].sum()

    weights = list(network.core.manager.parameters())
    slopes = [torch.autograd.grad(y, weights) for y in (agreement(), method.loss(rollout, 0).mean)]
    assert sum((up * down).sum() for up, down in zip(*slopes, strict=True)) < 0


def test_each_level_is_trained_by_its_own_loss_alone(monkeypatch):
    terms, manager_loss, network, _ = losses_of(monkeypatch, value_weight=0)

    def reaches(loss, module):
        weights = list(module.parameters())
        slopes = torch.autograd.grad(loss, weights, retain_graph=True, materialize_grads=True)
        return any(slope.any() for slope in slopes)

    worker_loss, core = sum(term.sum() for term in terms), network.core
    assert [reaches(worker_loss, level) for level in (core.worker, core.manager)] == [True, False]
    assert [reaches(manager_loss, level) for level in (core.worker, core.manager)] == [False, True]


def test_the_intrinsic_reward_is_the_workers_and_the_other_discount_the_managers(monkeypatch):
    def value_losses(**settings):
        *_, metrics = found = losses_of(monkeypatch, **{"intrinsic_weight": 0} | settings)
        return found[0][1].sum().item(), metrics["manager_value_loss"]

    plain, paid, patient = (
        value_losses(),
        value_losses(intrinsic_weight=5),
        value_losses(manager_gamma=0.7),
    )
    assert (paid[0] != plain[0], paid[1] != plain[1]) == (True, False)
    assert (patient[0] != plain[0], patient[1] != plain[1]) == (False, True)


def test_a_rollout_shorter_than_the_horizon_is_refused():
    with pytest.raises(covey.InputError, match="Raise rollout_steps, or lower horizon"):
        covey.train("CartPole-v1", method="feudal", settings={"rollout_steps": 5})
