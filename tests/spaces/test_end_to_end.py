"""Every kind of space, from the environment to a saved agent. `ReadOff` asserts legal actions."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete
from support.envs import Counter
from support.marks import thorough
from support.methods import methods_that_take, small_settings
from tasks import ACTIONS, OBSERVATIONS, ReadOff

import covey

pytestmark = pytest.mark.slow

KINDS = [*({"sees": kind} for kind in OBSERVATIONS), *({"does": kind} for kind in ACTIONS)]
NEEDS = {"box": ["continuous"], "nested": ["continuous", "discrete"]}
SLOW_TO_LEARN = [{"does": "box"}, {"does": "nested"}]
BRIEF = {"sync": "local", "seed": 1, "quiet": True}
SMALL = {"envs_per_worker": 2, "rollout_steps": 8}


def with_short_schedule(method, steps):
    return small_settings(method) | (
        {"schedule_steps": steps} if method in methods_that_take("gradients") else {}
    )


@pytest.mark.parametrize("kind", [thorough(k) if k in SLOW_TO_LEARN else k for k in KINDS], ids=str)
def test_the_default_method_learns_to_read_its_action_off_the_observation(kind):
    run = covey.train(ReadOff, env_args=kind, steps=50_000, target_score=0.85, **BRIEF)
    assert covey.evaluate(covey.load(run.path, env=ReadOff), 5).mean > 0.8


@pytest.mark.parametrize(
    ("method", "does"),
    [
        (method, does)
        for does in ACTIONS
        for method in methods_that_take("vectors", *NEEDS.get(does, ["discrete"]))
    ],
)
def test_every_method_takes_every_kind_of_action_that_it_can(method, does):
    env_args = {"sees": "nested", "does": does}
    settings = with_short_schedule(method, 100)
    run = covey.train(
        ReadOff, method=method, env_args=env_args, steps=64, settings=settings, **BRIEF
    )
    for deterministic in (True, False):
        assert covey.evaluate(run.agent, 1, deterministic=deterministic).lengths == [10]


@pytest.mark.parametrize("sees", OBSERVATIONS)
@pytest.mark.parametrize("method", ["sarsa", "nec"])
def test_held_rows_and_replay_take_every_kind_of_observation(method, sees):
    options = {"method": method, "env_args": {"sees": sees}, "settings": small_settings(method)}
    run = covey.train(ReadOff, steps=48, **options, **BRIEF)
    assert covey.evaluate(run.agent, 1).lengths == [10]


class Guarded(Counter):
    """Pays best for illegal actions, and raises on one. `place` is where it keeps its mask."""

    action_space = Discrete(4, start=2)

    def __init__(self, place):
        super().__init__(length=12)
        self.place = place
        if place == "observation":
            self.observation_space = Dict(count=Box(0, 99, (1,)), action_mask=MultiBinary(4))
        if place == "method":
            self.action_masks = lambda: self.legal.tolist()

    def reset(self, *, seed=None, options=None):
        return self.show(super().reset(seed=seed)[0], False)

    def step(self, action):
        assert self.legal[action - 2], "an illegal action"
        count, _, _, over, _ = super().step(action)
        observation, info = self.show(count, over)
        return observation, float(action), False, over, info

    def show(self, count, over):
        self.legal = (self.np_random.permutation(4) < 2).astype(np.int8) * (not over)
        if self.place == "observation":
            return {"count": count, "action_mask": self.legal}, {}
        return count, {"action_mask": self.legal} if self.place == "info" else {}


@pytest.mark.parametrize("place", ["observation", "info", "method"])
@pytest.mark.parametrize(
    "options",
    [{"method": name} for name in methods_that_take("discrete", "vectors")]
    + [{"preset": "separate-greedy"}],
    ids=str,
)
def test_a_mask_binds_training_and_evaluation(place, options):
    settings = with_short_schedule(options.get("method", "a3c"), 200)
    rows = []
    run = covey.train(
        lambda: Guarded(place),
        steps=200,
        settings=settings,
        callback=rows.append,
        **options,
        **BRIEF,
    )
    assert rows[-1].get("dropped_updates") == (None if options.get("method") == "cem" else 0)
    if "entropy" in rows[0] and "a3c-" not in options.get("method", ""):
        assert rows[0]["entropy"] <= np.log(2) + 1e-5  # the loss sees the mask too
    for deterministic in (True, False):
        assert covey.evaluate(run.agent, 2, deterministic=deterministic).lengths == [12, 12]


@pytest.mark.parametrize("method", ["ppo", "a3c-repeat", "a3c-sequence"])
def test_a_mask_binds_each_of_several_choices(method):
    class Panel(Counter):
        action_space = Dict(dials=MultiDiscrete([3, 2]), gain=Box(0, 1, ()), lights=MultiBinary(2))

        def action_masks(self):
            odd = int(self.count[0]) % 2
            return {"dials": ([0, odd, 1 - odd], [0, 0]), "lights": [odd, 0]}

        def step(self, action):
            odd = int(self.count[0]) % 2
            assert action["dials"].tolist() == [2 - odd, 0]
            assert action["lights"].tolist() in ([0, 0], [odd, 0])
            return super().step(action)

    settings = SMALL | {"schedule_steps": 100}
    run = covey.train(Panel, method=method, steps=200, settings=settings, **BRIEF)
    assert covey.evaluate(run.agent, 3, deterministic=False).mean == 6


@pytest.mark.parametrize(
    ("mask", "message"),
    [([1, 1, 1], "needs 2 entries"), ("yes", "needs 2"), ([0, 0], "nothing legal")],
)
def test_a_mask_that_cannot_work_is_refused_before_starting(mask, message, tmp_path):
    class Masked(Counter):
        def action_masks(self):
            return mask

    with pytest.raises(covey.InputError, match=message):
        covey.train(Masked)
    assert not list(tmp_path.iterdir())
