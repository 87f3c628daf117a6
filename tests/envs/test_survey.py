from functools import partial

import gymnasium as gym
import hypothesis
import numpy as np
import pytest
from gauntlet.envs import cliff_walking, positions
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from support.envs import Cart, Counter, Cue, Noise
from tasks import ReadOff, Recall

from covey.envs.hidden_state import Walk, sign_of_hidden_state
from covey.envs.survey import survey


def test_it_reports_what_random_play_met():
    cut, ended = survey(Counter(4)), survey(Counter(4, terminates=True))
    assert (set(cut.lengths), set(cut.scores), cut.reward_share) == ({4}, {10}, 0.75)
    assert (cut.terminates, cut.time_limit, cut.gain_share, cut.loss_share) == (False, 4, 1, 0)
    assert (ended.terminates, ended.time_limit) == (True, None)


def test_it_draws_only_legal_actions():
    assert survey(ReadOff(masked=True)).steps >= 512


def test_a_slow_environment_is_played_for_a_short_time(monkeypatch):
    monkeypatch.setattr("covey.envs.survey._MOST_SECONDS", 0.1)
    played = survey(Cart(seconds=0.01))
    assert played.steps <= 10
    assert played.step_seconds >= 0.01


@pytest.mark.parametrize(
    ("name", "is_rare"), [("MountainCar-v0", True), ("CartPole-v1", False), ("Pendulum-v1", False)]
)
def test_a_constant_reward_is_rare_only_if_episodes_score_alike(name, is_rare):
    assert survey(gym.make(name)).has_rare_rewards == is_rare


class Echo(Cue):
    """Pays for naming the cue of two steps ago."""

    def reset(self, *, seed=None, options=None):
        self.cues = [0, 0]
        return super().reset(seed=seed)

    def step(self, action):
        self.cues.append(self.cue)
        self.cue = int(self.np_random.integers(2))
        reward = float(action - 5 == self.cues[-3])
        return self.show(self.cue), reward, False, len(self.cues) == 50, {}


@pytest.mark.parametrize(
    ("make", "sign"),
    [
        (partial(positions, "CartPole-v1"), "predict the next"),
        (partial(positions, "Pendulum-v1"), "predict the next"),
        (partial(Recall, 100), "then hidden"),
        (Echo, "predict rewards"),
    ],
)
def test_a_task_that_needs_memory_shows_it(make, sign):
    assert sign in survey(make()).hidden_state


@pytest.mark.parametrize(
    "make",
    [
        *(partial(gym.make, name) for name in ("CartPole-v1", "Pendulum-v1", "Blackjack-v1")),
        *(cliff_walking, Cue, Cart, ReadOff),
        partial(Noise, Box(-1, 1, (3,)), MultiDiscrete([2, 3]), ending=0.1),
        partial(Noise, Discrete(5), Box(-1, 1, (2,))),
    ],
)
def test_one_that_does_not_shows_no_sign(make):
    assert not survey(make()).hidden_state


@hypothesis.given(data=st.data(), rows=st.integers(1, 80), width=st.integers(1, 3))
def test_any_walk_is_judged_without_an_error(data, rows, width):
    numbers = st.sampled_from([0, 1, -1e30, 1e-30]) | st.floats(-9, 9, width=32)
    columns = [((rows, width), np.float32), ((rows, 2), float), (rows, float)]
    tables = [data.draw(arrays(float, shape, elements=numbers)).astype(t) for shape, t in columns]
    with np.errstate(over="raise", invalid="raise", divide="raise"):
        assert isinstance(sign_of_hidden_state(Walk(*tables, data.draw(arrays(bool, rows)))), str)
