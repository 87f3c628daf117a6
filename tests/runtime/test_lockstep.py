"""Real worker processes, in step."""

import pytest
import safetensors.torch
import torch
from support.commands import EXAMPLES, read_episodes
from support.marks import thorough
from support.methods import small_settings
from tasks import Ladder
from torch.testing import assert_close

import covey

pytestmark = pytest.mark.slow


def weights_of(run):
    return safetensors.torch.load_file(run.path / "agent.safetensors")


@pytest.mark.parametrize(
    "options",
    [
        thorough({"method": "a2c", "target_score": 40}, id="a2c to a score"),
        pytest.param(
            {
                "method": "ppo",
                "steps": 4000,
                "bonus": f"{EXAMPLES / 'curiosity.py'}:Curiosity",
                "settings": {"recurrent": True, "envs_per_worker": 4},
            },
            id="recurrent ppo with a bonus",
        ),
        thorough(
            {
                "env": Ladder,
                "method": "dqn-cts",
                "sync": "lockstep",
                "steps": 800,
                "settings": small_settings("dqn-cts") | {"replay_size": 800, "prioritized": True},
            },
            id="prioritised dqn-cts",
        ),
        thorough(
            {
                "env": "Pendulum-v1",
                "method": "qprop",
                "steps": 960,
                "settings": small_settings("qprop") | {"replay_size": 2000, "rollout_steps": 40},
            },
            id="qprop",
        ),
    ],
)
def test_equal_seeds_give_equal_bits(options):
    options = {"env": "CartPole-v1", "workers": 2, "seed": 3, "quiet": True} | options
    first, second = (covey.train(**options) for _ in range(2))
    assert_close(weights_of(first), weights_of(second), rtol=0, atol=0)
    episodes = [
        [row | {"seconds": 0} for row in read_episodes(run.path)] for run in (first, second)
    ]
    assert episodes[0] == episodes[1]
    assert {row["worker"] for row in episodes[0]} == {"0", "1"}


def test_three_workers_make_the_update_of_one_with_all_their_environments():
    # Greedy actions, so that both runs see the same steps. The gradient needs several slots.
    settings = {
        "epsilon_greedy": True,
        "epsilon_start": 0,
        "epsilon_end": 0,
        "optimizer": "rmsprop",
    }
    settings |= {"hidden_sizes": [600, 600], "rollout_steps": 20, "lr": 0.1, "follow_budget": []}
    common = {"method": "a2c", "settings": settings, "seed": 1, "quiet": True}
    together = covey.train("CartPole-v1", workers=3, envs_per_worker=2, steps=240, **common)
    alone = covey.train("CartPole-v1", workers=1, envs_per_worker=6, steps=240, **common)
    earlier = covey.train("CartPole-v1", workers=1, envs_per_worker=6, steps=120, **common)
    assert together.summary["steps"] == 240
    assert_close(weights_of(together), weights_of(alone), rtol=1e-4, atol=2e-5)
    name = "critic.linear.weight"
    assert not torch.allclose(weights_of(alone)[name], weights_of(earlier)[name], atol=1e-4)


def test_workers_with_different_numbers_of_decisions_stay_in_step():
    settings = {"repeat_warmup": 0, "rollout_steps": 2, "envs_per_worker": 1}
    run = covey.train(
        "CartPole-v1", method="a3c-repeat", sync="lockstep", workers=2, steps=400, settings=settings
    )
    assert (run.summary["steps"], run.summary["stop_reason"]) == (400, "steps")
