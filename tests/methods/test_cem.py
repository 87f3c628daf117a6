import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from gymnasium.spaces import Box
from support.commands import read_episodes
from support.methods import build_method, plain
from torch.testing import assert_close

import covey
from covey.methods.cem.method import fit_elites

LINEAR = plain("cem") | {"envs_per_worker": 3, "population": 4, "elite_share": 0.5}
LINEAR |= {"same_starts": False, "extra_noise": 0.1, "noise_decay": 1, "mean_rate": 1}


class Dial(gym.Env):
    """Pays its action at each step. Each copy has episodes of another length."""

    observation_space = Box(-1, 1, (1,))
    action_space = Box(-np.inf, np.inf, (1,))

    def __init__(self, env_index=0):
        self.length = 2 + 3 * env_index

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.steps += 1
        return np.zeros(1, np.float32), float(action[0]), False, self.steps == self.length, {}


@pytest.mark.parametrize(("share", "expected"), [(0.5, (3.5, 0.5)), (0.01, (4, 0))])
def test_the_elites_mean_and_deviation(share, expected):
    samples = torch.tensor([3.0, 1, 4, 2])
    assert tuple(map(float, fit_elites(samples[:, None], samples, share))) == expected


def biases(method):
    """Of each environment's candidates. With nothing to see, that is their action."""
    return method.candidates()[..., 2].clone()


@pytest.mark.parametrize("rollout_steps", [1, 3, 4, 40])
def test_a_generation_is_fitted_to_each_candidates_own_whole_episode(rollout_steps):
    settings = LINEAR | {"rollout_steps": rollout_steps, "extra_noise": 0.5}
    method, collect = build_method(Dial, **settings)
    for generation in range(4):
        played = biases(method)[1:, :2]
        while "best_score" not in (metrics := method.update(collect(), 0)):
            pass
        scores = played * torch.tensor([[5], [8]])
        assert metrics["population_score"] == pytest.approx(scores.mean().item(), rel=1e-4)
        elites = played.flatten()[scores.flatten().topk(2).indices]
        assert_close(method.policy.actor.mean.bias[0], elites.mean())
        assert_close(method.std[2], elites.std(correction=0) + 0.5 / (1 + generation))
    assert method.policy.actor.log_std.exp().item() == pytest.approx(0.6)


def test_a_smoothed_mean_moves_part_of_the_way_to_the_elites():
    method, collect = build_method(Dial, **LINEAR | {"rollout_steps": 40, "mean_rate": 0.25})
    expected = 0
    for _ in range(3):
        played = biases(method)[1:, :2]
        method.update(collect(), 0)
        elites = played.flatten()[(played * torch.tensor([[5], [8]])).flatten().topk(2).indices]
        expected = 0.75 * expected + 0.25 * elites.mean()
        assert_close(method.policy.actor.mean.bias[0], expected)


class Lottery(Dial):
    """One step, whose pay is mostly the luck of its seed."""

    def reset(self, *, seed=None, options=None):
        self.luck = 1000 * np.random.default_rng(seed).normal()
        return super().reset()

    def step(self, action):
        return np.zeros(1, np.float32), self.luck + float(action[0]), True, False, {}


@pytest.mark.parametrize("same_starts", [True, False])
def test_with_the_same_starts_luck_picks_no_elite(same_starts):
    settings = {"same_starts": same_starts, "population": 16, "rollout_steps": 8}
    method, collect = build_method(Lottery, **LINEAR | settings)
    winners = biases(method)[1:, :8].amax(0)
    method.update(collect(), 0)
    assert torch.isclose(method.policy.actor.mean.bias[0], winners.mean()) == same_starts


def test_the_score_and_the_saved_agent_are_the_means():
    run = covey.train(Dial, steps=240, seed=1, quiet=True, settings=LINEAR | {"rollout_steps": 16})
    own = [float(row["return"]) for row in read_episodes(run.path) if row["env"] == "0"]
    assert own[:8] == [0] * 8
    assert run.summary["score"] == pytest.approx(np.mean(own[-20:]), abs=1e-3)
    longer = covey.resume(run.path, steps=288, env=Dial, quiet=True)
    *_, last = (row for row in read_episodes(longer.path) if row["env"] == "0")
    assert float(last["return"]) == pytest.approx(2 * run.agent.act(np.zeros(1))[0], abs=1e-3)


@pytest.mark.slow
def test_two_workers_search_as_one_with_all_their_environments():
    settings = LINEAR | {"rollout_steps": 10}
    options = {"steps": 600, "seed": 1, "quiet": True, "settings": settings}
    del settings["envs_per_worker"]
    runs = [
        covey.train("CartPole-v1", workers=n, envs_per_worker=4 // n, **options) for n in (1, 2)
    ]
    alone, together = (safetensors.torch.load_file(run.path / "agent.safetensors") for run in runs)
    assert_close(alone, together)
    assert alone["actor.logits.weight"].all()


def test_one_environment_is_refused():
    with pytest.raises(covey.InputError, match="two at least"):
        covey.train("CartPole-v1", method="cem", envs_per_worker=1)
