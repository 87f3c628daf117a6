from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box
from support.envs import Counter
from support.methods import PLAIN, all_arrays, build_method
from tasks import Ladder, ReadOff
from torch.testing import assert_close

import covey
from covey.methods.unreal.network import OUTCOMES
from covey.methods.unreal.pixel_control import PixelControl
from covey.spaces import ObservationReader

SMALL = PLAIN | {"method": "unreal", "lstm_size": 4, "replay_warmup": 0, "replayed_steps": 3}
SMALL |= {"batch_size": 3, "replay_ratio": 1}
TASKS = ("pixel_weight", "value_replay_weight", "reward_weight")
SHORT = partial(Ladder, rungs=3, limit=4)


@pytest.mark.parametrize("stack", [1, 4])
def test_a_cell_is_paid_the_mean_change_of_its_newest_pixels(stack):
    [field] = ObservationReader(Box(0, 200, (84, 84, stack), np.uint8)).fields
    images = torch.full((2, 1, 84, 84, stack), 150, dtype=torch.uint8)
    images[1, 0, 2 + 4 : 2 + 8, 2 + 12 : 2 + 16, -1] = 50  # darker, where bytes would wrap
    images[1, 0, :2], images[1, ..., :-1] = 0, 0  # the border and the older frames
    head, expected = PixelControl(field, stack, 5, 6), torch.zeros(20, 20)
    expected[1, 3] = 0.5
    assert torch.equal(head.rewards({"obs": images}).view(20, 20), expected)
    assert head(torch.zeros(2, 1, 5)).shape == (2, 1, 400, 6)


@pytest.mark.parametrize("shape", [(16, 16, 1), (42, 40, 3), (3, 17, 90), (210, 160, 3)])
def test_the_grid_fits_any_image(shape):
    [field] = ObservationReader(Box(0, 255, shape, np.uint8)).fields
    head = PixelControl(field, 1, 5, 2)
    rewards = head.rewards({"obs": torch.zeros(3, 2, *shape, dtype=torch.uint8)})
    assert head(torch.zeros(2, 2, 5)).shape == (*rewards.shape, 2)


def filled(env, **settings):
    method, collect = build_method(env, **SMALL | {"rollout_steps": 12} | settings)
    method.replay.add(rollout := collect())
    return method, rollout


@pytest.mark.parametrize(("terminates", "last"), [(True, 0), (False, 10)])
def test_value_replay_fits_returns_that_stop_with_the_episode(terminates, last):
    method, _ = filled(lambda: Counter(2, terminates))
    runs = method.replay.buffer.sequences(method.replay.buffer.every_step()[0][:1], 3)
    method.network.critic.linear.weight.data.zero_()
    method.network.critic.linear.bias.data.fill_(10)
    returns = torch.tensor([1 + 0.5 * (2 + 0.5 * last), 2 + 0.5 * last])
    assert_close(method.value_losses(runs, torch.zeros(4, 1, 8)), (returns - 10) ** 2 / 2)


def test_pixel_control_is_n_step_q_learning_summed_over_cells(monkeypatch):
    method, _ = filled(SHORT, replayed_steps=2)
    runs = method.replay.buffer.sequences(method.replay.buffer.every_step()[0][:1], 2)
    observations, head = runs.observations, method.pixel_head
    monkeypatch.setattr(head, "forward", lambda _: torch.tensor([1.0, 3]).expand(3, 1, 100, 2))
    first, second = head.rewards(observations)[:, 0]
    later = second + 0.9 * 3 * ~runs.terminated[1]
    errors = torch.stack([first + 0.9 * later, later]) - (1 + 2 * runs.actions)
    assert_close(method.pixel_losses(runs, None), (errors**2 / 2).sum(1))


class Rare(Counter):
    def step(self, action):
        count, _, *rest = super().step(action)
        return count, -1.0 * (count[0] == 2), *rest


def test_half_the_predicted_rewards_are_not_zero_and_no_later_frame_is_shown():
    method, _ = filled(lambda: Rare(6))
    slots, rewards = method.draw_rewards(400, np.random.default_rng(0))
    assert (rewards != 0).float().mean() == pytest.approx(0.5, abs=0.08)
    frames = method.replay.buffer.observations(method.replay.buffer.lead_ups(slots, 3))["obs"][
        ..., 0
    ].T
    assert frames[rewards != 0].unique(dim=0).tolist() == [[0, 0, 1]]
    assert [3, 4, 5] in frames.tolist()

    method.reward_head[-1].weight.data.zero_()
    method.reward_head[-1].bias.data.copy_(torch.tensor([0.5, 0.25, 0.25]).log())
    assert_close(method.reward_losses(slots, rewards), -(0.25 - 0.25 * rewards).log())


@pytest.mark.parametrize("task", [None, *TASKS])
def test_each_task_changes_the_encoders_gradient_and_none_leaves_a3cs(task):
    weights = dict.fromkeys(TASKS, 0) | ({task: 1} if task else {})
    (method, collect), (plain, _) = (build_method(SHORT, **SMALL | weights) for _ in range(2))
    method.update(rollout := collect(), 0)
    told = {OUTCOMES: rollout.states[..., method.network.memory_size :]}
    rollout = replace(rollout, observations=rollout.observations | told)
    plain.gradient_step(plain.loss, rollout, 0)
    first_layers = (all_arrays(learner)["adam.mean"][:256] for learner in (method, plain))
    assert torch.equal(*first_layers) == (task is None)


@pytest.mark.parametrize("sees_reward", [False, True])
@pytest.mark.parametrize("does", ["discrete", "nested"])
def test_the_lstm_is_told_the_last_action_and_reward_as_it_was_in_acting(does, sees_reward):
    method, rollout = filled(partial(ReadOff, does=does), sees_reward=sees_reward)
    network = method.network
    outcomes = network.outcomes(rollout.actions, rollout.rewards)
    assert_close(rollout.states[..., network.memory_size :], outcomes)
    assert outcomes[..., -1].any() == sees_reward

    def states(told):
        observations = rollout.observations | {OUTCOMES: told}
        return network(observations, rollout.initial_state, rollout.reset).states[..., :4]

    assert_close(states(outcomes), rollout.states[..., :4])
    is_same = (states(0 * outcomes) == states(outcomes)).all(2)[:, 0]
    assert is_same.nonzero().flatten().tolist() == [0, 10]  # the first rows of episodes


def test_an_agent_that_sees_rewards_hears_them(capsys):
    run = covey.train(Counter, steps=6, settings=SMALL | {"sees_reward": True})
    assert "only reward prediction and value replay" in "".join(capsys.readouterr())
    agent, values = run.agent, set()
    for reward in (0, 1):
        agent.reset()
        agent.act(np.zeros(1))
        agent.hear(reward)
        values.add(agent.value(np.zeros(1)))
    assert len(values) == 2
