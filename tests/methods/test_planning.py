"""a3c-repeat and a3c-sequence."""

import itertools
import math

import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete
from support.envs import Counter
from support.methods import PLAIN, all_arrays, build_method
from tasks import Password
from torch.testing import assert_close

import covey
from covey.methods.planning.decisions import DecisionFolder
from covey.methods.planning.heads import SequenceHead
from covey.nets import NetworkSettings
from covey.spaces import ActionDecoder

REPEAT = {"method": "a3c-repeat", "repeat_warmup": 0}


class Ones(Counter):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 1.0, *rest


def set_weights(method, **values):
    """Zero every weight but those named."""
    with torch.no_grad():
        for name, weight in method.network.named_parameters():
            weight.copy_(torch.tensor(values.get(name.replace(".", "_"), 0.0)))
    flat = [weight.flatten() for weight in method.optimizer.members[""].parameters]
    all_arrays(method)["weights"].copy_(torch.cat(flat).detach())


@pytest.mark.parametrize(
    ("env_args", "rollout_steps", "target"),
    [
        ({"length": 9}, 3, 2.75),  # 1 + 1/2 + 1/4 + 8/8
        ({"length": 9}, 1, 2.75),  # the same decision, held back over three rollouts
        ({"length": 2, "terminates": True}, 2, 1.5),
        ({"length": 2}, 1, 3.5),  # a time limit bootstraps after the two steps that really ran
    ],
)
def test_a_repeat_is_discounted_by_the_steps_that_it_lasted(env_args, rollout_steps, target):
    settings = PLAIN | REPEAT | {"max_repeat": 3, "rollout_steps": rollout_steps, "lr": 1e-9}
    method, collect = build_method(lambda: Ones(**env_args), **settings)
    set_weights(method, actor_repeats_logits_bias=[0.0, 0, 50], critic_linear_bias=8.0)
    losses = [
        method.update(collect(), 0) for _ in range(min(3, env_args["length"]) // rollout_steps)
    ]
    *waiting, complete = losses
    assert [row["value_loss"] for row in waiting] == [0] * len(waiting)
    assert complete["value_loss"] == pytest.approx((8 - target) ** 2 / 2)
    assert complete["policy_loss"] == pytest.approx(math.log(2) * (target - 8))


@pytest.mark.parametrize(
    "plans_of_one", [REPEAT | {"max_repeat": 1}, {"method": "a3c-sequence", "max_sequence": 1}]
)
def test_plans_of_one_step_give_the_a3c_loss(plans_of_one):
    metrics = []
    for settings in ({}, plans_of_one):
        given = PLAIN | settings | {"rollout_steps": 8, "envs_per_worker": 2, "gae_lambda": 0.5}
        method, collect = build_method(Counter, **given)
        set_weights(method, critic_linear_weight=1.0)
        metrics.append(method.update(collect(), 0))
    for name in ("policy_loss", "value_loss", "entropy"):
        assert metrics[0][name] == pytest.approx(metrics[1][name], rel=1e-5)


def test_the_repeat_head_waits_for_the_warm_up_and_then_adds_its_entropy():
    settings = {"method": "a3c-repeat", "max_repeat": 5, "schedule_steps": 100, "lr": 1e-3}
    method, collect = build_method(Counter, **settings)
    before = method.policy.actor.repeats.logits.weight.clone()
    early = method.update(collect(19), 19)
    assert torch.equal(method.policy.actor.repeats.logits.weight, before)
    late = method.update(collect(20), 20)
    assert not torch.equal(method.policy.actor.repeats.logits.weight, before)
    assert early["steps_per_decision"] == 1 < late["steps_per_decision"]
    assert (early["entropy"], late["entropy"]) == pytest.approx(np.log([2, 10]), abs=0.01)


@pytest.mark.parametrize(
    "options", [REPEAT | {"max_repeat": 9}, {"method": "a3c-sequence", "max_sequence": 9}]
)
def test_folding_equals_a_plain_scan_of_the_steps(options):
    settings = {"envs_per_worker": 3, "rollout_steps": 5, "recurrent": True, "lstm_size": 4}
    method, collect = build_method("CartPole-v1", **settings | options)
    policy = method.policy
    folder, folded, scanned = DecisionFolder(policy, 3, 0.5), [[], [], []], [[], [], []]
    for _ in range(30):
        rollout = collect()
        after = policy.split(rollout.states)
        for t, env in itertools.product(range(5), range(3)):
            if after.taken[t, env] == 1:
                seen, plan = rollout.observations["obs"][t, env], after.plan[t, env]
                scanned[env].append(
                    [seen.tolist(), plan.tolist(), 0, 0, None, after.memory[t, env]]
                )
            decision = scanned[env][-1]
            actions = decision[1][:-1]
            assert rollout.actions[t, env] == actions[min(decision[3], len(actions) - 1)]
            decision[2] += 0.5 ** decision[3] * rollout.rewards[t, env].item()
            decision[3] += 1
            decision[4] = rollout.next_observations["obs"][t, env].tolist()

        d, durations = folder.fold(rollout)
        memory = policy(d.observations, d.initial_state, d.reset).states
        fields = (
            d.observations["obs"],
            d.actions,
            d.rewards,
            durations,
            d.next_observations["obs"],
        )
        for t, env in durations.nonzero().tolist():
            folded[env].append([*(field[t, env].tolist() for field in fields), memory[t, env]])

    assert any(decision[3] > 5 for column in scanned for decision in column)
    for ours, theirs in zip(folded, scanned, strict=True):
        assert len(theirs) - len(ours) in (0, 1)
        for one, other in zip(ours, theirs, strict=False):
            assert one[:5] == other[:5]
            assert_close(one[5], other[5], atol=1e-4, rtol=0)


PLANS = torch.tensor(
    [
        [*actions, *[0] * (3 - length), length - 1]
        for length in (1, 2, 3)
        for actions in itertools.product((0.0, 1.0), repeat=length)
    ]
)


def decoder(scale):
    torch.manual_seed(0)
    head = SequenceHead(4, ActionDecoder(Discrete(2)), 3, NetworkSettings(lstm_size=8))
    for weight in head.parameters():
        torch.nn.init.normal_(weight, std=scale)
    return lambda count, mask=None: head(torch.ones(count, 4), mask)


def test_with_zero_logits_the_decoder_draws_evenly_among_the_actions_and_stop():
    distribution = decoder(0)(14)
    assert distribution.log_prob(PLANS).exp().tolist() == pytest.approx([1 / 6] * 2 + [1 / 18] * 12)
    expected = [math.log(2 * 3)] * 2 + [math.log(2 * 3 * 3)] * 12
    assert distribution.entropy().tolist() == pytest.approx(expected)


def test_plans_start_short_and_growing_sure_of_an_action_does_not_lengthen_them():
    head = SequenceHead(4, ActionDecoder(Discrete(2)), 3, NetworkSettings(lstm_size=8))

    def share_of_single_steps():
        return head(torch.ones(2, 4), None).log_prob(PLANS[:2]).exp().sum().item()

    before = share_of_single_steps()
    head.action.logits.bias.data[0] = 10
    assert before > 0.7
    assert share_of_single_steps() == pytest.approx(before, abs=0.01)


@pytest.mark.parametrize("legal", [[True, True], [False, True]])
def test_the_decoders_probabilities_sum_to_one_and_are_the_rates_of_its_draws(legal):
    distribution, mask = decoder(0.5), torch.tensor(legal)
    probabilities = distribution(14, mask.expand(14, 2)).log_prob(PLANS).exp().detach()
    with torch.no_grad():
        draws = distribution(20_000, mask.expand(20_000, 2)).sample(np.random.default_rng(0))
    rates = (draws.unsqueeze(1) == PLANS).all(2).float().mean(0)
    assert probabilities.sum().item() == pytest.approx(1)
    assert_close(rates, probabilities, atol=0.01, rtol=0)
    assert rates[PLANS[:, 0] == 0].any() == legal[0]


@pytest.mark.slow
def test_the_decoder_learns_a_sequence_that_no_observation_shows():
    # With less entropy, it may settle on plans of one step before it has found the password.
    settings = {"envs_per_worker": 32, "rollout_steps": 8, "entropy_weight": 0.05, "steps": 60_000}
    run = covey.train(
        Password, method="a3c-sequence", settings=settings, target_score=0.9, seed=1, quiet=True
    )
    assert covey.evaluate(run.agent, 3).mean == 1
