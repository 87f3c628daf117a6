import numpy as np
import pytest
from support.methods import build_method, taken_by

from covey.exploration.noise import ColoredNoise


def series(color, draw=lambda noise: noise.standard_normal(200), steps=1024):
    noise = ColoredNoise(0, color)
    return np.array([noise.next_step() or draw(noise) for _ in range(steps)])


@pytest.mark.parametrize(
    ("color", "low", "high"), [(0, -0.1, 0.1), (0.5, 0.4, 0.75), (1, 0.9, 1.15)]
)
def test_its_power_falls_with_the_frequency_to_about_that_exponent(color, low, high):
    power = np.square(np.abs(np.fft.rfft(series(color), axis=0))).mean(1)
    slope = np.log(power[3:6].mean() / power[96:161].mean()) / np.log(32)
    assert low < slope < high


@pytest.mark.parametrize(
    ("draw", "mean", "deviation"),
    [
        (lambda noise: noise.standard_normal((500, 2), np.float32), 0, 1),
        (lambda noise: noise.random(1000), 0.5, 12**-0.5),
        (lambda noise: noise.gumbel(size=1000), np.euler_gamma, np.pi / 6**0.5),
    ],
)
def test_each_draw_keeps_its_distribution_and_resembles_the_last(draw, mean, deviation):
    draws = series(1, draw, steps=300).reshape(300, -1)
    assert (draws.mean(), draws.std()) == pytest.approx((mean, deviation), abs=0.03)
    assert (draws[0].mean(), draws[0].std()) == pytest.approx((mean, deviation), abs=0.12)
    assert np.corrcoef(draws[1:].ravel(), draws[:-1].ravel())[0, 1] > 0.6


def test_two_draws_within_a_step_are_independent():
    pairs = series(1, lambda noise: [noise.random(200), noise.random(200)], steps=50)
    assert abs(np.corrcoef(pairs[:, 0].ravel(), pairs[:, 1].ravel())[0, 1]) < 0.05


def test_white_noise_is_numpys_own():
    assert series(0, steps=3).tolist() == np.random.default_rng(0).normal(size=(3, 200)).tolist()


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize(
    ("method", "env"),
    [("ppo", "Pendulum-v1"), ("sac", "Pendulum-v1"), ("ppo", "MountainCar-v0")],
)
def test_an_untrained_policy_holds_its_course_only_under_colored_noise(method, env, compiles):
    def persistence(color):
        settings = {"noise_color": color, "compile": compiles, "rollout_steps": 64}
        _, collect = build_method(env, envs_per_worker=16, **taken_by(method, settings))
        actions = collect().actions.flatten(1).numpy()
        return np.corrcoef(actions[1:].ravel(), actions[:-1].ravel())[0, 1]

    assert abs(persistence(0)) < 0.1
    assert persistence(1) > 0.35
