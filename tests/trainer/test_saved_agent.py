"""The agent that is saved is the one that trained, and only its own score certifies it."""

import shutil
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.wrappers import TransformReward
from support.commands import read_episodes
from support.envs import Counter, Cue
from support.marks import thorough
from support.methods import methods_that_take, replace_built_in, small_settings
from tasks import Catch, ReadOff

import covey
from covey.methods.base import Method
from covey.methods.registry import METHODS, find_method
from covey.storage.model_file import read_if_scored

pytestmark = pytest.mark.slow

IN_PROCESSES = [("a3c-repeat", "server"), ("dueling", "hogwild"), ("ppo", "central")]


@pytest.mark.parametrize(("name", "sync"), [(n, "local") for n in METHODS] + IN_PROCESSES)
def test_the_saved_agent_acts_as_the_trained_one_did(name, sync, monkeypatch):
    """After its last update, the learner itself plays a game, whichever process it is in."""
    dial = name not in methods_that_take("discrete")
    screens = [Catch(dial).reset(seed=seed)[0] for seed in range(16)]
    steps = 160

    class Watched(find_method(name).method_class):
        def update(self, rollout, step):
            metrics = Method.update(self, rollout, step)
            if step == steps:
                kept = {name: tensor.clone() for name, tensor in self.policy.state_dict().items()}
                self.actor(step)  # which must not be what puts the saved agent right
                actor = self._current_actor()
                state, rng, actions = actor.initial_state(1), np.random.default_rng(7), []
                self.network.random_goal_chance = 0  # feudal's exploration
                for screen in screens:
                    seen = self.network.spaces.blank_observations(1) | {"obs": screen[None]}
                    action, _, state = actor.act(seen, state, rng)
                    actions.append(action)
                np.save("trained", actions)
                self.network.load_state_dict(kept)
            return metrics

    replace_built_in(monkeypatch, name, Watched)
    settings = small_settings(name) | {"workers": 1, "sync": sync}
    settings |= {"repeat_warmup": 0.5} if name == "a3c-repeat" else {}
    run = covey.train(
        lambda: Catch(dial), method=name, steps=steps, seed=1, settings=settings, quiet=True
    )
    agent = covey.load(run.path / "agent.safetensors")
    agent.reset(seed=7)
    actions = [agent.act(screen, deterministic=False) for screen in screens]
    trained = np.load("trained.npy").ravel()
    np.testing.assert_allclose(
        np.ravel(actions), trained.clip(-1, 1) if dial else trained, atol=1e-3
    )


class Shuffle(Counter):
    """Pays 1 for changing action within 30 steps, and shows nothing. So only chance is paid."""

    def reset(self, *, seed=None, options=None):
        self.actions = []
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.actions.append(action)
        is_won = len(set(self.actions)) == 2
        return np.zeros(1, np.float32), float(is_won), is_won, len(self.actions) == 30, {}


@pytest.mark.parametrize("workers", [1, thorough(2)])
def test_a_target_that_only_exploration_reaches_is_missed_and_the_run_says_so(workers, capfd):
    run = covey.train(Shuffle, method="a3c", workers=workers, steps=3000, target_score=0.9, seed=1)
    assert (run.summary["stop_reason"], run.summary["eval_score"]) == ("steps", 0)
    assert run.summary["score"] > 0.9
    assert read_if_scored(run.path / "best.safetensors").score == 0
    said = capfd.readouterr().err
    assert "Missed the target of 0.9" in said
    assert "covey watch" not in said


@pytest.mark.parametrize("workers", [1, 2])
def test_the_agent_that_reached_the_target_is_the_one_saved_and_resumed(workers):
    run = covey.train(
        "CartPole-v1", method="a3c", workers=workers, target_score=60, seed=1, quiet=True
    )
    assert run.summary["stop_reason"] == "target"
    assert covey.evaluate(run.agent).mean == run.summary["eval_score"] >= 60 <= run.summary["score"]
    again = covey.resume(run.path, quiet=True, workers=1)
    assert (again.summary["stop_reason"], again.summary["steps"]) == (
        "target",
        run.summary["steps"],
    )
    torch.testing.assert_close(
        *(x.agent._model.policy.state_dict() for x in (run, again)), rtol=0, atol=0
    )


class Paced(Counter):
    def step(self, action):
        time.sleep(0.01)
        return super().step(action)


@pytest.mark.thorough
def test_workers_wait_for_the_first_try_at_a_target():
    run = covey.train(
        lambda: Paced(5),
        method="a3c",
        workers=2,
        target_score=0,
        quiet=True,
        settings={"envs_per_worker": 1, "rollout_steps": 5, "eval_episodes": 60},
    )
    # The evaluation lasts three seconds or more, in which they could take 600 steps.
    assert run.summary["steps"] - read_if_scored(run.path / "best.safetensors").step < 300


def test_the_best_agent_is_the_best_by_its_own_evaluation(monkeypatch):
    class Contrary(Cue):
        """From its 300th step a training copy pays for the wrong action, and pays more."""

        def __init__(self, env_index):
            super().__init__()
            self.steps, self.turns = 0, env_index < 8

        def step(self, action):
            observation, reward, *rest = super().step(action)
            self.steps += self.turns
            return observation, 5 - reward if self.steps > 300 else reward, *rest

    monkeypatch.setattr("covey.trainer.recorder._ROW_SECONDS", 0)
    run = covey.train(Contrary, method="a3c", steps=20_000, seed=1, quiet=True)
    assert run.summary["score"] > 4.5
    best = covey.load(run.path, best=True, env=Cue)
    assert (covey.evaluate(best).mean, run.summary["eval_score"]) == (1, 0)


def test_a_run_whose_episodes_all_score_the_same_says_so(capfd):
    covey.train(Counter, steps=100)
    said = capfd.readouterr().err
    assert "Every episode scored the same, 6" in said
    assert "covey watch" not in said


SIM = """
import gymnasium as gym
from rules import SIGN

class Sim(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, SIGN * (30 + action), True, False, {}
"""


@pytest.fixture
def project(monkeypatch):
    def edit(folder, sign):
        Path(folder, "sim.py").write_text(SIM.replace("from rules import SIGN", f"SIGN = {sign}"))

    Path("project").mkdir()
    edit("project", 1)
    monkeypatch.chdir("project")
    covey.train("sim.py:Sim", method="dqn", steps=320, target_score=25, out="runs/a", quiet=True)
    return edit


def test_after_an_edit_no_old_score_decides_anything(project, capfd):
    Path("sim.py").write_text(Path("sim.py").read_text() + "# only a remark\n")
    assert covey.resume("runs/a", quiet=True).summary["stop_reason"] == "target"
    assert not capfd.readouterr().err
    project(".", -1)
    run = covey.resume("runs/a", target_score=25, quiet=True)
    assert "code or arguments have changed" in capfd.readouterr().err
    assert (run.summary["stop_reason"], run.summary["score"] < 0) == ("steps", True)
    assert read_if_scored(run.path / "best.safetensors").score < 0


def test_an_edit_that_no_code_shows_is_found_by_playing(capfd):
    options = {"target_score": 0.9, "steps": 20_000, "quiet": True}
    run = covey.train(lambda: gym_scaled(1), seed=1, **options)
    run = covey.resume(run.path, env=lambda: gym_scaled(-1), **options | {"quiet": False})
    assert "now scores -1" in capfd.readouterr().err
    assert run.summary["stop_reason"] == "steps"


def gym_scaled(factor):

    return TransformReward(Cue(), lambda reward: factor * reward)


@pytest.mark.parametrize("has_origin", [True, False])
def test_a_copied_project_uses_its_own_files(project, has_origin, monkeypatch):

    if not has_origin:  # as in format 1
        Path("runs/a/origin.json").unlink()
    shutil.copytree(".", "../copy")
    monkeypatch.chdir("../copy")
    project(".", 2)
    for _ in range(2):  # before it has been resumed, and after
        assert covey.evaluate(covey.load("runs/a", best=True), 1).mean >= 60
        run = covey.resume("runs/a", steps=400, quiet=True)
    assert float(read_episodes(run.path)[-1]["return"]) >= 60
    shutil.move("../project/runs/a", "../alone")
    assert covey.evaluate(covey.load("../alone"), 1).mean < 60 or not has_origin


@pytest.mark.parametrize("method", ["ppo", "dqn"])
def test_an_agent_that_trained_with_a_mask_asks_for_one(method):
    class Late(ReadOff):
        def reset(self, *, seed=None, options=None):
            self.masked = False
            observation, _ = super().reset(seed=seed)
            self.masked, self.legal = True, np.ones(4, bool)
            return observation, {}

    for env in (lambda: ReadOff(masked=True), Late):
        agent = covey.train(env, method=method, steps=64, quiet=True).agent
        with pytest.raises(covey.InputError, match="mask="):
            agent.act([1, 0, 0, 0])
        assert agent.act([1, 0, 0, 0], mask=[0, 0, 1, 0]) == 7
        assert covey.evaluate(agent, 2).episodes == 2
