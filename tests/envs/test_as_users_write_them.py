"""Environments as people really write them are learned, or refused by name."""

import random
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from faults.live_run import outcome
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from support.envs import Counter, Cue

import covey
from covey import InputError
from covey.tools.check import check


class Levers(gym.Env):
    """Pays for `a` equal to the cue and `b` to 2. Its mask forbids `b`'s 0, and goes by `order`."""

    def __init__(self, order="ab", bound=1, sight="cue"):
        choices = {"a": Discrete(2), "b": Discrete(3)}
        self.action_space = Dict([*((k, choices[k]) for k in order), ("c", Box(-bound, bound))])
        sights = {"a": (sight, Discrete(2)), "b": ("other", Discrete(2))}
        self.observation_space, self.sight = Dict([sights[key] for key in order]), sight
        self.mask = np.concatenate([{"a": [1, 1], "b": [0, 1, 1]}[key] for key in order])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue = int(self.np_random.integers(2))
        return {self.sight: self.cue, "other": 0}, {"action_mask": self.mask}

    def step(self, action):
        assert action["b"]
        reward = float(action["a"] == self.cue and action["b"] == 2)
        return {self.sight: 0, "other": 0}, reward, True, False, {}


@pytest.fixture(scope="module")
def levers(tmp_path_factory):
    return covey.train(
        Levers, steps=8000, seed=1, out=tmp_path_factory.mktemp("x"), quiet=True
    ).path


@pytest.mark.slow
def test_fields_go_by_name_everywhere(levers):
    other = partial(Levers, "ba")
    assert covey.evaluate(covey.load(levers, env=other)).mean == 1
    for run in (
        covey.train(other, init_from=levers, steps=64, quiet=True),
        covey.resume(levers, env=other, steps=8064, quiet=True),
    ):
        assert (run.summary["score"] > 0.8, run.summary["restarts"]) == (True, 0)
        assert covey.evaluate(run.agent).mean == 1


@pytest.mark.parametrize("change", [{"bound": 100}, {"sight": "hint"}])
def test_every_command_refuses_changed_spaces_and_leaves_the_agent(levers, change):
    other, before = partial(Levers, **change), outcome(levers)
    for command in (
        lambda: covey.resume(levers, env=other, steps=9000),
        lambda: covey.train(other, init_from=levers),
        lambda: covey.evaluate(covey.load(levers, env=other)),
    ):
        with pytest.raises(InputError, match="does not fit the environment"):
            command()
    assert outcome(levers) == before


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (lambda: gym.wrappers.NormalizeObservation(Counter()), "NormalizeObservation keeps"),
        (lambda: gym.wrappers.NormalizeReward(Counter()), "NormalizeReward keeps"),
        (
            partial(
                Cue, Box(0, 255, (16, 16), np.uint8), lambda c: np.full((16, 16), 0.1 + 0.8 * c)
            ),
            "fractions",
        ),
        (partial(Cue, Box(0, 255, (2,), np.uint8), lambda c: np.array([c, 300])), "holds 300"),
        (partial(Cue, MultiDiscrete([2, 2]), lambda c: [2, c]), "holds 2"),
        (partial(Cue, Discrete(2), lambda c: 0.25 + c / 2), "fractions"),
    ],
)
def test_what_would_be_learned_wrongly_is_refused_by_train_and_check_alike(env, words):
    with pytest.raises(InputError, match=words):
        covey.train(env)
    assert [
        words in finding.problem for finding in check(env, {}).findings if finding.breaks_training
    ] == [True]


@pytest.mark.slow
def test_a_bare_number_serves_for_a_box_of_one():
    env = partial(Cue, Dict(x=Box(0, 1, (1,))), lambda cue: {"x": float(cue)})
    assert covey.evaluate(covey.train(env, steps=4000, seed=1, quiet=True).agent).mean == 1
    assert not any(finding.breaks_training for finding in check(env, {}).findings)


@pytest.mark.parametrize(("env", "is_flat"), [("MountainCar-v0", True), ("CartPole-v1", False)])
def test_check_tells_of_a_constant_reward_unless_lengths_differ(env, is_flat):
    assert any("constant" in finding.problem for finding in check(env, {}).findings) == is_flat


class Dice(Counter):
    def __init__(self):
        super().__init__()
        self.offset = np.random.rand()

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.offset + np.random.rand() + random.random(), *rest


def test_the_global_generators_are_seeded_and_then_left_as_found():
    results = []
    for seed in (1, 2):
        np.random.seed(seed)
        random.seed(seed)
        run = covey.train(Dice, steps=200, seed=5, callback=lambda _: np.random.rand(), quiet=True)
        results.append((outcome(run.path), covey.evaluate(run.agent).scores))
        assert np.random.rand() == np.random.RandomState(seed).rand()
        assert random.random() == random.Random(seed).random()
    assert results[0] == results[1]
    assert len(set(results[0][1])) == 10


@pytest.mark.slow
def test_workers_know_the_ids_that_the_script_has_registered():
    Path("script.py").write_text(
        "import covey, gymnasium as gym\n"
        "gym.register('Mine-v0', gym.spec('CartPole-v1').entry_point, max_episode_steps=3)\n"
        "run = covey.train(lambda: gym.make('Mine-v0'), workers=2, steps=200)\n"
        "assert (run.summary['score'], run.summary['restarts']) == (3, 0)"
    )
    subprocess.run([sys.executable, "script.py"], check=True)


@pytest.mark.slow
def test_an_environment_in_a_file_may_spawn_a_process_of_its_own():
    Path("random.py").write_text(
        "import multiprocessing\n"
        "from gymnasium.envs.classic_control import CartPoleEnv\n"
        "def simulate(): pass\n"
        "def make():\n"
        "    child = multiprocessing.get_context('spawn').Process(target=simulate)\n"
        "    child.start(); child.join()\n"
        "    assert child.exitcode == 0\n"
        "    return CartPoleEnv()"
    )
    Path("elsewhere").mkdir()
    flags = ["train", "../random.py:make", "--steps", "9", "--envs-per-worker", "1"]
    subprocess.run([sys.executable, "-m", "covey", *flags], check=True, cwd="elsewhere")
