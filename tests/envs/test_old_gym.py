import types

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple

import covey
from covey.envs.batch import EnvBatch
from covey.envs.source import find_source

pytestmark = pytest.mark.surveys


class Old:
    """No base class, a `seed` method, a bare observation from `reset`, and four values."""

    observation_space = Box(0, 9, (1,))
    action_space = Discrete(2)

    def __init__(self, times_out=False):
        self.times_out, self.rng = times_out, None

    def seed(self, seed):
        self.rng = np.random.default_rng(seed)

    def reset(self):
        self.steps = 0
        return self.rng.random(1)

    def step(self, action):
        self.steps += 1
        done = self.steps == 2
        return (
            np.ones(1),
            np.array([action]),
            done,
            {"TimeLimit.truncated": done and self.times_out},
        )


class OldSubclass(Old, gym.Env):
    pass


class WithOldSpaces(Old):
    observation_space = type("Box", (types.SimpleNamespace,), {})(
        low=np.zeros(1), high=np.ones(1), shape=(1,), dtype=np.float64
    )
    action_space = type("Discrete", (types.SimpleNamespace,), {})(n=2)


@pytest.mark.parametrize("env", [Old, OldSubclass, WithOldSpaces])
@pytest.mark.parametrize("times_out", [False, True])
def test_done_is_told_apart_and_episodes_are_seeded(env, times_out):
    source = find_source(env, {"times_out": times_out})
    envs, twins = (EnvBatch(source.make, range(2), seed=1) for _ in range(2))
    assert envs.observations["obs"].tolist() == twins.observations["obs"].tolist()
    assert len(np.unique(envs.observations["obs"])) == 2
    _, last = (envs.step(np.ones(2, int)) for _ in range(2))
    assert (last.terminated[0], last.truncated[0]) == (not times_out, times_out)
    assert last.episodes.score[0] == 2


def test_it_trains_and_evaluates_under_a_registered_id_too():
    gym.register("OldStyle-v0", Old, max_episode_steps=5)
    for env in (Old, "OldStyle-v0"):
        run = covey.train(env, target_score=2, seed=1, quiet=True)
        assert covey.evaluate(run.agent, 3).mean == 2


def test_an_observation_that_looks_like_a_pair_with_info_is_kept_whole():
    class Paired(Old):
        observation_space = Tuple([Discrete(2), Dict(a=Discrete(2))])

        def reset(self):
            return 1, {"a": 0}

    assert find_source(Paired, {}).make().reset(seed=0) == ((1, {"a": 0}), {})
