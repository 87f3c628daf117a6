import runpy
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from support.commands import EXAMPLES, in_process
from support.methods import build_method

import covey
from covey.methods.common.imitation import margin_losses
from covey.nets.q_policy import ActionValues
from covey.spaces import Spaces
from covey.spaces.combinations import Combinations
from covey.storage.demonstrations import read_demonstrations

ERRANDS = runpy.run_path(EXAMPLES / "errands.py")
SPACES = Spaces(Dict(x=Box(0, 9, (1,)), action_mask=Box(0, 1, (3,), np.int8)), Discrete(3, start=5))
STEPS = {
    "observations.x": [0, 1, 2, 3, 4],
    "observations.action_mask": [[1, 1, 0]] * 4 + [[0, 0, 1]],
    "actions": [5, 6, 6, 5, 7],
    "rewards": [0, 1, 2, 3, 4],
    "terminations": [0, 1, 0, 0, 0],
    "truncations": [0, 0, 0, 0, 1],
}


def read(spaces=SPACES, **changes):
    arrays = {name: rows for name, rows in (STEPS | changes).items() if rows is not None}
    np.savez("shown.npz", **arrays)
    return read_demonstrations("shown.npz", spaces)


def test_a_file_becomes_the_steps_whose_outcome_is_known():
    shown = read()
    seen, done = shown.decisions()
    assert (seen["obs.x"].ravel().tolist(), done.tolist()) == ([0, 1, 2, 3], [0, 1, 1, 0])
    assert seen["action_mask"].tolist() == [[True, True, False]] * 4
    assert shown.observations["obs.x"].ravel().tolist() == [0, 1, 1, 2, 3, 4]
    assert shown.rewards[shown.is_linked].tolist() == [0, 1, 2, 3]
    assert shown.terminated.tolist() == [0, 0, 1, 0, 0, 0]


def test_continuous_and_nested_actions_are_as_a_policy_draws_them():
    spaces = Spaces(Dict(x=Box(0, 9, (1,))), Dict(gear=Discrete(2), pedal=Box(0, 10, (1,))))
    actions = {"actions.gear": [1, 0, 1, 0, 0], "actions.pedal": [0, 5, 10, 7.5, 0]}
    assert read(spaces, **actions).decisions()[1].tolist() == [[1, -1], [0, 0], [1, 1], [0, 0.5]]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"observations.x": None}, "there is no observations.x, only observations.action_mask"),
        ({"observations.x": np.zeros((5, 2))}, r"observations.x has the shape \(5, 2\).*\(5, 1\)"),
        ({"observations.x": [0, 1, 2, np.nan, 4]}, "observations.x holds nan in row 3"),
        ({"actions": [5, 6, 8, 5, 7]}, "actions holds 8 in row 2, which is not within Discrete"),
        ({"actions": [5, 5.5, 6, 5, 7]}, "actions holds 5.5 in row 1"),
        ({"actions": [5, 7, 6, 5, 7]}, "in row 1, which is not legal"),
        ({"actions": list("abcde")}, "actions holds <U1"),
        ({"terminations": [0, 2, 0, 0, 0]}, "terminations holds 2 in row 1"),
        ({"rewards": []}, "no steps"),
        ({"rewards": np.array([{}] * 5)}, "holds Python objects"),
    ],
)
def test_what_does_not_fit_is_refused_by_name_shape_and_row(changes, words):
    with pytest.raises(covey.InputError, match=words):
        read(**changes)


def test_a_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("covey.storage.demonstrations.MOST_BYTES", 100)
    with pytest.raises(covey.InputError, match="unpacks to over 100 bytes"):
        read()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--demos gone.npz", "Cannot read .*gone.npz"),
        ("--demos nobody/nothing-v0", "no Minari dataset nobody/nothing-v0"),
        ("--demos gone.npz --method cem", "cem learns from unbroken episodes"),
    ],
)
def test_a_refusal_comes_before_the_run(flags, words, monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    with pytest.raises(covey.InputError, match=words):
        in_process("train", "CartPole-v1", *flags.split())
    assert not Path("runs").exists()


def test_a_minari_dataset_has_its_last_observations_too(monkeypatch, tmp_path):
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    spaces = Spaces(Dict(x=Box(0, 9, (1,))), Discrete(2))
    episode = partial(
        EpisodeBuffer, actions=np.array([1, 0]), rewards=[1.0, 2.0], terminations=[False] * 2
    )
    episodes = [
        episode(observations={"x": np.float32([[n], [n + 1], [n + 2]])}, truncations=[False, True])
        for n in (0, 5)
    ]
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            "mine/walk-v0",
            episodes,
            observation_space=spaces.observation,
            action_space=spaces.action,
        )
    shown = read_demonstrations("mine/walk-v0", spaces)
    assert shown.observations["obs.x"].ravel().tolist() == [0, 1, 2, 5, 6, 7]
    assert shown.decisions()[1].tolist() == [1, 0, 1, 0]


def test_the_teachers_action_must_lead_by_a_margin():
    q = torch.tensor([[2.0, 1.0, 9.0], [2.0, 1.9, 9.0], [2.0, 3.0, 9.0]])
    values = ActionValues(q, torch.tensor([[True, True, False]] * 3), Combinations(Discrete(3)))
    assert margin_losses(values, torch.zeros(3), 2.0).tolist() == pytest.approx([0, 0.45, 1])


def test_a_run_that_began_without_them_cannot_take_them_up():
    ERRANDS["record"]("shown.npz", ERRANDS["Errands"](), 3)
    run = covey.train(ERRANDS["Errands"], steps=16, quiet=True)
    with pytest.raises(covey.InputError, match="--demos and --init-from"):
        covey.resume(run.path, env=ERRANDS["Errands"], steps=32, demos="shown.npz")


def test_a_replay_begins_with_them():
    ERRANDS["record"]("shown.npz", ERRANDS["Errands"](), 3)
    method, collect = build_method(ERRANDS["Errands"], method="dqn", demos="shown.npz")
    method.replay.add(collect())
    assert (method.replay.buffer.every_step()[1] > 0).sum() == 3


@pytest.mark.slow
@pytest.mark.parametrize("method", ["ppo", "dqn", "sac"])
def test_they_teach_what_exploration_would_not_find(method):
    env = partial(ERRANDS["Errands"], continuous=method == "sac")
    ERRANDS["record"]("shown.npz", env())
    run = covey.train(env, method=method, demos=Path("shown.npz"), steps=3000, seed=1, quiet=True)
    assert covey.evaluate(run.agent).mean > 0.5
    Path("shown.npz").unlink()
    assert (
        covey.resume(run.path, env=env, steps=3100, demos="none", quiet=True).summary["steps"]
        > 3000
    )
