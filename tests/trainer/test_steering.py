import csv
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv
from support.commands import in_process, read_episodes, read_metrics
from support.games import Relay
from support.marks import thorough

import covey


class Wage(gym.Env):
    """An episode is one step, which pays the wage if the action is the `right` one."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, right=None, fails_every=0, actions=2):
        self.wage, self.right, self.fails_every, self.steps = 1, right, fails_every, 0
        self.action_space = gym.spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        self.steps += 1
        assert self.steps != self.fails_every
        return 0, float(np.sum(self.wage)) * (self.right in (None, action)), True, False, {}


def wrapped():
    return gym.wrappers.TimeLimit(Wage(), 5)


def last_scores(run):
    return {row["env"]: float(row["return"]) for row in read_episodes(run.path)}


def pay_more(row, control):
    control.set_env_attr("wage", np.array([3, 4]))


@pytest.mark.parametrize(
    "env", [wrapped, lambda: SyncVectorEnv([wrapped] * 2), partial(Wage, fails_every=100)]
)
def test_an_attribute_reaches_every_environment_and_outlives_a_resume(env):
    usual = {"env": env, "quiet": True, "settings": {"rollout_steps": 16}}
    run = covey.train(**usual, envs_per_worker=2, steps=300, callback=pay_more)
    assert (read_episodes(run.path)[0]["return"], last_scores(run)) == ("1.0", {"0": 7, "1": 7})
    count, seen = len(read_episodes(run.path)), []
    covey.resume(run.path, **usual, steps=340, callback=lambda _, c: seen.append(c.env_attrs))
    assert {row["return"] for row in read_episodes(run.path)[count:]} == {"7.0"}
    assert seen[0]["wage"].tolist() == [3, 4]
    assert covey.evaluate(run.agent, 1).mean == 1


def test_it_reaches_a_game():
    run = covey.train(
        Relay, steps=3000, callback=lambda _, c: c.set_env_attr("bonus", 1), quiet=True
    )
    assert set(last_scores(run).values()) == {36 + 3}


@pytest.mark.slow
@pytest.mark.parametrize("sync", ["lockstep", thorough("central")])
def test_it_reaches_every_worker(sync):
    def stop_once_paid(row, control):
        pay_more(row, control)
        if row["score"] == 7:
            paid.append(row["step"])
        if paid and row["step"] > paid[0] + 5000:
            raise covey.Stop

    paid = []
    run = covey.train(Wage, workers=2, sync=sync, time=60, callback=stop_once_paid, quiet=True)
    assert list(last_scores(run).values()) == [7] * 32


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [("wages", 1, "Did you mean 'wage'"), ("wage", print, "so it must be data")],
)
def test_an_attribute_that_cannot_be_set_ends_the_run_with_its_cause(name, value, words):
    with pytest.raises(covey.RunFailed, match=words):
        covey.train(Wage, steps=64, callback=lambda _, c: c.set_env_attr(name, value), quiet=True)


def test_a_callback_gets_the_control_only_if_it_asks():
    seen = []
    for callback in (
        lambda row, extra=1: seen.append(extra),
        lambda row, control=1: seen.append(control),
    ):
        covey.train(Wage, steps=16, callback=callback, quiet=True)
    assert (seen[0], type(seen[-1])) == (1, covey.Control)
    with pytest.raises(covey.InputError, match=r"\(row\) or \(row, control\)"):
        covey.train(Wage, callback=lambda: None)


def test_a_run_of_seconds_has_a_curve_and_its_callback_the_agent_of_each_row():
    def look(row, control):
        agents.append(control.agent())

    agents, settings = [], {"rollout_steps": 8}
    run = covey.train(
        partial(Wage, right=1), steps=2560, seed=7, settings=settings, callback=look, quiet=True
    )
    rows, chances = read_metrics(run.path), [agent.probabilities(0)[1] for agent in agents]
    assert len(rows) > 10
    assert {row["seed"] for row in rows} == {7}
    assert chances[0] < chances[-1] == run.agent.probabilities(0)[1]


@pytest.mark.slow
def test_the_best_agent_is_the_best_on_the_other_data():
    """There the wrong action pays, which an agent whose first guess it is soon unlearns."""
    env = f"{__file__}:Wage"
    start = covey.train(env, env_args={"right": 0}, steps=6000, seed=1, quiet=True)
    flags = "--env-arg right=1 --eval-env-arg right=0 --steps 30k --lr 0.02 --seed 1 --out run"
    in_process("train", env, *flags.split(), "--init-from", start.path)
    with open("run/evaluations.csv") as file:  # noqa: PTH123
        means = [float(row["mean"]) for row in csv.DictReader(file)]
    assert (means[0], means[-1]) == (1, 0)
    assert [covey.load("run", best=best).act(0) for best in (True, False)] == [0, 1]


@pytest.mark.parametrize(
    ("env", "args", "words"),
    [
        (Wage, {"rigth": 1}, "--eval-env-arg.*rigth"),
        (Wage, {"actions": 3}, "--eval-env-arg.*does not fit"),
        (Wage(), {"right": 1}, "built already"),
    ],
)
def test_other_data_that_cannot_work_is_refused_at_once(env, args, words):
    with pytest.raises(covey.InputError, match=words):
        covey.train(env, eval_env_args=args)


def test_a_run_of_few_steps_under_a_time_limit_is_validated_to_its_end():
    run = covey.train(Wage, eval_env_args={"right": 1}, time=0.01, quiet=True)
    *_, last = (run.path / "evaluations.csv").read_text().splitlines()
    assert int(last.split(",")[0]) == run.summary["steps"] < 25_000
    assert covey.report(run, "figure.svg").exists()
