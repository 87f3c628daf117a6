import re
import tomllib

import gymnasium as gym
import numpy as np
import pytest
import torch
from support.methods import all_arrays, build_method

import covey


class Blink(gym.Env):
    """Its top left cell turns white at the third step, and nothing is ever paid."""

    observation_space = gym.spaces.Box(0, 255, (28, 20, 1), np.uint8)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time, self.screen = 0, np.zeros((28, 20, 1), np.uint8)
        return self.screen, {}

    def step(self, action):
        self.time += 1
        self.screen[:4, :4] = 255 * (self.time >= 3)
        return self.screen, 0.0, self.time == 4, False, {}


def blinking(weight):
    plain = {"normalize_observations": False, "entropy_weight": 0, "muon_weight_decay": 0}
    return build_method(Blink, envs_per_worker=1, rollout_steps=8, nexting_weight=weight, **plain)


def test_a_target_is_the_discounted_mean_of_a_cells_changes_until_the_episode_ends():
    method, collect = blinking(1)
    changes = method.nexting.coming_changes(collect())[:, 0]
    episode = [0.64 / 2.952, 0.8 / 2.44, 1 / 1.8, 0]
    assert changes[:, 0].tolist() == pytest.approx(2 * episode)
    assert not changes[:, 1:].any()


@pytest.mark.parametrize("weight", [0, 1])
def test_it_trains_the_encoder_where_no_reward_does(weight):
    method, collect = blinking(weight)
    first = all_arrays(method)["weights"].clone()
    history = [method.update(collect(), step) for step in range(8, 328, 8)]
    assert torch.equal(all_arrays(method)["weights"], first) == (not weight)
    if weight:
        assert history[-1]["nexting_loss"] < history[0]["nexting_loss"] / 2


@pytest.mark.slow
def test_a_run_whose_config_does_not_name_it_resumes_without_it():
    off = {"nexting_weight": 0, "optimism": 0}
    run = covey.train("ALE/Pong-v5", steps=16, workers=1, quiet=True, settings=off)
    config = run.path / "config.toml"
    config.write_text(re.sub(r"(?m)^(nexting_weight|optimism) = .*\n", "", config.read_text()))
    assert covey.resume(run.path, steps=32, quiet=True).summary["steps"] == 32
    assert tomllib.loads(config.read_text()).items() >= off.items()
