from functools import partial

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from gymnasium.vector import SyncVectorEnv
from support.envs import Cart, Counter, Lamp
from support.methods import build_method
from tasks import Recall

import covey
from covey.spaces.traces import Features, Traces


def memories(readings):
    traces, memory = Traces(Box(-99, 99, (1,))), None
    for reading in readings:
        memory = traces({"obs": np.float32([[reading]])}, memory)["obs"]
        yield memory[0].tolist()


def test_a_memory_is_the_reading_its_last_changes_and_three_averages():
    first, second, third = memories([8, 16, 13])
    assert first == [8, 0, 0, 0, 0, 8, 8, 8]
    assert second == [16, 8, 0, 0, 0, 9, 8 + 8 / 64, 8 + 8 / 512]
    assert third[:6] == [13, -3, 8, 0, 0, 9.5]


def test_a_first_cue_is_still_plain_after_a_hundred_steps():
    assert [*memories([1] + [0] * 100)][-1][-1] > 0.8


def test_categories_are_one_hot_from_their_start():
    features = Features(Dict(a=MultiDiscrete([2, 3], start=[1, -1]), b=Box(0, 9, (1,))))
    shown = {"obs.a": np.array([[2, -1]]), "obs.b": np.float32([[7]])}
    assert features(shown).tolist() == [[0, 1, 1, 0, 0, 7]]
    assert Features(Discrete(3, start=5))({"obs": np.array([7])}).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize("env", [Counter, lambda: SyncVectorEnv([Counter])])
def test_training_forgets_at_a_reset_and_bootstraps_from_the_last_memory(env):
    _, collect = build_method(env, memory_traces=True, envs_per_worker=1, rollout_steps=8)
    rollout, episode = collect(), list(memories([0, 1, 2, 3]))
    assert rollout.observations["obs"][rollout.valid][:6].tolist() == episode[:3] * 2
    assert rollout.final_observations["obs"].tolist() == [episode[3]] * 2


def test_the_agent_remembers_as_training_did_and_value_moves_nothing():
    agent = covey.train(Counter, steps=1, settings={"memory_traces": True}, quiet=True).agent
    for _ in range(2):
        agent.reset()
        for reading, expected in zip([3, 5, 4], memories([3, 5, 4]), strict=True):
            agent.value(np.float32([reading]))
            agent.act(np.float32([reading]))
            assert agent._memory._before.tolist() == [expected]


@pytest.mark.parametrize("env", [partial(Lamp, 32), "PongDeterministic-v4"])
def test_an_image_is_refused_with_the_memory_that_suits_it(env):
    with pytest.raises(covey.InputError, match=r"up to 1,024 features.*recurrent=true"):
        covey.train(env, settings={"memory_traces": True})


@pytest.mark.slow
@pytest.mark.surveys
def test_a_warm_start_keeps_the_memory_that_it_had_whatever_the_survey_says():
    blind = partial(Cart, shows=[0])
    for name, has_traces in (("with", True), ("without", False)):
        covey.train(blind, steps=1, settings={"memory_traces": has_traces}, out=name, quiet=True)
        agent = covey.train(blind, steps=1, init_from=name, quiet=True).agent
        assert agent._model.policy.settings.memory_traces == has_traces


@pytest.mark.slow
@pytest.mark.parametrize("is_vector", [False, True])
@pytest.mark.surveys
def test_a_cue_is_recalled_with_no_flag(is_vector):
    single = partial(Recall, 30)
    env = (lambda: SyncVectorEnv([single] * 16)) if is_vector else single
    agent = covey.train(env, steps=30_000, seed=1, quiet=True).agent
    assert covey.evaluate(agent, 32).mean == 1
