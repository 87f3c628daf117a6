"""Arguments reach the environment as they were given, and credentials reach nothing shared."""

import datetime
import enum
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import ENVS, in_process
from support.envs import Counter

import covey
from covey import InputError
from covey.storage.config_file import ConfigFile
from covey.utils.arguments import shareable
from covey.utils.settings import parse_value

LEAVES = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
)
VALUES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner, inner)
        | st.dictionaries(LEAVES | st.just("$tuple"), inner)
    ),
    max_leaves=6,
)


class Holder(Counter):
    def __init__(self, **given):
        super().__init__()
        self.given = repr(sorted(given.items()))
        given.get("route", []).clear()


@given(VALUES)
def test_a_config_gives_any_value_back_the_same(value):
    text = ConfigFile("Env-v0", {"x": value}, {"encoder_args": {"x": value}}).to_text()
    file = ConfigFile.parse(text, Path("config.toml"))
    assert repr(file.env_args["x"]) == repr(file.settings["encoder_args"]["x"]) == repr(value)


def test_the_environment_gets_the_same_values_every_time():
    args = {"goal": (1, 1), "walls": {(0, 1), (2, 2)}, "limit": None, "route": [1, [2, (3,)]]}
    args |= {"grid": np.eye(2, dtype=np.int8), "gain": np.float32(0.1), "names": np.array(["ab"])}
    args |= {"data": Path("a.csv"), "day": datetime.date(2020, 1, 2), "costs": {3: Fraction(1, 3)}}
    expected = repr(sorted(args.items()))
    run = covey.train(Holder, env_args=args, steps=16, quiet=True)
    agents = [run.agent, covey.resume(run.path, env=Holder, steps=32, quiet=True).agent]
    agents += [
        covey.load(source, env=Holder) for source in (run.path, run.path / "best.safetensors")
    ]
    assert {agent.make_env().given for agent in agents} == {expected}


def test_a_value_of_the_users_own_class_is_asked_for_again():
    args = {"level": enum.IntEnum("Level", "EASY").EASY}
    run = covey.train(Holder, env_args=args, steps=16, quiet=True)
    with pytest.raises(InputError, match="--env-arg level="):
        covey.resume(run.path, env=Holder, steps=32)
    assert "Level.EASY" in covey.load(run.path, env=Holder, env_args=args).make_env().given


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("False", False), ("TRUE", True), ("None", None), ("(1, 2)", (1, 2)), (".5", 0.5)],
        *[("[True, false]", [True, False]), ("{'a': (1,)}", {"a": (1,)}), ("('true',)", ("true",))],
        *[("none", "none"), ("1,000", "1,000"), ("4x4", "4x4"), ('"False"', "False"), ("", "")],
        pytest.param("[" * 5000, "[" * 5000, id="deep"),
    ],
)
def test_values_are_read_as_a_python_user_types_them(text, value):
    assert repr(parse_value(text)) == repr(value)


@pytest.mark.parametrize(
    "args",
    [
        *({name: "hunter2"} for name in ("api_key", "password", "authToken", "client_secret")),
        {"pin": 4711},
        {"server": {"login": {"name": "me"}}},
        {"headers": [("Authorization", "x")]},
        {"url": "postgres://me:hunter2@localhost/db"},
        {"url": "https://localhost/?token=hunter2"},
        {"account": "9f86d081884c7d659a2feaa0c55ad015"},
    ],
    ids=str,
)
def test_credentials_are_known_by_their_name_or_their_look(args):
    assert repr(list(shareable(args).values())) == "[(withheld)]"


def test_ordinary_arguments_are_kept():
    args = {"map_name": "8x8", "key_position": (1, 2), "has_key": True, "max_tokens": 5000}
    args |= {"data": "data/prices-2020-01-01-to-2021-12-31-daily.csv", "monkey": "see"}
    assert shareable(args) == args


def test_nothing_made_for_sharing_holds_a_credential_and_the_run_folder_still_plays():
    Path("sim.py").write_text(
        f"{ENVS.read_text()}\ndef make(api_key, length):\n"
        "    assert api_key[:6] == 'SECRET'\n    return Counter(length)"
    )
    for n in (1, 2):
        flags = ["--env-arg", f"api_key=SECRET{n}", "--env-arg", "length=2", "--out", f"runs/{n}"]
        in_process("train", "sim.py:make", "--steps", 64, "--set", "snapshot_every=1", *flags)
    in_process("report", "runs", "--csv", "curves.csv", "--out", "figure.svg")
    in_process("report", "runs")
    holders = {x.name for x in Path().rglob("*") if x.is_file() and b"SECRET" in x.read_bytes()}
    assert holders == {"sim.py", "config.toml", "manifest.json"}
    assert covey.evaluate(covey.load("runs/1"), 1).mean == 3
    model = "runs/1/agent.safetensors"
    with pytest.raises(InputError, match="--env-arg api_key="):
        covey.load(model, env="sim.py:make").make_env()
    assert (
        covey.load(model, env="sim.py:make", env_args={"api_key": "SECRET"}).make_env().length == 2
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a = " + "[" * 10_000 + "]" * 10_000, "nested over 50"),
        ("a." * 500_000 + "b = 1", "nested over 50"),
        ("lr = " + "1" * 5000, "not valid TOML"),
        (None, "the most is 4,000,000"),
    ],
    ids=["arrays", "keys", "digits", "size"],
)
def test_a_config_past_a_limit_is_refused(text, message):
    with Path("big.toml").open("w") as file:
        file.write(text) if text else file.truncate(10**9)
    with pytest.raises(InputError, match=message):
        covey.train("CartPole-v1", config="big.toml")
