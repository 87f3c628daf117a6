import gymnasium as gym
import numpy as np
import pytest
from support.envs import Counter, Faulty

from covey.envs.batch import EnvBatch
from covey.envs.interfaces import Episode


def test_an_end_resets_in_the_same_step_and_keeps_the_final_observation():
    envs = EnvBatch(lambda index: Counter(length=index, terminates=index == 3), range(2, 4), 0)
    first, second = (envs.step(np.zeros(2, int)) for _ in range(2))
    assert (len(first.final_observations["obs"]), first.episodes.one_by_one()) == (0, [])
    assert envs.observations["obs"].tolist() == [[0], [2]]
    assert (second.terminated.tolist(), second.truncated.tolist()) == ([0, 0], [1, 0])
    assert second.final_observations["obs"].tolist() == [[2]]
    assert second.episodes.one_by_one() == [Episode(env=2, score=3, length=2, truncated=True)]
    assert envs.step(np.zeros(2, int)).episodes.one_by_one() == [Episode(3, 6, 3, False)]
    *arrays, finals, episodes = second
    assert all(isinstance(array, np.ndarray) for array in (*arrays, *finals.values(), *episodes))


def first_observations(indices, seed):
    """[episode, environment, feature]"""
    envs = EnvBatch(lambda _: gym.make("CartPole-v1", max_episode_steps=1), indices, seed)
    seen = []
    for _ in range(3):
        seen.append(envs.observations["obs"].copy())
        envs.step(np.zeros(len(indices), int))
    return np.array(seen)


def test_an_episode_depends_on_the_run_the_environment_and_its_number_alone():
    together = first_observations(range(4), seed=1)
    np.testing.assert_array_equal(together[:, 2:], first_observations(range(2, 4), seed=1))
    both_runs = np.concatenate([together, first_observations(range(4), seed=2)])
    assert len(np.unique(both_runs.reshape(-1, 4), axis=0)) == 24


@pytest.mark.parametrize(("fault", "named"), [("nan-reward", "reward"), ("nan-observation", "obs")])
def test_a_value_that_is_not_finite_is_named(fault, named):
    envs = EnvBatch(lambda _: Faulty(fault), range(1), 0)
    for _ in range(49):
        envs.step(np.zeros(1, int))
    with pytest.raises(FloatingPointError, match=named):
        envs.step(np.zeros(1, int))


def test_a_failed_environment_is_rebuilt_and_the_others_play_on():
    failures = []
    envs = EnvBatch(
        lambda index: Faulty(only=1, env_index=index), range(2), 0, lambda *f: failures.append(f)
    )
    *_, step = (envs.step(np.zeros(2, int)) for _ in range(50))
    assert step.lost.tolist() == step.truncated.tolist() == [False, True]
    assert (step.rewards.tolist(), step.episodes.one_by_one()) == ([2, 0], [])
    assert envs.observations["obs"].tolist() == [[2], [0]]
    [(index, traceback)] = failures
    assert index == 1
    assert "the reactor melted" in traceback
