import gymnasium as gym
import numpy as np
import pytest
import torch

import covey
from covey.spaces import MASK


class Switches(gym.Env):
    observation_space = gym.spaces.Dict(x=gym.spaces.Box(-9, 9, (2,)))
    action_space = gym.spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        return {"x": np.ones(2)}, {MASK: np.ones(5)}

    def step(self, action):
        return {"x": action}, 1.0, False, False, {MASK: np.ones(5)}


def untrained(env, **settings):
    agent = covey.train(env, steps=1, seed=1, settings=settings, quiet=True).agent
    with torch.no_grad():
        for weight in agent.policy.parameters():
            weight.normal_(std=0.3)
    return agent


@pytest.mark.parametrize("settings", [{}, {"recurrent": True}, {"memory_traces": True}])
def test_a_batch_acts_as_an_agent_for_each_row_would(settings):
    agent, rng = untrained("Pendulum-v1", **settings), np.random.default_rng(0)
    singles = [agent.fork() for _ in range(3)]
    for step in range(5):
        observations, starts = rng.normal(size=(3, 3)), np.arange(3) == step - 1
        for single in np.compress(starts, singles):
            single.reset()
        expected = [single.act(row) for single, row in zip(singles, observations, strict=True)]
        given = list(observations) if step % 2 else observations
        assert agent.act_batch(given, starts=starts) == pytest.approx(np.array(expected), abs=1e-5)


@pytest.mark.parametrize("method", ["ppo", "dqn"])
def test_probabilities_are_those_that_it_samples_by(method):
    agent, mask = untrained(Switches, method=method), [1, 1, 1, 0, 1]
    chances = agent.probabilities({"x": [1, 2]}, mask)
    agent.reset(seed=0)
    actions = agent.act_batch({"x": np.tile([1, 2], (2000, 1))}, False, [mask] * 2000)
    counts = [np.bincount(column, minlength=n) for column, n in zip(actions.T, (2, 3), strict=True)]
    assert np.concatenate(counts) / 2000 == pytest.approx(chances, abs=0.04)
    assert chances[3] == 0


def test_probabilities_leave_the_memory_alone_and_come_from_the_module():
    agent, seen = untrained("CartPole-v1", recurrent=True), np.ones(4, np.float32)
    first = agent.probabilities(seen)
    assert agent.probabilities(seen).tolist() == first.tolist()
    logits = agent.policy({"obs": torch.ones(1, 1, 4)}).distribution.logits
    assert logits.softmax(-1).flatten().tolist() == pytest.approx(first)
    agent.act(seen)
    assert agent.probabilities(seen).tolist() != first.tolist()


def test_what_is_no_batch_is_refused():
    agent, batch = untrained(Switches, recurrent=True), {"x": np.ones((2, 2))}
    agent.act_batch(batch, mask=np.ones((2, 5)))
    for call, words in [
        (lambda: agent.act_batch(batch), "trained with an action mask"),
        (lambda: agent.act_batch(batch, mask=np.ones((1, 5))), "a row for each of 2"),
        (lambda: agent.act_batch(np.ones((2, 2)), mask=None), "no batch of observations"),
        (lambda: agent.act_batch({"x": np.ones((3, 2))}, mask=None), "remembers 2 episodes"),
        (lambda: agent.act_batch(batch, mask=None, starts=[True]), r"the shape \(2,\)"),
        (lambda: untrained("Pendulum-v1").probabilities(np.ones(3)), "no probabilities"),
    ]:
        with pytest.raises(covey.InputError, match=words):
            call()
