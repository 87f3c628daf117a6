import runpy
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from support.commands import EXAMPLES
from support.methods import build_method

import covey
from covey.config.resolve import resolve
from covey.methods.common.hindsight import _future_runs
from covey.spaces.goals import ACHIEVED, DESIRED, GoalReward

Reach = runpy.run_path(EXAMPLES / "goals.py")["Reach"]


class Count(gym.Env):
    """It counts to five, and never to its goal. Each step also costs a tenth of the count."""

    observation_space = gym.spaces.Dict(
        achieved_goal=gym.spaces.Discrete(9), desired_goal=gym.spaces.Discrete(9)
    )
    action_space = gym.spaces.Discrete(2)

    def compute_reward(self, achieved, desired, info):
        return float(np.array_equal(achieved, desired))  # which is wrong for a batch

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return {"achieved_goal": 0, "desired_goal": 8}, {}

    def step(self, action):
        self.count += 1
        observation = {"achieved_goal": self.count, "desired_goal": 8}
        return observation, -self.count / 10, False, self.count == 5, {}


def test_each_step_is_replayed_with_later_goals_and_keeps_its_other_costs():
    settings = {"hindsight": 3, "envs_per_worker": 2, "rollout_steps": 4}
    method, collect = build_method(Count, method="dqn", **settings)
    for _ in range(3):  # episodes run on from one rollout to the next
        method.replay.add(collect())
    buffer = method.replay.buffer
    slots, rewards = buffer.every_step()
    before = buffer.observations(slots)
    after = buffer.observations(buffer.windows(slots, 1, 1.0).ends)
    [counts], [goals] = after[ACHIEVED].numpy(), after[DESIRED].numpy()
    assert before[DESIRED].equal(after[DESIRED])
    assert before[ACHIEVED].equal(after[ACHIEVED] - 1)
    assert Counter(counts[goals < 8].tolist()) == dict.fromkeys(range(1, 6), 3 * 4)
    assert (goals == 8).sum() == 24
    assert (goals >= counts).all()
    assert rewards == pytest.approx((counts == goals) - counts / 10)


def test_a_goal_that_never_varies_is_scaled_to_fit_those_that_will_replace_it():
    class Homing(Reach):
        def reset(self, **options):
            observation, info = super().reset(**options)
            self.goal[:] = 0
            return observation, info

    method, collect = build_method(Homing, method="sac", hindsight=4)
    method.observe(rollout := collect())
    relabelled = rollout.observations | {DESIRED: rollout.observations[ACHIEVED]}
    assert max(rows.abs().max() for rows in method.network.scale_rows(relabelled)) < 4


def test_a_steps_goal_is_any_later_state_with_equal_chance():
    rng, goals = np.random.default_rng(0), Counter()
    for _ in range(3000):
        goals.update(run[-1] for run in _future_runs(np.arange(6), rng) if run[0] <= 2 < run[-1])
    assert goals == pytest.approx({3: 1000, 4: 1000, 5: 1000}, rel=0.1)


def test_a_reward_that_only_seems_to_take_batches_is_asked_row_by_row():
    reward_of = GoalReward(Reach().observation_space, lambda one, other, _: sum(one - other))
    assert reward_of(np.arange(9.0).reshape(3, 3), np.zeros((3, 3))).tolist() == [3, 12, 21]


@pytest.mark.parametrize(("env", "method"), [(Reach, "sac"), (Count, "dqn")])
def test_it_is_on_unasked_and_a_runs_config_pins_it(env, method):
    config = resolve(env, {}, {})
    assert (config.method.name, config.method_settings.hindsight) == (method, 4)
    assert not resolve(env, {}, {"method": method}, is_pinned=True).method_settings.hindsight
    assert "ppo cannot relabel" in " ".join(resolve(env, {}, {"method": "ppo"}).notes)


def test_it_is_refused_or_explained_where_it_cannot_work():
    with pytest.raises(covey.InputError, match="needs an environment with compute_reward"):
        resolve("CartPole-v1", {}, {"method": "dqn", "hindsight": 4})
    needy = type("Needy", (Count,), {"compute_reward": lambda self, a, b, info: info["cost"]})
    assert "raised KeyError: 'cost'" in " ".join(resolve(needy, {}, {}).notes)


@pytest.mark.slow
@pytest.mark.thorough
def test_it_learns_to_reach_what_it_never_reached_by_chance():
    run = covey.train(Reach, steps=5000, seed=1, quiet=True)
    assert covey.evaluate(run.agent, 20).mean > -20
