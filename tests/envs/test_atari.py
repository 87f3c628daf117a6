"""The fast path against the stock Gymnasium game, on the real emulator."""

import gymnasium as gym
import numpy as np
import pytest
from support.commands import read_episodes
from support.methods import methods_that_take

import covey
from covey import InputError
from covey.config.layers import Layers
from covey.config.resolve import resolve
from covey.envs.atari.fast import FastAtari
from covey.envs.atari.frames import FrameStack
from covey.envs.atari.rules import Rules
from covey.envs.atari.stock import make_stock_game
from covey.methods.registry import find_method


def make_task(env_id, env_args=None, **settings):
    return resolve(env_id, env_args or {}, settings).task


def make_fast(task):
    return FastAtari(Rules.of(task.source, task.atari), task.atari, task.raw_spaces)


def assert_same_games(task, stock, steps):
    """Returns how many rewards and ends there were, so that a test can show it saw some."""
    fast, stack = make_fast(task), FrameStack(stock.observation_space, task.atari)
    rewards, ends, is_over, seed = 0, 0, True, 3
    for action in np.random.default_rng(0).integers(stock.action_space.n, size=steps):
        if is_over:
            stack.clear()
            shown, (screen, _) = fast.reset(seed=seed)[0], stock.reset(seed=seed)
            np.testing.assert_array_equal(shown, stack.push_rgb(screen))
            seed = None
        shown, *outcome, _ = fast.step(action)
        screen, *stock_outcome, _ = stock.step(action)
        assert outcome == stock_outcome
        assert np.array_equal(shown, stack.push_rgb(screen))
        is_over = any(outcome[1:])
        rewards, ends = rewards + bool(outcome[0]), ends + is_over
    return rewards, ends


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "stock_id", "stock_args", "steps"),
    [
        ("PongDeterministic-v4", "Pong-v4", {"frameskip": 4}, 1200),
        ("ALE/Breakout-v5", "ALE/Breakout-v5", {}, 500),
        ("Breakout-v4", "Breakout-v4", {}, 600),
        ("Qbert-v0", "Qbert-v0", {}, 700),
        ("SpaceInvadersDeterministic-v4", "SpaceInvaders-v4", {"frameskip": 3}, 1500),
        ("ALE/AirRaid-v5", "ALE/AirRaid-v5", {}, 1200),  # a taller screen and another palette
    ],
)
def test_same_rewards_ends_and_input_as_the_stock_game(env_id, stock_id, stock_args, steps):
    task = make_task(env_id)
    rewards, ends = assert_same_games(task, gym.make(stock_id, **stock_args), steps)
    assert rewards
    assert ends


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "env_args", "settings"),
    [
        ("SeaquestNoFrameskip-v4", {}, {}),
        ("SeaquestNoFrameskip-v0", {}, {"noop_max": 30, "frame_size": 84, "frame_stack": 4}),
        ("ALE/Seaquest-v5", {}, {"frame_skip": [1, 3], "max_pool": True, "color": True}),
        ("ALE/Carnival-v5", {}, {"frame_skip": [2, 6], "resize": False, "frame_stack": 1}),
        ("ALE/Breakout-v5", {"mode": 4, "difficulty": 1, "full_action_space": True}, {}),
        ("ALE/Breakout-v5", {"frameskip": [3, 6], "repeat_action_probability": 0.5}, {}),
    ],
    ids=str,
)
def test_every_setting_holds_in_the_agents_own_environment_too(env_id, env_args, settings):
    task = make_task(env_id, env_args | {"max_num_frames_per_episode": 400}, **settings)
    _, ends = assert_same_games(task, make_stock_game(task.source, task.atari), 250)
    assert ends


@pytest.mark.slow
@pytest.mark.parametrize(
    ("env_id", "settings", "frames"),
    [
        ("ALE/Pong-v5", {}, {4}),
        ("PongDeterministic-v4", {}, {4}),
        ("PongNoFrameskip-v4", {}, {4}),
        ("Pong-v4", {}, {2, 3, 4}),
        ("ALE/Pong-v5", {"frame_skip": [3, 5]}, {3, 4, 5}),
        ("PongNoFrameskip-v4", {"frame_skip": 1}, {1}),
    ],
)
def test_frames_in_a_step(env_id, settings, frames):
    game = make_fast(make_task(env_id, **settings))
    game.reset(seed=0)
    counts = [game.step(0) and game.ale.getEpisodeFrameNumber() for _ in range(40)]
    assert set(np.diff(counts)) == frames


def test_pooling_shows_the_brighter_of_the_last_two_frames():
    task = make_task("SeaquestNoFrameskip-v4")
    pooled, single = make_stock_game(task.source, task.atari), gym.make("SeaquestNoFrameskip-v4")
    pooled.reset(seed=0)
    single.reset(seed=0)
    flickers = 0
    for _ in range(100):
        shown = pooled.step(3)[0]
        *_, earlier, latest = (single.step(3)[0] for _ in range(4))
        assert np.array_equal(shown, np.maximum(earlier, latest))
        flickers += not np.array_equal(shown, latest)
    assert flickers


@pytest.mark.slow
@pytest.mark.parametrize("size", [(42, 40), (84, 84), (210, 160), (256, 17)])
@pytest.mark.parametrize("color", [False, True])
def test_frames_are_area_means_stacked_oldest_first(size, color):
    task = make_task("ALE/Pong-v5", frame_size=size, color=color, frame_stack=3)
    stack = FrameStack(task.raw_spaces.observation, task.atari)
    screens = np.random.default_rng(0).integers(256, size=(2, 210, 160, 3), dtype=np.uint8)

    def shrink(screen):
        pixels = screen if color else screen @ np.array([[0.2989], [0.587], [0.114]])
        rows = pixels.repeat(size[0], 0).reshape(size[0], 210, 160, -1).mean(1)
        return rows.repeat(size[1], 1).reshape(*size, 160, -1).mean(2)

    stack.push_rgb(screens[0])
    expected = np.concatenate([shrink(screens[i]) for i in (0, 0, 1)], axis=2)
    np.testing.assert_allclose(stack.push_rgb(screens[1]), expected, atol=0.501 if color else 1)


@pytest.mark.parametrize(("setting", "terminations"), [(True, 5), (False, 1)])
def test_a_lost_life_can_end_the_return_but_never_the_scored_game(setting, terminations):
    envs = make_task("ALE/Breakout-v5", life_loss_ends_episode=setting).make_envs(range(1), 0)
    steps = [envs.step(np.array([1]))]
    while not steps[-1].reset[0]:
        steps.append(envs.step(np.array([1])))
    assert sum(step.terminated[0] for step in steps) == terminations
    assert steps[-1].episodes.length[0] == len(steps)


def test_only_ids_seen_in_colour_are_preprocessed():
    assert make_task("ALE/Pong-v5", {"obs_type": "ram"}).atari is None
    assert make_task(lambda: gym.make("ALE/Pong-v5")).atari is None


def test_an_argument_that_the_game_lacks_is_refused():
    with pytest.raises(InputError, match="Unknown Atari argument 'continous'"):
        make_task("ALE/Pong-v5", {"continous": True})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "limit", "length"),
    [
        ({}, 30, 30),
        ({"frameskip": 1, "repeat_action_probability": 0}, 40, 10),  # covey takes four frames
        ({"continuous": True, "repeat_action_probability": 0}, 7, 7),
    ],
)
def test_an_id_means_what_its_registration_says(arguments, limit, length, monkeypatch):
    entry, arguments = "ale_py.env:AtariEnv", {"game": "pong", **arguments}
    spec = gym.envs.registration.EnvSpec(
        "Mine-v0", entry, max_episode_steps=limit, kwargs=arguments
    )
    monkeypatch.setitem(gym.registry, "Mine-v0", spec)
    run = covey.train("Mine-v0", steps=64, workers=1, envs_per_worker=1, quiet=True)
    assert {row["length"] for row in read_episodes(run.path)} == {str(length)}
    assert covey.evaluate(run.agent, 1).lengths == [length]
    assert run.agent.action_space == gym.make("Mine-v0").action_space


def test_the_paper_preset_ends_an_episode_at_a_lost_life_only_where_the_paper_does():
    def does(name):
        layers = Layers()
        layers.add_preset("paper", find_method(name), {"any", "images", "atari"})
        return layers.values.get("life_loss_ends_episode", True)

    assert set(filter(does, methods_that_take("published"))) == {"a2c", "impala", "dqn", "dqn-per"}
