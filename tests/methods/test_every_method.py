"""What every method must do, in every configuration that changes what it keeps."""

from dataclasses import replace
from functools import partial

import gymnasium as gym
import pytest
import safetensors.torch
import torch
from support.commands import EXAMPLES
from support.marks import thorough
from support.methods import all_arrays, build_method, methods_that_take, small_settings, taken_by
from tasks import Ladder, ReadOff

from covey.envs.batch import ENDS_RETURN
from covey.exploration.pseudo_counts import DensitySettings, PseudoCounts

CURIOSITY = f"{EXAMPLES / 'curiosity.py'}:Curiosity"
SHORT = partial(Ladder, limit=5)
CASES = [
    (name, env, settings)
    for env, settings, needs in [
        ("CartPole-v1", {}, ["discrete", "vectors"]),
        (SHORT, {"preset": "paper"}, ["discrete", "published"]),
        ("CartPole-v1", {"optimizer": "adam", "shared_optimizer": False}, ["discrete", "vectors"]),
        (SHORT, {"recurrent": True}, ["recurrent"]),
        (
            "CartPole-v1",
            {"recurrent": True, "separate_critic": True},
            ["recurrent", "critic", "vectors"],
        ),
        ("Pendulum-v1", {"bonus": CURIOSITY}, ["continuous", "vectors"]),
    ]
    for name in methods_that_take(*needs)
] + [
    (name, partial(ReadOff, sees="image", does="box"), settings)
    for name in ("qprop", "sac")
    for settings in ({}, {"preset": "paper"})
]
ON_PONG = [
    (pytest.param if name in ("a3c", "dqn") else thorough)(name, "ALE/Pong-v5", {})
    for name in methods_that_take("discrete")
]


def resumes_exactly(name, env, settings, leave_out=None):
    settings = taken_by(name, small_settings(name) | settings)
    del settings["method"]
    method, collect = build_method(env, seed=1, method=name, **settings)
    for update in range(3):
        method.update(collect(100_000 * update), 100_000 * update)
    saved = safetensors.torch.load(safetensors.torch.save(all_arrays(method)))

    rebuilt, _ = build_method(env, seed=2, method=name, **settings)
    for key, array in all_arrays(rebuilt).items():
        if key != leave_out:
            array.copy_(saved[key])
    for key, ring in method.state().appended.items():
        rebuilt.state().appended[key].append(ring.read(0, ring.count))

    rollout = collect()
    rebuilt.actor(48)
    if method.update(rollout, 64) != rebuilt.update(rollout, 64):
        return False
    ours, theirs = (
        all_arrays(learner) | learner.policy.state_dict() for learner in (method, rebuilt)
    )
    return all(ours[key].numpy().tobytes() == theirs[key].numpy().tobytes() for key in ours)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "env", "settings"), CASES + ON_PONG)
def test_a_method_rebuilt_from_its_state_makes_the_same_next_update(name, env, settings):
    assert resumes_exactly(name, env, settings)


@pytest.mark.parametrize(
    "key", ["weights", "adam.count", "muon.velocity", "critic.scale.returns.mean"]
)
def test_that_check_notices_a_missing_array(key):
    assert not resumes_exactly("a3c", "CartPole-v1", {}, leave_out=key)


@pytest.mark.slow
@pytest.mark.parametrize("name", methods_that_take("vectors"))
def test_one_step_of_one_environment_leaves_finite_weights(name):
    env = "Pendulum-v1" if name in methods_that_take("continuous") else "CartPole-v1"
    settings = small_settings(name) | {"envs_per_worker": 1, "rollout_steps": 1}
    settings |= {"cem": {"envs_per_worker": 2}, "feudal": {"horizon": 1}}.get(name, {})
    method, collect = build_method(env, method=name, **settings)
    dropped = [method.update(collect(), step).get("dropped_updates") for step in range(24)]
    assert set(dropped) - {None} == ({0} if name in methods_that_take("gradients") else set())
    assert all(array.isfinite().all() for array in method.state().common.values())


class Idling(gym.Wrapper):
    """Spends a step after each episode's end, as a vector that resets on the next step does."""

    def reset(self, **options):
        self.is_over = False
        return super().reset(**options)

    def step(self, action):
        if self.is_over:
            return self.last, 0.0, False, True, {}
        self.last, reward, terminated, truncated, _ = super().step(action)
        self.is_over = terminated or truncated
        return self.last, reward, False, False, {ENDS_RETURN: self.is_over}


def with_idle_rows(rollout, junk):
    """Each row that `Idling` spent is not valid, and holds that junk."""
    idle, is_kept = rollout.truncated.clone(), ~rollout.truncated[rollout.ended]
    seen = rollout.observations["obs"].clone()
    seen[idle] = junk
    return replace(
        rollout,
        observations=rollout.observations | {"obs": seen},
        actions=rollout.actions.index_put((idle,), rollout.actions.new_tensor(junk % 2)),
        log_probs=rollout.log_probs.masked_fill(idle, -junk),
        terminated=rollout.terminated & torch.tensor([True, False]),
        truncated=rollout.terminated & torch.tensor([False, True]),
        valid=~idle,
        final_observations={n: rows[is_kept] for n, rows in rollout.final_observations.items()},
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", methods_that_take())
def test_rows_that_are_not_valid_teach_nothing(name):
    does = "discrete" if name in methods_that_take("discrete") else "box"
    sees = "vector" if name in methods_that_take("vectors") else "image"

    def make_env():
        return Idling(gym.wrappers.TimeLimit(ReadOff(sees=sees, does=does), 4))

    one, collect = build_method(make_env, method=name, **small_settings(name))
    other, _ = build_method(make_env, method=name, **small_settings(name))
    for step in range(4):
        rollout = collect(step)
        other.actor(step)
        assert rollout.truncated.any()
        metrics = one.update(with_idle_rows(rollout, 1), step)
        assert metrics == other.update(with_idle_rows(rollout, 2), step)
    for key, array in one.state().common.items():
        assert torch.equal(array, other.state().common[key]), key


@pytest.mark.parametrize("name", methods_that_take("gradients", "vectors"))
def test_every_gradient_comes_from_one_call_that_can_be_replaced(name):
    env = "Pendulum-v1" if name in methods_that_take("continuous") else "CartPole-v1"
    method, collect = build_method(env, method=name, **small_settings(name))
    moved = set()

    def stand_in(loss, batch, step, optimizers):
        moved.update(members := optimizers.members.values())
        dropped = [torch.full_like(member.weights, torch.nan) for member in members]
        return dropped, {"entropy": 0.0}

    method.gradient = stand_in
    before = {member: member.weights.clone() for member in method.optimizer.members.values()}
    for step in range(3):
        method.update(collect(), step)
    assert moved
    assert all(torch.equal(member.weights, before[member]) for member in moved)


@pytest.mark.parametrize("name", ["a3c", "a3c-lstm", "dqn"])
def test_a_cts_method_is_its_base_on_rewards_with_the_bonus_added_by_hand(name):
    settings = small_settings(name) | {"clip_rewards": True, "normalize_returns": False}
    settings |= {"monte_carlo_weight": 0.1} if name == "dqn" else {}
    method, collect = build_method(
        SHORT, method=f"{name}-cts", **settings, density_size=7, bonus_weight=0.2
    )
    base, _ = build_method(SHORT, method=name, **settings)
    model = PseudoCounts("cts", DensitySettings(7), base.policy.spaces, 1, base.sync)
    for step in range(3):
        rollout = collect()
        base.actor(step)  # which takes up the newest weights, as collecting did
        rollout.rewards[0] = 5
        rewards = rollout.rewards.clamp(max=1) + 0.2 * model.reward(rollout).float()
        base.update(replace(rollout, rewards=rewards.clamp(max=1)), step)
        assert method.update(rollout, step)["bonus"] > 0
    assert torch.equal(all_arrays(method)["weights"], all_arrays(base)["weights"])
