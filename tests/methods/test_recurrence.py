from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from support.envs import Counter
from support.marks import thorough
from support.methods import build_method
from tasks import Recall
from torch.testing import assert_close

import covey
from covey.envs.batch import ENDS_RETURN
from covey.nets import NetworkSettings
from covey.nets.cores import LstmCore

SETTINGS = {"method": "a3c-lstm", "envs_per_worker": 3, "rollout_steps": 20}


@pytest.mark.parametrize(
    "options", [{}, {"separate_critic": True}, {"lstm_bypass": False}], ids=str
)
def test_acting_step_by_step_and_unrolling_agree_across_resets_and_rollouts(options):
    env = partial(gym.make, "CartPole-v1", max_episode_steps=17)  # however well it balances
    method, collect = build_method(env, **SETTINGS | options)
    for _ in range(3):
        method.update(collect(), 0)
    rollout = collect()
    assert rollout.reset[:-1].any()
    assert rollout.initial_state.any()
    distribution, _, states = method.policy(
        rollout.observations, rollout.initial_state, rollout.reset
    )
    assert_close(states, rollout.states, atol=1e-4, rtol=0)
    assert_close(distribution.log_prob(rollout.actions), rollout.log_probs, atol=1e-4, rtol=0)


def test_each_episode_starts_blank_and_a_bootstrap_remembers_the_episode_that_ended():
    method, collect = build_method(lambda: Counter(3), **SETTINGS | {"rollout_steps": 4})
    whole = method.policy({"obs": torch.arange(4.0).view(4, 1, 1)}).values.flatten().detach()
    first, second = collect(), collect()
    method.network.critic.scale.value_range.copy_(torch.tensor([-1e9, 1e9]))
    for rollout, counts in [(first, [0, 1, 2, 0]), (second, [1, 2, 0, 1])]:
        _, values, next_values = method.unroll(rollout)
        assert_close(values[:, 0], whole[counts], atol=1e-4, rtol=0)
        assert_close(next_values[:, 0], whole[torch.tensor(counts) + 1], atol=1e-4, rtol=0)


def test_the_gradient_reaches_back_to_the_episodes_start_and_no_further():
    core, inputs = LstmCore(1, NetworkSettings()), torch.ones(5, 1, 1, requires_grad=True)
    reset = torch.arange(5).view(5, 1) == 1
    outputs, _ = core(inputs, torch.zeros(1, core.state_size), reset)
    outputs[-1].sum().backward()
    assert inputs.grad.flatten().ne(0).tolist() == [False, False, True, True, True]


def test_a_lost_life_keeps_the_memory_as_a_saved_agent_would():
    class Lives(Counter):
        def step(self, action):
            return *super().step(action)[:4], {ENDS_RETURN: True}

    _, collect = build_method(lambda: Lives(99), **SETTINGS)
    first, second = collect(), collect()
    assert first.terminated.all()
    assert torch.equal(second.initial_state, first.states[-1])


@pytest.mark.slow
@pytest.mark.parametrize("method", ["a3c", thorough("a2c"), thorough("ppo"), thorough("impala")])
def test_memory_is_a_part_that_each_method_takes(method):
    run = covey.train(
        lambda: Recall(delay=2),
        method=method,
        sync="local",
        settings={"recurrent": True},
        steps=30_000,
        target_score=1,
        seed=1,
        quiet=True,
    )
    assert covey.evaluate(run.agent, 20).mean == 1


def test_an_agents_memory_is_kept_by_act_cleared_by_reset_and_not_touched_by_value():
    agent = covey.train(Recall, method="a3c-lstm", steps=500, seed=1, quiet=True).agent
    cue, blank = np.float32([1, 0]), np.float32([0, 0])
    fresh = agent.value(blank)
    agent.value(cue)
    assert agent.value(blank) == fresh
    agent.act(cue)
    assert agent.value(blank) != fresh == agent.fork().value(blank)
    agent.reset()
    assert agent.value(blank) == fresh
