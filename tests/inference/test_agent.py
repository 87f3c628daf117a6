import shutil

import gymnasium as gym
import numpy as np
import pytest
from support.envs import Counter

import covey
from covey import InputError


def screens(count):
    env = gym.make("Pong-v4", frameskip=4)
    env.reset(seed=0)
    return [env.step(2)[0] for _ in range(30)][-count:]


def test_a_model_file_is_whole_alone(cartpole_run, tmp_path):
    alone = covey.load(shutil.copy(cartpole_run.path / "agent.safetensors", tmp_path))
    assert covey.evaluate(alone, 3) == covey.evaluate(cartpole_run.agent, 3)


def test_a_network_that_is_not_the_default_needs_nothing_repeated():
    settings = {"hidden_sizes": [7, 5, 3], "activation": "elu", "normalize_returns": False}
    run = covey.train("Pendulum-v1", steps=500, settings=settings, quiet=True)
    assert covey.evaluate(covey.load(run.path), 1).lengths == [200]


@pytest.mark.slow
def test_values_are_in_reward_units_and_bootstrap_through_time_limits():
    class Rent(Counter):
        def step(self, action):
            return self.count * 0, 100.0, *super().step(action)[2:]

    run = covey.train(
        Rent,
        method="a3c",
        steps=40_000,
        settings={"gamma": 0.9, "schedule_steps": 40_000, "rollout_steps": 4},
        seed=1,
        quiet=True,
    )
    assert run.agent.value([0.0]) == pytest.approx(100 / (1 - 0.9), rel=0.05)


def test_an_atari_agent_plays_the_stock_game_from_rgb_frames(pong_run):
    agent = covey.load(pong_run.path)
    env = agent.make_env()
    assert env.observation_space == gym.make("Pong-v4").observation_space
    assert env.spec.kwargs["frameskip"] == 4
    assert agent.act(env.reset()[0]) in env.action_space


def test_frame_history_is_kept_by_act_cleared_by_reset_and_not_touched_by_value(pong_run):
    agent, (first, second) = pong_run.agent.fork(), screens(2)
    without_history = agent.value(second)
    agent.value(first)
    assert agent.value(second) == without_history
    agent.act(first)
    assert agent.value(second) != without_history
    assert agent.fork().value(second) == without_history
    agent.reset()
    assert agent.value(second) == without_history


def test_a_mask_binds_sampled_and_likeliest_actions(pong_run):
    agent, [screen] = pong_run.agent.fork(), screens(1)
    agent.reset(seed=0)
    mask = np.array([0, 0, 1, 0, 0, 1], np.int8)
    assert {agent.act(screen, mask=mask) for _ in range(50)} == {2, 5}
    assert [agent.act(screen, True, only) for only in np.eye(6)] == list(range(6))
    with pytest.raises(InputError, match="at least one entry true"):
        agent.act(screen, mask=[False] * 6)


def test_evaluation_repeats_for_a_seed_and_plays_exactly_the_episodes_asked(cartpole_run):
    untrained = covey.train("CartPole-v1", steps=1, seed=1, quiet=True).agent
    first, again, other = (
        covey.evaluate(untrained, 7, seed, deterministic=False) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert (first.episodes, first.mean) == (7, pytest.approx(np.mean(first.lengths)))
    assert first.std == pytest.approx(np.std(first.scores))


def test_evaluation_samples_on_atari_only(cartpole_run, pong_run):
    assert covey.evaluate(cartpole_run.agent, 1).deterministic
    assert not covey.evaluate(pong_run.agent, 1).deterministic


def test_evaluation_ends_in_an_environment_with_no_time_limit():
    agent = covey.train(lambda: Counter(length=-1), steps=10, quiet=True).agent
    result = covey.evaluate(agent, 1, max_steps=500)
    assert (result.lengths, result.truncated) == ([500], [True])


def test_a_lambda_must_be_given_again_after_loading():
    run = covey.train(lambda: Counter(4), steps=10, quiet=True)
    with pytest.raises(InputError, match=r"Python object <lambda>.*--env"):
        covey.evaluate(covey.load(run.path))
    assert covey.evaluate(covey.load(run.path, env=lambda: Counter(2)), 1).lengths == [2]


def test_an_environment_with_other_spaces_is_refused(cartpole_run):
    with pytest.raises(InputError, match="Use an environment like CartPole-v1"):
        covey.load(cartpole_run.path, env="Acrobot-v1").make_env()
