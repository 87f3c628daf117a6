"""What every method must do, in every configuration that changes what it keeps."""

import pytest
import safetensors.torch
import torch
from support.commands import EXAMPLES
from support.methods import all_arrays, build_method

from covey.methods.registry import METHODS

SMALL = {"envs_per_worker": 2, "rollout_steps": 8}
CASES = [
    ("CartPole-v1", {}),
    ("CartPole-v1", {"preset": "paper"}),
    ("CartPole-v1", {"optimizer": "adam", "shared_optimizer": False}),
    ("CartPole-v1", {"recurrent": True, "separate_critic": True}),
    ("Pendulum-v1", {"bonus": f"{EXAMPLES / 'curiosity.py'}:Curiosity"}),
    ("ALE/Pong-v5", {}),
]


def resumes_exactly(name, env, settings, leave_out=None):
    method, collect = build_method(env, seed=1, method=name, **SMALL, **settings)
    for update in range(3):
        method.update(collect(100_000 * update), 100_000 * update)
    saved = safetensors.torch.load(safetensors.torch.save(all_arrays(method)))

    rebuilt, _ = build_method(env, seed=2, method=name, **SMALL, **settings)
    for key, array in all_arrays(rebuilt).items():
        if key != leave_out:
            array.copy_(saved[key])

    rollout = collect()
    rebuilt.actor(48)
    if method.update(rollout, 64) != rebuilt.update(rollout, 64):
        return False
    ours, theirs = (all_arrays(each) | each.policy.state_dict() for each in (method, rebuilt))
    return all(torch.equal(ours[key], theirs[key]) for key in ours)


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize(("env", "settings"), CASES, ids=str)
def test_a_method_rebuilt_from_its_state_makes_the_same_next_update(name, env, settings):
    assert resumes_exactly(name, env, settings)


@pytest.mark.parametrize("key", ["weights", "adam.count", "muon.velocity", "critic.returns.mean"])
def test_that_check_notices_a_missing_array(key):
    assert not resumes_exactly("a3c", "CartPole-v1", {}, leave_out=key)


@pytest.mark.parametrize("name", METHODS)
def test_one_step_of_one_environment_leaves_finite_weights(name):
    method, collect = build_method("Pendulum-v1", method=name, envs_per_worker=1, rollout_steps=1)
    for step in range(20):
        assert method.update(collect(), step)["dropped_updates"] == 0
    assert all(array.isfinite().all() for array in all_arrays(method).values())
