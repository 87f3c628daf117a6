import math

import pytest
import torch
from support.envs import Counter
from support.methods import PLAIN, all_arrays, build_method, first_gradient

ONE_STEP = PLAIN | {"method": "ppo", "epochs": 1, "standardize_advantages": False}


def whole_gradient(old_probability, **settings):
    """Action 0 is now at probability 0.5. The advantages are 3.125, 3.25 and 2.5."""
    method, collect = build_method(Counter, **ONE_STEP | settings)
    all_arrays(method)["weights"].copy_(torch.tensor([0, 0, 0, 0, 1, 0]))
    rollout = collect()
    rollout.actions.zero_()
    rollout.log_probs.fill_(math.log(old_probability))
    method.update(rollout, 50)
    gradient = first_gradient(method)
    assert gradient[5].item() == pytest.approx(-8.875)  # the value's target is never standardised
    return gradient


def policy_gradient(old_probability, **settings):
    """Of action 0's logit."""
    return whole_gradient(old_probability, **settings)[2].item()


def test_the_gradient_uses_the_recorded_probabilities_and_vanishes_beyond_the_clip():
    assert policy_gradient(0.5) == pytest.approx(-8.875 / 2)
    assert policy_gradient(0.5 / 1.15) == pytest.approx(-1.15 * 8.875 / 2)
    assert policy_gradient(0.5 / 1.25) == 0
    assert policy_gradient(0.5 / 1.15, anneal_clip=True, schedule_steps=100) == 0


def test_standardised_advantages_have_mean_zero_and_deviation_one():
    advantages = torch.tensor([3.125, 3.25, 2.5])
    standardised = (advantages - advantages.mean()) / advantages.std()
    gradient = whole_gradient(0.5, standardize_advantages=True)
    assert gradient[2].item() == pytest.approx(0, abs=1e-5)
    # The logit's weight meets the states 0, 1 and 2.
    assert gradient[0].item() == pytest.approx(-(standardised @ torch.arange(3.0)).item() / 2)


@pytest.mark.slow
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1"])
@pytest.mark.parametrize("recurrent", [False, True])
def test_until_the_weights_move_every_ratio_is_one(env, recurrent):
    settings = {"rollout_steps": 32} | (
        {"recurrent": True, "sequence_steps": 8} if recurrent else {}
    )
    method, collect = build_method(
        env, method="ppo", minibatch_size=64, schedule_floor=0, **settings
    )
    for _ in range(3):
        moved = method.update(collect(), 0)
    frozen = method.update(collect(), 10**12)  # where the rate has fallen to zero
    assert moved["kl"] > 1e-4
    assert frozen["kl"] == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize(("steps", "size", "minibatches"), [(65, 64, 2), (64, 16, 4), (3, 1, 3)])
def test_each_epoch_takes_every_step_once(steps, size, minibatches):
    settings = {"envs_per_worker": 1, "rollout_steps": steps, "minibatch_size": size, "epochs": 3}
    settings["compile"] = False
    method, collect = build_method(lambda: Counter(length=999), method="ppo", **settings)
    seen = []
    method.network.register_forward_pre_hook(
        lambda _, given: seen.append(given[0]["obs"].flatten()) if torch.is_grad_enabled() else None
    )
    assert method.update(collect(), 0)["dropped_updates"] == 0
    assert len(seen) == all_arrays(method)["adam.count"] == 3 * minibatches
    for epoch in torch.cat(seen).view(3, steps):
        assert epoch.sort().values.tolist() == list(range(steps))
    assert all(array.isfinite().all() for array in all_arrays(method).values())
