import pickle

import cloudpickle
import pytest
from support.commands import ENVS
from support.envs import Counter

from covey import InputError
from covey.envs.probe import probe
from covey.envs.source import find_source
from covey.utils.user_code import split_reference


@pytest.mark.parametrize(
    "env", [Counter, lambda length: Counter(length), f"{ENVS}:Counter", "support.envs:Counter"]
)
def test_each_way_of_naming_builds_it_with_its_arguments_after_a_trip_to_a_worker(env):
    source = pickle.loads(cloudpickle.dumps(find_source(env, {"length": 7})))
    assert source.make().length == 7


def test_a_module_may_register_an_id(tmp_path):
    (tmp_path / "my_tasks.py").write_text(
        "import gymnasium\ngymnasium.register('Totals-v0', 'support.envs:Counter')\n"
    )
    assert find_source("my_tasks:Totals-v0", {}).make().spec.id == "Totals-v0"


def test_a_windows_path_keeps_its_drive():
    assert split_reference(r"C:\sim\arm.py:Arm") == (r"C:\sim\arm.py", "Arm")


@pytest.mark.parametrize(
    ("old", "now", "arguments"),
    [
        ("Pendulum-v0", "Pendulum-v1", {}),
        ("Hopper-v2", "Hopper-v5", {}),
        ("CartPole", "CartPole-v1", {}),
        ("PongDeterministic-v4", "Pong-v4", {"frameskip": 4, "repeat_action_probability": 0}),
        ("PongDeterministic-v0", "Pong-v0", {"frameskip": 4, "repeat_action_probability": 0.25}),
        ("SpaceInvadersDeterministic-v4", "SpaceInvaders-v4", {"frameskip": 3}),
    ],
)
def test_a_retired_id_maps_to_todays_and_one_line_says_how(old, now, arguments):
    source = find_source(old, {})
    assert source.maker.id == now
    assert source.maker.kwargs.items() >= arguments.items()
    [note] = source.notes
    assert old in note
    assert now in note


@pytest.mark.parametrize(
    ("env", "args", "message"),
    [
        ("cartpole-v1", {}, "Did you mean 'CartPole-v1'"),
        ("NoSuchGameDeterministic-v4", {}, "Unknown environment"),
        ("absent.py:Env", {}, "no file absent.py"),
        ("absent_module:Env", {}, "No module named 'absent_module'"),
        (f"{ENVS}:Countre", {}, "Did you mean 'Counter'"),
        (str(ENVS), {}, "Say which class"),
        ("CartPole-v1", {"gravty": 3}, "gravty.*Check each --env-arg"),
        (3, {}, "An instance of int is no environment.*lambda"),
        (lambda: 3, {}, "lacks a Gymnasium observation_space"),
    ],
)
def test_what_cannot_be_built_is_refused_with_the_cure(env, args, message):
    with pytest.raises(InputError, match=message):
        probe(find_source(env, args))
