import tomllib

import pytest
from gymnasium.spaces import MultiBinary
from support.envs import Counter

import covey
from covey import InputError, presets
from covey.envs.atari.settings import AtariSettings
from covey.methods.a3c import A3CSettings
from covey.runs.config import resolve
from covey.runs.config_file import ConfigFile
from covey.runs.settings import RunSettings
from covey.settings import declared
from covey.system import usable_cores


def values(env="CartPole-v1", **given):
    return resolve(env, {}, given).values()


@pytest.mark.parametrize(
    "typed", [500_000, 5e5, "500000", "500k", "500K", "5e5", "0.5M", "500_000"]
)
def test_spellings_of_steps(typed):
    assert values(steps=typed)["steps"] == 500_000


@pytest.mark.parametrize(
    ("typed", "seconds"), [(90, 90), ("90", 90), ("90s", 90), ("15m", 900), ("1.5h", 5400)]
)
def test_spellings_of_time_which_replaces_the_default_budget(typed, seconds):
    resolved = values(time=typed)
    assert (resolved["time"], resolved.get("steps")) == (seconds, None)


def test_a_large_seed_typed_as_text_keeps_every_digit():
    assert values(seed=str(2**62 + 1))["seed"] == 2**62 + 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gama": 0.9}, "Unknown setting 'gama'. Did you mean 'gamma'"),
        ({"method": "a3d"}, "Unknown method 'a3d'. Did you mean 'a3c'"),
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"optimizer": "sgd"}, "Choose from: muon, adam, rmsprop"),
        ({"gamma": 1.5}, "gamma must be a number, at least 0 and at most 1, but it is 1.5"),
        ({"lr": 0}, "lr must be a number, above 0"),
        ({"lr": "1m"}, "lr must be a number"),
        ({"lr": float("nan")}, "lr must be"),
        ({"target_score": "inf"}, "target_score must be"),
        ({"steps": "many"}, "steps must be a whole number"),
        ({"steps": 10.5}, "steps must be a whole number"),
        ({"steps": 1e300}, "steps must be a whole number"),
        ({"workers": True}, "workers must be a whole number"),
        ({"time": "5 weeks"}, "90s, 15m or 2h"),
        ({"hidden_sizes": 64}, "a list of whole numbers"),
        ({"conv_layers": [[16, 4]]}, "lists of 4 whole numbers"),
        ({"conv_layers": [[16, 4, 0, 0]]}, "strides of at least 1"),
        ({"clip_rewards": "maybe"}, "true or false"),
        ({"sync": "local", "workers": 2}, "Use --sync hogwild"),
        ({"frame_stack": 4}, "frame_stack applies only to an Atari id"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(given, message, tmp_path):
    with pytest.raises(InputError, match=message):
        covey.train("CartPole-v1", settings=given)
    assert not list(tmp_path.iterdir())


def test_unusable_actions_are_refused():
    class Switches(Counter):
        action_space = MultiBinary(3)

    with pytest.raises(InputError, match=r"Discrete or Box actions.*MultiBinary\(3\)"):
        values(Switches)


def test_workers_follow_the_spaces_and_the_cores():
    assert (values()["workers"], values()["sync"]) == (1, "local")
    assert values(workers=3)["sync"] == "hogwild"
    assert min(2, usable_cores()) <= values("ALE/Pong-v5")["workers"] <= usable_cores()
    assert values("ALE/Pong-v5", sync="local")["workers"] == 1


def test_every_game_gets_the_same_defaults():
    assert values("PongDeterministic-v4", seed=0) == values("ALE/Seaquest-v5", seed=0)


@pytest.mark.parametrize("preset", presets.read_all())
@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "ALE/Pong-v5"])
def test_presets_name_real_settings_and_a_saved_config_pins_them_all(preset, env, tmp_path):
    resolved = values(env, preset=preset)
    known = {
        each.name for group in (RunSettings, A3CSettings, AtariSettings) for each in declared(group)
    }
    assert all(set(table) <= known for table in presets.read_all()[preset]["a3c"].values())
    (tmp_path / "config.toml").write_text(ConfigFile(env, {}, resolved).to_text())
    file = ConfigFile.read(tmp_path / "config.toml")
    assert values(file.env, **{**file.settings, "preset": "tuned"}) == resolved | {
        "preset": "tuned"
    }


def test_keywords_beat_the_config_which_beats_the_preset(tmp_path):
    (tmp_path / "mine.toml").write_text(
        'env = "CartPole-v1"\npreset = "paper"\nworkers = 1\nsteps = 10\ngamma = 0.5\nlr = 0.1\n'
    )
    run = covey.train(config="mine.toml", lr=0.2, quiet=True)
    saved = tomllib.loads((run.path / "config.toml").read_text())
    assert (saved["lr"], saved["gamma"], saved["optimizer"]) == (0.2, 0.5, "rmsprop")


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    (tmp_path / "a.toml").write_bytes(b'\xef\xbb\xbfenv = "X-v0"\r\nlr = 0.1\r\n')
    assert ConfigFile.read(tmp_path / "a.toml") == ConfigFile("X-v0", {}, {"lr": 0.1})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"lr = 0.1\ngamma = 0,9\n", r"bad.toml is not valid TOML.*line 2"),
        ("lr = 0.1".encode("utf-16"), "Save it as UTF-8"),
        (b"format_version = 99", "Upgrade covey"),
        (b"[a3c]\nlr = 0.1", r"table \[a3c\]"),
        (b"env = 3", "env must be text"),
    ],
)
def test_a_bad_config_file_names_its_fault(content, message, tmp_path):
    (tmp_path / "bad.toml").write_bytes(content)
    with pytest.raises(InputError, match=message):
        covey.train(config="bad.toml")
